//! Gateways as layers of their own, before and after those that a sender chooses from.

use crate::Result;
use crate::experiment::{Gateways, Mix, Names, Network};
use crate::input::Files;

use super::files::read_rewarded_set;

/// A node that forwards each packet at once is a mix whose every round has one.
pub(super) const INSTANT: Mix = Mix::Threshold { threshold: 1 };

/// `network` with nothing but layers, and whether the first and the last of them are gateways.
pub(super) fn as_layers(files: &Files, network: &Network) -> Result<(Network, [bool; 2])> {
    let mut plain = Network { gateways: None, rewarded_set: None, ..network.clone() };
    let Gateways { mut entry, mut exit, mix } = network.gateways.clone().unwrap_or_default();
    if let Some(file) = &network.rewarded_set {
        let [first, layers @ .., last] = read_rewarded_set(files, file)?;
        (entry, exit) =
            (Some(first).filter(|names| names.count() > 0), Some(last).filter(|names| names.count() > 0));
        plain.layers = Some(layers.into());
        plain.validate()?;
    }
    let sides = [entry.is_some(), exit.is_some()];
    if sides == [false; 2] {
        return Ok((plain, sides));
    }
    let side = |names: Option<Names>, prefix: char| {
        names.map(|names| match names {
            Names::Count(count) => Names::List((0..count).map(|index| format!("{prefix}{index}")).collect()),
            listed @ Names::List(_) => listed,
        })
    };
    let with_mix = |names| (names, mix.unwrap_or(INSTANT));
    let mut names = plain.names().into_iter();
    let layers = plain.groups().iter().map(|layer| Names::List(names.by_ref().take(layer.count()).collect()));
    let all = side(entry, 'G').map(with_mix).into_iter().chain(layers.zip(plain.mix_by_group()));
    let (layers, mixes): (Vec<_>, Vec<_>) = all.chain(side(exit, 'X').map(with_mix)).unzip();
    plain.layers = Some(layers);
    plain.layer_mix = (1..).map(|layer: usize| layer.to_string()).zip(mixes).collect();
    plain.validate()?;
    Ok((plain, sides))
}
