//! The whole experiment on another draw of synthetic traffic, in parts that each draw it for themselves.

use serde::{Deserialize, Serialize};

use super::on_rounds::{attack, predict};
use super::results::{Census, Request, Results, unfit};
use super::traffic::{BatchMix, check_size, synthetic};
use crate::disclosure::Predictions;
use crate::disclosure::scoring::Estimates;
use crate::experiment::Disclosure;
use crate::simulate::Scenario;
use crate::task::fair_part;
use crate::{Result, Seed};

/// One of so many `parts`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Repeat {
    pub(super) mix: BatchMix,
    pub(super) settings: Disclosure,
    pub(super) seed: Seed,
    pub(super) part: usize,
    pub(super) parts: usize,
}

/// The first part has the census and the theory too.
#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    first: Option<(Census, Vec<Predictions>)>,
    estimates: Vec<Estimates>,
}

/// A draw whose parts are coming in.
pub(super) type Draw = (Results, Vec<Request>);

impl Repeat {
    pub(super) fn compute(&self, scenario: &Scenario) -> Result<Answer> {
        let traffic = synthetic::draw(scenario, self.settings.output_model, self.mix, self.seed)?;
        check_size(&traffic, &self.settings.attacks)?;
        let (rounds, truth) = (&traffic.rounds, traffic.truth.as_ref().ok_or_else(unfit)?);
        let draw = Results::ask(&self.settings, traffic.census(), false)?;
        let estimates = self.own(&draw).iter().map(|request| attack(request, rounds, Some(truth)));
        let estimates = estimates.collect::<Result<_>>()?;
        let theory = || predict(rounds, truth, self.mix.threshold(), self.settings.checkpoints);
        Ok(Answer { first: (self.part == 0).then(|| (draw.0.census, theory())), estimates })
    }

    /// Its requests.
    fn own<'a>(&self, (results, requests): &'a Draw) -> &'a [Request] {
        let seconds: Vec<f64> = requests.iter().map(|request| results.census.seconds(request)).collect();
        &requests[fair_part(&seconds, self.part, self.parts)]
    }

    /// Adds its `answer` to the `draw`, which the first part begins. The last gives the results.
    pub(super) fn absorb(&self, draw: &mut Option<Draw>, answer: Answer) -> Result<Option<Results>> {
        if self.part == 0 {
            let (census, theory) = answer.first.filter(|own| own.0.is_sound()).ok_or_else(unfit)?;
            draw.insert(Results::ask(&self.settings, census, false)?).0.theory = theory;
        }
        let begun = draw.as_mut().ok_or_else(unfit)?;
        let requests = Some(self.own(begun).to_vec()).filter(|own| own.len() == answer.estimates.len());
        for (request, estimates) in requests.ok_or_else(unfit)?.iter().zip(answer.estimates) {
            begun.0.add(request, estimates)?;
        }
        Ok(draw.take_if(|_| self.part + 1 == self.parts).map(|draw| draw.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::Experiment;

    #[test]
    fn any_number_of_parts_gives_the_same_curves_and_another_draw_does_not() {
        let text = "kind = 'disclose'\nnetwork.mix = { kind = 'threshold', threshold = 10 }\n\
                    traffic = { messages = 2000, senders = 20 }\ndisclosure.receivers_per_task = 8";
        let experiment: Experiment = toml::from_str(text).unwrap();
        let (scenario, mix) = (synthetic::scenario(&experiment).unwrap(), BatchMix::of(&experiment));
        let curves = |parts, seed| {
            let (mut draw, settings, seed) = (None, &experiment.disclosure, Seed::new(seed));
            let repeats =
                (0..parts).map(|part| Repeat { mix, settings: settings.clone(), seed, part, parts });
            let ends =
                repeats.flat_map(|own| own.absorb(&mut draw, own.compute(&scenario).unwrap()).unwrap());
            ends.map(|results| format!("{:?}", results.curves())).collect::<Vec<_>>()
        };
        let whole = curves(1, 1);
        assert!(whole.len() == 1 && !whole[0].contains("[None") && whole != curves(1, 2));
        assert!([2, 7, 200].into_iter().all(|parts| curves(parts, 1) == whole));
    }
}
