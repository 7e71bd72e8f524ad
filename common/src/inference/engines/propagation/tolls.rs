//! What passing each gate costs, and how prices move toward every link being used once.

use serde::{Deserialize, Serialize};

use super::gates::{Gate, Role};
use super::lanes::Partial;
use super::stretch::Stretch;
use super::tuning::{self, RIVAL, SURE, UNEXPLAINED};
use super::typical::Typical;

/// What a pass needs of a gate.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Toll {
    /// The probability of passing by the forward rule, and that times the price and the [scale](Typical::scale).
    pub passes: f32,
    pub priced: f32,
    /// 1 where a packet leaves its mix, else 0.
    pub leaves: f32,
    /// The exponent of the correction: ½ against one rival, and 1 against many.
    pub kappa: f32,
    /// How much a packet also bids against itself for the pair of this link and the one before.
    pub pairs: f32,
}

/// What all packets together ask of one gate.
#[derive(Clone, Copy, Default)]
pub(super) struct Rivalry {
    /// The sum of the squares of the larger probabilities, and the largest.
    pub squares: Partial,
    pub largest: Partial,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Prices {
    pub tolls: Vec<Toll>,
    links: Vec<Link>,
    priced: usize,
    /// The share of a misfit that a price makes up in one pass.
    step: f32,
    /// The largest logarithm of a price.
    highest: f32,
}

#[derive(Serialize, Deserialize)]
struct Link {
    gate: usize,
    /// Whether the gate before is the same link for an unseen packet.
    born: bool,
    /// The chance that two packets drawn for it by the forward rule are different arrivals at its mix.
    crowd: f32,
    /// How often packets use it by the forward rule. A mix's dummies have the rest.
    supply: f32,
    scale: f32,
    /// The logarithm of its price, and how that last moved.
    price: f32,
    velocity: f32,
    /// The logarithm of its supply over the demand.
    misfit: f32,
    /// What its price answers to. The misfit would be too slow where packets are nearly sure, and hardly yield.
    pressure: f32,
    ends_path: bool,
}

impl Link {
    /// The share of a step that its price takes. A link that only repeats the one before would make the same
    /// move again.
    fn freedom(&self) -> f32 {
        if self.crowd < 1e-6 { 0.0 } else { (0.2 + 2.0 * self.crowd).min(1.0) }
    }
}

/// What waits at a gate by the forward rule.
#[derive(Clone, Copy, Default)]
struct Waiting {
    packets: f64,
    /// Those that came from another mix.
    relayed: f64,
    /// Over the arrivals at its mix, the squares of their probabilities of being here.
    squares: f64,
}

impl Prices {
    /// Prices of 1, at which packets without choices follow the forward rule.
    pub(super) fn new(stretch: &Stretch, typical: &Typical, highest: f32) -> Self {
        let mut waiting = vec![Waiting::default(); stretch.gates.len()];
        for packet in stretch.packets.iter().flatten() {
            if let Some(own) = waiting.get_mut(packet.gate as usize) {
                own.packets += f64::from(packet.count);
                own.squares += f64::from(packet.count);
            }
        }
        let (mut prices, mut born) = (
            Self {
                tolls: Vec::new(),
                links: Vec::new(),
                priced: stretch.priced as usize,
                step: 0.0,
                highest,
            },
            None,
        );
        for (at, gate) in stretch.gates.iter().enumerate() {
            let goes = pass(gate, waiting[at], &mut waiting);
            let (leaves, crowd) = (gate.is_link(), (1.0 - goes.squares).max(0.0) as f32);
            let is_priced = leaves && at < stretch.priced as usize;
            let scale = typical.scale(gate.role) as f32;
            if is_priced {
                let supply = (goes.packets + born.unwrap_or(0.0)) as f32;
                prices.links.push(Link {
                    gate: at,
                    born: born.is_some(),
                    crowd,
                    supply,
                    scale,
                    price: 0.0,
                    velocity: 0.0,
                    misfit: 0.0,
                    pressure: 0.0,
                    ends_path: !gate.is_relay(),
                });
            }
            born = matches!(gate.role, Role::Birth).then_some(goes.packets);
            prices.tolls.push(Toll {
                passes: gate.passes,
                priced: gate.passes * scale,
                leaves: if leaves || born.is_some() { 1.0 } else { 0.0 },
                kappa: if is_priced { crowd } else { 0.0 },
                pairs: if is_priced { goes.relayed as f32 * crowd * crowd } else { 0.0 },
            });
        }
        let packets: f32 = stretch.packets.iter().flatten().map(|packet| packet.count).sum();
        prices.step = tuning::step(prices.links.iter().map(Link::freedom).sum::<f32>() / packets.max(1.0));
        prices
    }

    /// The number of gates up to the last that has a price, and beyond which no packet is followed meanwhile.
    pub(super) fn priced(&self) -> usize {
        self.priced
    }

    /// Compares the `demand` for each gate with its supply, and gives the root mean square of the misfits.
    pub(super) fn judge(&mut self, demand: &[f32], rivalries: &[Rivalry]) -> f32 {
        let mut squares = 0.0;
        for link in &mut self.links {
            let (toll, dummies) = (self.tolls[link.gate], (1.0 - link.supply).max(0.0));
            let births = if link.born { demand[link.gate - 1] } else { 0.0 };
            // Rounding must not pass for a dummy, which would take the link once its price is high enough.
            let spare = if dummies > 1e-4 && toll.passes > 0.0 {
                dummies * toll.priced / (toll.passes * link.scale)
            } else {
                dummies
            };
            let asked = (demand[link.gate] + births + spare) / link.supply.max(1.0);
            link.misfit = -libm::logf(asked.max(1e-3));
            let rivalry = rivalries.get(link.gate).filter(|_| link.ends_path);
            let sure = rivalry.map_or(0.0, |own| SURE * own.largest.largest().min(1.0).min(asked));
            link.pressure = link.misfit;
            if sure > RIVAL {
                let most = link.misfit.abs().max(1.0);
                link.pressure = -libm::logf(((asked - sure) / (1.0 - sure)).max(1e-3)).clamp(-most, most);
            }
            squares += f64::from(link.misfit * link.misfit);
        }
        (squares / self.links.len().max(1) as f64).sqrt() as f32
    }

    /// Moves each price against its misfit.
    pub(super) fn adjust(&mut self, momentum: f32) {
        for link in &mut self.links {
            let overshot = link.velocity * link.pressure < 0.0;
            let step = self.step * link.freedom();
            link.velocity =
                link.velocity * momentum * if overshot { 0.5 } else { 1.0 } + step * link.pressure;
            link.price = (link.price + link.velocity).clamp(-self.highest, self.highest);
            let price = libm::expf(link.price);
            if link.born {
                self.tolls[link.gate - 1].priced = self.tolls[link.gate - 1].passes * price;
            }
            self.tolls[link.gate].priced = self.tolls[link.gate].passes * link.scale * price;
        }
    }

    /// Moves each exponent toward 1 / (1 + h), where h is the chance that two rivals of the likeliest packet
    /// are the same. That is exact for two packets and two links, and to first order for a whole flush. In a
    /// full mix a rival has other links to turn to, and counts half.
    pub(super) fn weigh_rivals(&mut self, demand: &[f32], rivalries: &[Rivalry]) {
        for &Link { gate, crowd, .. } in &self.links {
            let (squares, largest) = (rivalries[gate].squares.sum(), rivalries[gate].largest.largest());
            let others = demand[gate] - largest;
            let same = ((squares - largest * largest) / (others * others).max(1e-6)).clamp(0.0, 1.0);
            let kappa = &mut self.tolls[gate].kappa;
            *kappa += 0.4 * (1.0 / (1.0 + same * (1.0 - 0.5 * crowd * crowd * crowd * crowd)) - *kappa);
        }
    }

    /// By gate, how far its link is from being used once.
    pub(super) fn misfits(&self) -> Vec<f32> {
        let mut misfits = vec![0.0; self.tolls.len()];
        self.links.iter().for_each(|link| misfits[link.gate] = link.misfit.abs().min(1.0));
        misfits
    }

    /// The gates that no price could get used once.
    pub(super) fn unexplained(&self) -> impl Iterator<Item = usize> {
        let is_stuck = |link: &&Link| {
            link.price.abs() == self.highest && link.misfit * link.price.signum() > UNEXPLAINED
        };
        self.links.iter().filter(is_stuck).map(|link| link.gate)
    }
}

/// Hands on what waits at `gate`, and gives the part that passes.
fn pass(gate: &Gate, here: Waiting, waiting: &mut [Waiting]) -> Waiting {
    let part = |share: f64| Waiting {
        packets: here.packets * share,
        relayed: here.relayed * share,
        squares: here.squares * share * share,
    };
    let goes = part(gate.passes.into());
    let arrives =
        Waiting { packets: goes.packets, relayed: goes.packets, squares: goes.packets * goes.packets };
    for (to, more) in [
        (gate.next, part(1.0 - f64::from(gate.passes))),
        (gate.onward, if gate.is_link() { arrives } else { goes }),
    ] {
        if let Some(own) = waiting.get_mut(to as usize) {
            *own = Waiting {
                packets: own.packets + more.packets,
                relayed: own.relayed + more.relayed,
                squares: own.squares + more.squares,
            };
        }
    }
    goes
}
