//! Propagation against independent answers: its bounds must cover them.

mod large;
mod relations;
mod small;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;

use mixtrace_common::Seed;
use mixtrace_common::experiment::{Method, Sampler};
use mixtrace_common::inference::{Posterior, infer};
use mixtrace_common::simulate::Observation;
use mixtrace_common::trace::LinkId;

use self::support::Exact;

/// The probability of each output that one input may be.
type Row = BTreeMap<LinkId, f64>;

#[track_caller]
fn posterior(observation: &Observation, method: Method, precision: Option<f64>) -> Posterior {
    let sampler = Sampler { method, precision, ..Sampler::default() };
    infer(&observation.trace, &observation.model, &sampler, Seed::new(1)).unwrap()
}

fn row(posterior: &Posterior, input: LinkId) -> Row {
    let cells = posterior.row(posterior.inputs().of(input)).into_iter();
    cells
        .flat_map(|(class, p)| {
            posterior.outputs().members(class).iter().map(move |&output| (output, p.value))
        })
        .collect()
}

/// Not being delivered is one more outcome.
fn total_variation(a: &Row, b: &Row) -> f64 {
    let common: f64 = a.iter().map(|(output, &p)| p.min(b.get(output).copied().unwrap_or(0.0))).sum();
    let undelivered = |row: &Row| 1.0 - row.values().sum::<f64>();
    1.0 - common - undelivered(a).min(undelivered(b))
}

fn exact_row(exact: &Exact, input: LinkId) -> Row {
    let own = exact.links.range((input, Some(0))..(input + 1, None));
    own.filter_map(|(&(_, output), &p)| Some((output?, p))).collect()
}

/// How often a claim held.
#[derive(Clone, Copy, Debug, Default)]
struct Coverage {
    held: u32,
    claims: u32,
}

impl Coverage {
    fn add(&mut self, held: bool) {
        *self = Self { held: self.held + u32::from(held), claims: self.claims + 1 };
    }

    fn share(self) -> f64 {
        f64::from(self.held) / f64::from(self.claims)
    }
}
