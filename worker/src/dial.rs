//! Finds the coordinator. It connects directly, whatever proxy the environment names.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mixtrace_proto::v1::coordinator_client::CoordinatorClient;
use mixtrace_proto::{JOIN_FILE, Join, Token, Transport};
use tokio::task::JoinSet;
use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request, header};
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tower::ServiceExt;

use crate::pin::Pinned;
use crate::{Error, Source};

/// The longest that one attempt to join may take.
pub(crate) const ATTEMPT: Duration = Duration::from_secs(20);
const CONNECT: Duration = Duration::from_secs(5);
/// The head start of each address over the next.
const STAGGER: Duration = Duration::from_millis(100);
const MAX_ADDRESSES: usize = 64;

pub(crate) type Link = CoordinatorClient<Transport>;

pub(crate) enum Dialled {
    Link(Link),
    /// Nobody is there now, for this reason.
    Nobody(String),
    /// The join file says that the run is over.
    Over,
}

pub(crate) async fn dial(source: &Source) -> Result<Dialled, Error> {
    let (join, origin) = match source {
        Source::Local(transport) => return Ok(Dialled::Link(Link::new(transport.clone()))),
        Source::Join(path) => {
            let file = if path.is_file() { path.clone() } else { path.join(JOIN_FILE) };
            match fs::read(&file) {
                Ok(json) if json.is_empty() => {
                    return Ok(Dialled::Nobody(format!("{} is empty", file.display())));
                }
                Ok(json) => (parse_join(&file, &json)?, file),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(fault(&file, error)),
                Err(error) => {
                    return Ok(Dialled::Nobody(format!("no join file at {}: {error}", path.display())));
                }
            }
        }
        Source::Address { addresses, certificate, token } => {
            let read = |file: &Path| fs::read_to_string(file).map_err(|error| fault(file, error));
            let join = Join {
                format: Join::FORMAT,
                addresses: addresses.clone(),
                certificate: read(certificate)?,
                token: read(token)?.parse().map_err(|error| fault(token, error))?,
                over: false,
            };
            (join, certificate.clone())
        }
    };
    if join.over {
        return Ok(Dialled::Over);
    }
    let pinned =
        Pinned::from_pem(&join.certificate).ok_or_else(|| fault(&origin, "found no PEM certificate"))?;
    Ok(match first_to_answer(&join.addresses, Arc::new(pinned)).await {
        Ok(channel) => {
            Dialled::Link(authorised(channel, &join.token).map_err(|error| fault(&origin, error))?)
        }
        Err(reason) => Dialled::Nobody(reason),
    })
}

fn parse_join(file: &Path, json: &[u8]) -> Result<Join, Error> {
    // The parser's own message can quote the file, and so the token.
    let join: Join = serde_json::from_slice(json).map_err(|error| {
        fault(
            file,
            format!("not a join file (see line {}); `mixtrace run --listen` writes one", error.line()),
        )
    })?;
    if join.format != Join::FORMAT {
        return Err(fault(file, "this join file is of another release of mixtrace; use that release"));
    }
    if !(1..=MAX_ADDRESSES).contains(&join.addresses.len()) {
        return Err(fault(file, format!("a join file has 1 to {MAX_ADDRESSES} addresses; use --advertise")));
    }
    Ok(join)
}

/// A connection to whichever address first shows the certificate, or what went wrong with each.
async fn first_to_answer(addresses: &[String], pinned: Arc<Pinned>) -> Result<Channel, String> {
    let mut attempts = JoinSet::new();
    for (position, address) in (0..).zip(addresses) {
        let (address, pinned) = (address.clone(), pinned.clone());
        attempts.spawn(async move {
            tokio::time::sleep(STAGGER * position).await;
            let outcome = match tokio::time::timeout(CONNECT, connect(&address, pinned)).await {
                Ok(outcome) => outcome.map_err(|error| root_cause(&error)),
                Err(_) => Err("no answer".to_owned()),
            };
            outcome.map_err(|problem| format!("{address}: {problem}"))
        });
    }
    let mut problems = Vec::new();
    while let Some(Ok(attempt)) = attempts.join_next().await {
        match attempt {
            Ok(channel) => return Ok(channel),
            Err(problem) => problems.push(problem),
        }
    }
    problems.sort();
    Err(problems.join("; "))
}

async fn connect(address: &str, pinned: Arc<Pinned>) -> Result<Channel, tonic::transport::Error> {
    let tls = ClientTlsConfig::new().domain_name("mixtrace");
    Endpoint::from_shared(format!("https://{address}"))?
        .tls_config_with_verifier(tls, pinned)?
        .connect()
        .await
}

fn authorised(channel: Channel, token: &Token) -> Result<Link, header::InvalidHeaderValue> {
    let mut bearer = HeaderValue::try_from(token.bearer())?;
    bearer.set_sensitive(true);
    let service = channel
        .map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(header::AUTHORIZATION, bearer.clone());
            request
        })
        .map_err(|error| tonic::Status::unavailable(root_cause(&error)));
    Ok(Link::new(Transport::new(service)))
}

/// The outer errors of the transport say little more than "transport error".
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

fn fault(file: &Path, problem: impl ToString) -> Error {
    Error::File { file: file.to_owned(), problem: problem.to_string() }
}
