//! The waves that give estimates their errors where there is no truth.

use super::results::{Request, unfit};
use crate::Result;
use crate::disclosure::scoring::{Estimate, Estimates};
use crate::disclosure::uncertainty::{Moments, Reruns, Resampling};
use crate::task::Blob;

/// The estimates of one request, until they have their errors.
pub(super) struct Unsure {
    pub(super) request: Request,
    pub(super) estimates: Estimates,
    /// What the second bootstrap draws from, once the first has ended.
    corrected: Option<Vec<Vec<Estimate>>>,
    /// By [`Resampling`].
    moments: [Moments; 3],
}

impl Unsure {
    pub(super) fn new(request: Request, estimates: Estimates) -> Self {
        Self { request, estimates, corrected: None, moments: Default::default() }
    }

    /// The next reruns, with so many in a `batch`, and their profiles. None once the errors are set.
    pub(super) fn next_wave(&mut self, rounds: usize, batch: usize) -> Result<Option<(Vec<Reruns>, Blob)>> {
        let (estimator, profiles) = (&self.request.estimator, &mut self.estimates.profiles);
        let [jackknife, first, second] = &self.moments;
        let reruns = |resampling| Reruns::all(estimator, resampling, rounds, batch);
        if jackknife.is_empty() {
            let wave = reruns(Resampling::Jackknife).chain(reruns(Resampling::FirstBootstrap));
            return Ok(Some((wave.collect(), Blob::of(profiles)?)));
        } else if !first.is_empty() && self.corrected.is_none() {
            let corrected = self.corrected.insert(first.corrected(profiles));
            return Ok(Some((reruns(Resampling::SecondBootstrap).collect(), Blob::of(corrected)?)));
        }
        jackknife.set_jackknife_errors(profiles);
        self.corrected.iter().for_each(|corrected| second.allow_for_bias(profiles, corrected));
        Ok(None)
    }

    pub(super) fn absorb(&mut self, reruns: &Reruns, moments: Moments) -> Result<()> {
        let moments =
            Some(moments).filter(|own| own.fit(reruns, &self.estimates.profiles)).ok_or_else(unfit)?;
        self.moments[reruns.resampling as usize].add(moments);
        Ok(())
    }
}
