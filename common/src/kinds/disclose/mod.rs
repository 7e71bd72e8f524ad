//! The `disclose` experiment: what long-term attacks learn of senders' profiles.

pub use crate::disclosure::Findings;
pub(super) use crate::disclosure::{Work, plan};
