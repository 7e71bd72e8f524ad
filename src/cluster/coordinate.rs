//! Runs a study: a coordinator, and a worker in the same process.

use std::future::pending;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use mixtrace_common::experiment::Study;
use mixtrace_coordinator::{Coordinator, CredentialFiles, Error, Folder, Listen, Settings};
use mixtrace_proto::MAX_THREADS;
use mixtrace_report::RunFolder;
use mixtrace_worker::Source;
use tokio::runtime::Builder;
use tracing::info;

use super::study::StudyRun;
use super::{block_on, cpus, duration, progress, signals};
use crate::failure::Failure;
use crate::outcome::announce;

const HEADING: &str = "Remote workers";

/// Who computes a run's tasks.
#[derive(Args)]
pub(crate) struct RunOptions {
    /// Threads that compute here. 0 leaves all work to remote workers [default: the CPUs that this
    /// process may use]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=MAX_THREADS as u64))]
    workers: Option<usize>,
    /// Takes in remote workers at this address, such as 0.0.0.0:7411, and writes DIR/join.json for them.
    /// Port 0 picks a free one
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = HEADING)]
    listen: Option<SocketAddr>,
    /// Tells workers to dial this HOST or HOST:PORT [default: every address of this machine]
    #[arg(long, value_name = "HOST", requires = "listen", value_delimiter = ',', help_heading = HEADING)]
    advertise: Vec<String>,
    /// The certificate to present, as PEM [default: a new one]
    #[arg(long, value_name = "FILE", requires_all = ["listen", "tls_key"], help_heading = HEADING)]
    tls_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert", help_heading = HEADING)]
    tls_key: Option<PathBuf>,
    /// The token that workers must present [default: a new one]
    #[arg(long, value_name = "FILE", requires = "listen", help_heading = HEADING)]
    token_file: Option<PathBuf>,
    /// How long a worker may be silent before its tasks go to others
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = lease, help_heading = HEADING)]
    lease: Duration,
    /// Stays this long after the run, to tell late workers that it is over
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration, requires = "listen")]
    #[arg(help_heading = HEADING)]
    linger: Duration,
    /// Also serves the gRPC health service here, alone and without TLS, for Kubernetes probes
    #[arg(long, value_name = "ADDR", value_parser = address, requires = "listen", help_heading = HEADING)]
    health: Option<SocketAddr>,
}

impl RunOptions {
    /// Refuses options with which nothing would be computed.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        if self.workers == Some(0) && self.listen.is_none() {
            return Err(Failure::bad_input("--workers 0 leaves all work to remote workers, so add --listen"));
        }
        Ok(())
    }

    fn settings(&self) -> Settings {
        let tls = self.tls_cert.clone().zip(self.tls_key.clone());
        let listen = self.listen.map(|address| Listen {
            address,
            advertise: self.advertise.clone(),
            credentials: CredentialFiles { tls, token: self.token_file.clone() },
        });
        Settings { lease: self.lease, listen, health: self.health }
    }
}

/// Runs or resumes `study` in `folder`, and says what it found.
pub(crate) fn run(study: &Arc<Study>, folder: &Folder, options: &RunOptions) -> Result<ExitCode, Failure> {
    let mut runtime = Builder::new_current_thread();
    if options.listen.is_some() {
        // TLS for many workers can use more than one core, and a slow disk must not stop heartbeats.
        runtime = Builder::new_multi_thread();
        runtime.worker_threads(cpus().clamp(2, 8));
    }
    block_on(runtime, async {
        let mut stop = pin!(signals::stop());
        let study_run = Arc::new(StudyRun::open(study, &RunFolder::at(folder.path()))?);
        let settings = options.settings();
        let coordinator = tokio::select! {
            started = Coordinator::start(folder, study_run.clone(), &settings) => started?,
            () = &mut stop => return Err(Error::Interrupted.into()),
        };
        let outcome = tokio::select! {
            outcome = coordinator.run() => outcome,
            error = work_here(&coordinator, options.workers.unwrap_or_else(cpus)) => Err(error),
            never = progress::show(&coordinator) => match never {},
            () = &mut stop => Err(Error::Interrupted),
        };
        let results = outcome.and_then(|()| Ok(study_run.commit(false)?));
        study_run.discard();
        let status = coordinator.close(results.as_ref().err()).await?;
        if status.tasks_reused > 0 {
            info!(
                reused = status.tasks_reused,
                computed = status.tasks_computed,
                "took answers from the journal"
            );
        }
        let is_over = !results.as_ref().is_err_and(Error::is_passing);
        let outcome = results.map(|results| announce(&results));
        if is_over && !options.linger.is_zero() {
            tokio::time::timeout(options.linger, stop).await.ok();
        }
        Ok(outcome?)
    })
}

/// Computes on `threads` threads. It completes only if that fails.
async fn work_here(coordinator: &Coordinator, threads: usize) -> Error {
    if threads > 0 {
        let settings =
            mixtrace_worker::Settings { name: "local".to_owned(), threads, patience: Duration::MAX };
        let source = Source::Local(coordinator.local_transport());
        if let Err(error) = mixtrace_worker::work(&source, &settings, pending()).await {
            return Error::System { action: "compute here".to_owned(), problem: error.to_string() };
        }
    }
    pending().await
}

/// `HOST:PORT`, or `:PORT` for every IPv4 address.
fn address(text: &str) -> Result<SocketAddr, String> {
    if let Some(port) = text.strip_prefix(':').and_then(|port| port.parse().ok()) {
        return Ok((Ipv4Addr::UNSPECIFIED, port).into());
    }
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "give HOST:PORT, such as 0.0.0.0:7411 for all addresses or 127.0.0.1:0".to_owned())
}

fn lease(text: &str) -> Result<Duration, String> {
    let lease = duration(text)?;
    if lease < Duration::from_secs(1) { Err("a lease lasts at least 1 s".to_owned()) } else { Ok(lease) }
}
