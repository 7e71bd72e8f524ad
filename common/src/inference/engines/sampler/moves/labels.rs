//! The Gibbs step on labels of non-compliance, given the paths.

use rand::{Rng, RngExt};

use crate::inference::engines::sampler::state::{Paths, Weigher};
use crate::inference::problem::weights::Label;
use crate::trace::LinkId;

/// Draws every label. `chances` gets, by input, the probability of non-compliance.
pub(crate) fn draw<W: Weigher>(paths: &mut Paths<'_, W>, chances: &mut [f64], rng: &mut impl Rng) {
    let (problem, weights) = (paths.problem, &paths.problem.weights);
    let odds = weights.prior(Label::Noncompliant) / weights.prior(Label::Compliant);
    let mut draw = |paths: &mut Paths<'_, W>, inputs: &[LinkId], ratio: f64| {
        // Only a certain prior against an impossible label gives odds that are not a number.
        let chance = Some(1.0 - 1.0 / (1.0 + odds * ratio)).filter(|p| !p.is_nan()).unwrap_or(1.0);
        let noncompliant = f64::from(rng.random::<u32>()) < chance * 4_294_967_296.0;
        for &input in inputs {
            chances[input as usize] = chance;
            paths.state.labels[input] = if noncompliant { Label::Noncompliant } else { Label::Compliant };
        }
    };
    if weights.per_sender() {
        for inputs in (0..problem.senders()).map(|sender| problem.messages_of(sender)) {
            let evidence = inputs.iter().map(|&input| libm::log(likelihood_ratio(paths, input))).sum();
            draw(paths, inputs, libm::exp(evidence));
        }
    } else {
        for &input in &problem.graph.inputs {
            let ratio = likelihood_ratio(paths, input);
            draw(paths, &[input], ratio);
        }
    }
}

#[inline(always)]
fn likelihood_ratio<W: Weigher>(paths: &mut Paths<'_, W>, input: LinkId) -> f64 {
    let Paths { weigher, state, heads, tails, .. } = paths;
    let (head, tail) = (heads[input], tails[state.after[input]]);
    let mut weigh = |label| weigher.weigh(state, weigher.relabel(head, label), tail);
    weigh(Label::Noncompliant) / weigh(Label::Compliant)
}
