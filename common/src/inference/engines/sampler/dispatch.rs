//! Choosing a weigher once for a whole task, so that no step pays for the choice.

use super::masks::Masks;
use super::walker::Walker;
use super::weigher::Weigher;
use crate::inference::problem::Problem;

/// Code that works with any [`Weigher`].
pub(crate) trait WithWeigher {
    type Output;

    fn run(self, weigher: impl Weigher) -> Self::Output;
}

/// Runs `job` with the fastest weigher that suits `problem`.
pub(crate) fn with_weigher<J: WithWeigher>(problem: &Problem, job: J) -> J::Output {
    match Masks::new(problem) {
        Some(masks) if masks.is_plain() => job.run(masks.into_plain()),
        Some(masks) => job.run(masks),
        None => job.run(Walker::new(problem)),
    }
}
