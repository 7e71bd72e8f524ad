//! Schedules, journals and folds the tasks of a mixtrace run.
//!
//! A [`Coordinator`] takes each point of a [`Sweep`] through its waves on a thread of its own. The
//! tasks go to workers over gRPC, their answers go to the [`Journal`], and the points read them from
//! there in order. So a fresh run and a resumed one take the same path.

mod credentials;
mod error;
mod fold;
mod folder;
mod forecast;
mod hub;
mod journal;
mod listen;
mod lobby;
mod peer;
mod pending;
mod progress;
mod replay;
mod run;
mod scheduler;
mod service;
mod status;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use credentials::CredentialFiles;
pub use error::{Error, Result};
pub use fold::{Sweep, fold_journal};
pub use folder::Folder;
pub use journal::{Appended, Journal};
pub use listen::Listen;
pub use replay::load_task;
pub use run::{Coordinator, Settings};
pub use scheduler::rehearsal::{Step, rehearse};
pub use status::{State, Status, WorkerStatus};

/// A panic ends the run, and the way out still needs the data that it left.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
