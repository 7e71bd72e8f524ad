//! What a task works out on the rounds of one mix.

use super::results::Request;
use crate::disclosure::attacks::Noise;
use crate::disclosure::rounds::Rounds;
use crate::disclosure::scoring::Estimates;
use crate::disclosure::truth::Truth;
use crate::disclosure::{Predictions, theory};
use crate::experiment::Attack;
use crate::{Error, Result};

pub(super) fn malformed() -> Error {
    Error::Malformed("the inputs do not fit this disclosure task".into())
}

pub(super) fn attack(request: &Request, rounds: &Rounds, truth: Option<&Truth>) -> Result<Estimates> {
    let Request { estimator, rounds: count, detail } = request;
    if !(1..=rounds.count()).contains(count) || estimator.receivers.end > rounds.received.columns() {
        return Err(malformed());
    }
    let view = rounds.view(*count);
    let Some(truth) = truth else {
        return Estimates::listed(view.senders(), detail, |sink| estimator.run(&view, None, sink));
    };
    let profiles = truth.after(rounds, *count);
    let predicts = estimator.attack == Attack::Lsda;
    let noise = predicts.then(|| Noise::new(rounds, &view, &profiles.uniformities()));
    Estimates::scored(estimator, detail, &profiles, |sink| estimator.run(&view, noise.as_ref(), sink))
}

pub(super) fn predict(
    rounds: &Rounds,
    truth: &Truth,
    threshold: Option<u32>,
    checkpoints: u32,
) -> Vec<Predictions> {
    let steady = theory::steady_senders(&rounds.sent).unwrap_or_else(|| vec![true; rounds.sent.columns()]);
    let predict = |count| theory::predict(rounds, truth, &steady, threshold, count);
    rounds.checkpoints(checkpoints.min(1000) as usize).into_iter().map(predict).collect()
}
