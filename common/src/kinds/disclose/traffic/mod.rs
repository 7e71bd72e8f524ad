//! The three sources of one mix's rounds: a log, synthetic senders, and observations with no links.

mod counter;
mod observation;
mod observed;
pub(super) mod synthetic;

pub(super) use self::counter::BatchMix;
pub(super) use self::observation::{Traffic, check_size};
pub(super) use self::observed::events::{Events, read as read_events};
use crate::experiment::{Attack, Disclosure, Experiment};
use crate::input::Log;
use crate::wording::percent;
use crate::{Error, Result, Seed};

/// An apparent share of self-addressed messages above this changes what `em` finds.
const HARMLESS_SELF_SHARE: f64 = 0.1;

/// Reads the file that `experiment` names, or draws its synthetic traffic for the first time.
pub(super) fn load(experiment: &Experiment, mix: BatchMix) -> Result<Traffic> {
    let traffic = &experiment.traffic;
    let columns = traffic.columns.clone().unwrap_or_default();
    let seed = seed(experiment, 0);
    if let Some(file) = &traffic.log {
        mix.mix_log(Log::read(file, &columns, traffic.top_senders)?, seed)
    } else if let Some(file) = &traffic.observed {
        let observed = observed::read(file, &columns, mix)?;
        check_size(&observed, &experiment.disclosure.attacks)?;
        let apparent = || observed.rounds.view(observed.rounds.count()).apparent_self_share();
        check_self_share(&experiment.disclosure, apparent).map(|()| observed)
    } else {
        synthetic::draw(&synthetic::scenario(experiment)?, experiment.disclosure.output_model, mix, seed)
    }
}

/// The stream of one draw of the traffic.
pub(super) fn seed(experiment: &Experiment, repeat: u32) -> Seed {
    Seed::new(experiment.seed).child("disclosure", repeat.into())
}

/// Without links, `em` must be told the share of self-addressed messages wherever it may matter.
pub(super) fn check_self_share(settings: &Disclosure, apparent: impl FnOnce() -> (f64, f64)) -> Result<()> {
    let is_told = settings.self_share.is_some() || settings.self_addressed.is_some();
    let apparent = (!is_told && settings.attacks.contains(&Attack::Em)).then(apparent);
    let Some((share, _)) = apparent.filter(|(share, error)| share - 4.0 * error > HARMLESS_SELF_SHARE) else {
        return Ok(());
    };
    let problem = format!(
        "users receive when they send, as if {} of all messages were addressed to their own senders. Quick replies \
         look the same, and this file cannot tell which it is. Give the true share: 0 if nobody writes to herself",
        percent(share.min(1.0))
    );
    Err(Error::setting("disclosure.self_share", problem))
}
