//! The signals that stop a run or a worker with exit status 75, from its first moment on.

use std::future::poll_fn;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;

use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use super::LogOptions;
use crate::failure::Failure;

/// Whom to tell of a signal. Until there is someone, nothing needs saving and the process just exits.
static LISTENER: Mutex<Option<oneshot::Sender<()>>> = Mutex::new(None);

/// Listens on a thread of its own, as the main one may spend long on loading an experiment.
pub(crate) fn watch_signals(log: LogOptions) -> Result<(), Failure> {
    let start = || {
        let runtime = Builder::new_current_thread().enable_io().build()?;
        let mut kinds = vec![libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];
        kinds.extend(heeds_hang_up().then_some(libc::SIGHUP));
        let listen = |kind| runtime.block_on(async { signal(SignalKind::from_raw(kind)) });
        // Once handled, this no longer kills: a write past `ulimit -f` then fails like one to a full disk.
        drop(listen(libc::SIGXFSZ)?);
        let mut signals = kinds.into_iter().map(listen).collect::<Result<Vec<_>, _>>()?;
        std::thread::Builder::new().name("signals".to_owned()).spawn(move || {
            runtime.block_on(poll_fn(|context| {
                let has_come = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
                if has_come { Poll::Ready(()) } else { Poll::Pending }
            }));
            // Held to the end, so that no work begins after all.
            let mut listener = LISTENER.lock().unwrap_or_else(PoisonError::into_inner);
            match listener.take() {
                Some(listener) => drop(listener.send(())),
                None => {
                    log.complain(&mixtrace_coordinator::Error::Interrupted.into());
                    std::process::exit(75);
                }
            }
        })
    };
    start().map(drop).map_err(|error| Failure::other(format!("cannot handle signals: {error}")))
}

/// Completes at the first signal from now on, which the caller must then act on.
pub(super) fn stop() -> impl Future<Output = ()> {
    let (listener, told) = oneshot::channel();
    *LISTENER.lock().unwrap_or_else(PoisonError::into_inner) = Some(listener);
    async { drop(told.await) }
}

/// `nohup` has a process ignore SIGHUP, and a handler would undo that. Only Linux can be asked without
/// unsafe code, so elsewhere the signal is left as it is.
fn heeds_hang_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|mask| mask >> (libc::SIGHUP - 1) & 1 == 0)
}
