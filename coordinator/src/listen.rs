//! The door for remote workers: a TLS port behind a token, and the file that tells them of it.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use mixtrace_common::draft::Readers;
use mixtrace_proto::v1::coordinator_server::CoordinatorServer;
use mixtrace_proto::{JOIN_FILE, Join};
use subtle::ConstantTimeEq;
use tokio::task::JoinSet;
use tonic::transport::server::{Router, TcpIncoming, TlsConnectInfo};
use tonic::transport::{Identity, Server, ServerTlsConfig};
use tonic::{Request, Status};
use tracing::{info, warn};

use crate::credentials::{CredentialFiles, Credentials};
use crate::folder::{self, SECRETS_FILE};
use crate::hub::Hub;
use crate::lobby::{self, Pass, Room};
use crate::service::Service;
use crate::{Error, Result};

/// A worker has one session and a few downloads.
const MAX_STREAMS: u32 = 64;

/// How remote workers get in.
#[derive(Clone, Debug)]
pub struct Listen {
    /// The address to bind. Port 0 picks a free one.
    pub address: SocketAddr,
    /// `HOST` or `HOST:PORT` for workers to dial. If there are none, all that might work are listed.
    pub advertise: Vec<String>,
    /// Where the certificate and the token come from.
    pub credentials: CredentialFiles,
}

/// Serves workers and the health service, and writes join.json.
pub(crate) fn open(hub: &Arc<Hub>, listen: &Listen, servers: &mut JoinSet<()>) -> Result<()> {
    let Credentials { certificate, key, token } = Credentials::obtain(&hub.dir, &listen.credentials)?;
    let tls = ServerTlsConfig::new().identity(Identity::from_pem(&certificate, key));
    let server = Server::builder().tls_config(tls).map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        Error::Setup(format!("--tls-cert and --tls-key must be a certificate and its key, as PEM: {cause}"))
    })?;
    let bearer = token.bearer();
    let admit = move |request: Request<()>| match request.metadata().get("authorization") {
        Some(given) if given.as_bytes().ct_eq(bearer.as_bytes()).into() => {
            request.extensions().get::<TlsConnectInfo<Pass>>().inspect(|info| info.get_ref().admit());
            Ok(request)
        }
        _ => Err(Status::unauthenticated("the token is missing or wrong")),
    };
    let router = server
        .max_concurrent_streams(MAX_STREAMS)
        .http2_keepalive_interval(Some(hub.lease))
        .http2_keepalive_timeout(Some(hub.lease * 2))
        .add_service(tonic_health::server::health_reporter().1)
        .add_service(CoordinatorServer::with_interceptor(
            Service { hub: hub.clone(), is_local: false },
            admit,
        ));
    let bound = serve(hub, router, listen.address, Room::for_workers(), servers)?;

    let addresses = match listen.advertise.as_slice() {
        [] => own_addresses(bound),
        given => given.iter().map(|host| with_port(host, bound.port())).collect::<Result<_>>()?,
    };
    let path = hub.dir.join(JOIN_FILE);
    let join = Join { format: Join::FORMAT, addresses, certificate, token, over: false };
    folder::write_json(&path, &join, Readers::Owner)?;
    info!(address = %bound, join = %path.display(), "listening for workers");
    Ok(())
}

/// Serves the health service alone and without TLS, which the probes of Kubernetes do not speak.
pub(crate) fn open_health(hub: &Arc<Hub>, address: SocketAddr, servers: &mut JoinSet<()>) -> Result<()> {
    let health = tonic_health::server::health_reporter().1;
    let bound = serve(
        hub,
        Server::builder().max_concurrent_streams(MAX_STREAMS).add_service(health),
        address,
        Room::for_probes(),
        servers,
    )?;
    info!(address = %bound, "serving health checks");
    Ok(())
}

/// Keeps the end of an earlier run from sending workers home while the journal is read.
/// Refuses a file of that name that is the user's.
pub(crate) fn reopen(dir: &Path) -> Result<()> {
    let path = dir.join(JOIN_FILE);
    match folder::read_json(&path) {
        Ok(Join { over: true, .. }) => drop(std::fs::remove_file(path)),
        // A power cut could leave an empty one under the first release.
        Err(_) if path.symlink_metadata().is_ok_and(|file| file.len() > 0) => {
            return Err(Error::in_the_way(&path));
        }
        _ => {}
    }
    Ok(())
}

/// Tells workers that come late that the run is over. A later run makes new credentials.
pub(crate) fn close(dir: &Path) {
    let path = dir.join(JOIN_FILE);
    if let Ok(join) = folder::read_json::<Join>(&path) {
        if let Err(error) = folder::write_json(&path, &Join { over: true, ..join }, Readers::Owner) {
            warn!(%error, "workers that start from now on will wait in vain");
        }
        std::fs::remove_file(folder::own_file(dir, SECRETS_FILE)).ok();
    }
}

fn serve(
    hub: &Arc<Hub>,
    router: Router,
    address: SocketAddr,
    room: Room,
    servers: &mut JoinSet<()>,
) -> Result<SocketAddr> {
    let fault = move |problem: String| Error::system(format!("listen on {address}"), problem);
    let incoming = TcpIncoming::bind(address).map_err(|error| fault(error.to_string()))?;
    let bound = incoming.local_addr().map_err(|error| fault(error.to_string()))?;
    let connections = lobby::open(incoming.with_nodelay(Some(true)), room, servers);
    let hub = hub.clone();
    servers.spawn(async move {
        if let Err(error) = router.serve_with_incoming(connections).await {
            hub.end(Err(fault(error.to_string())));
        }
    });
    Ok(bound)
}

/// The addresses of a socket bound to `bound`, the likeliest to work from another machine first.
fn own_addresses(bound: SocketAddr) -> Vec<String> {
    if !bound.ip().is_unspecified() {
        return vec![bound.to_string()];
    }
    let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
    interfaces.retain(|interface| match interface.ip() {
        IpAddr::V4(_) => true,
        IpAddr::V6(address) => bound.is_ipv6() && !address.is_unicast_link_local(),
    });
    interfaces.sort_by_key(if_addrs::Interface::is_loopback);
    let numeric =
        interfaces.iter().map(|interface| SocketAddr::new(interface.ip(), bound.port()).to_string());
    numeric.chain([format!("{}:{}", mixtrace_proto::host_name(), bound.port())]).collect()
}

fn with_port(host: &str, port: u16) -> Result<String> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(SocketAddr::new(address, port).to_string());
    }
    match host.parse::<tonic::codegen::http::uri::Authority>() {
        Ok(authority) if authority.port().is_some() => Ok(host.to_owned()),
        Ok(authority) if authority.host() == host => Ok(format!("{host}:{port}")),
        _ => Err(Error::Setup(format!("--advertise {host}: give HOST or HOST:PORT"))),
    }
}
