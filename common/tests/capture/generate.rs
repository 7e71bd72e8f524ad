//! Made-up captures of layered networks, with their truth. This shares no code with the simulator.

use mixtrace_common::Result;
use mixtrace_common::experiment::{Mix, Network, Sees, Until};
use mixtrace_common::trace::{Builder, Conditions, Trace};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// How a capture is made. Times are in seconds.
#[derive(Clone)]
pub(crate) struct Setup {
    pub layers: Vec<usize>,
    /// As in an experiment file.
    pub mix: &'static str,
    pub rate: f64,
    pub duration: f64,
    /// How long the network ran before the capture.
    pub lead: f64,
    /// The packets that a sender sends at once.
    pub burst: usize,
    pub loss: f64,
    pub dummies: Option<(f64, Until)>,
    pub latency: f64,
    /// Each pair of hosts takes up to this much longer, always.
    pub distance: f64,
    pub jitter: f64,
    /// A mix, and how far its clock is ahead.
    pub offset: (usize, f64),
    pub missed: f64,
    pub doubled: f64,
    /// The step of the clock. Rows within one come in any order.
    pub tick: f64,
    pub edges: bool,
}

pub(crate) const POISSON: &str = "{ kind = 'poisson', mean_delay = 0.1 }";
pub(crate) const UNIFORM: &str = "{ kind = 'uniform', mean_delay = 0.1 }";
pub(crate) const THRESHOLD: &str = "{ kind = 'threshold', threshold = 10 }";
pub(crate) const POOL: &str = "{ kind = 'pool', threshold = 10, leave = 0.4 }";
pub(crate) const TIMED: &str = "{ kind = 'timed', period = 0.3 }";

impl Default for Setup {
    fn default() -> Self {
        Self {
            layers: vec![2, 2, 2],
            mix: POISSON,
            rate: 60.0,
            duration: 50.0,
            lead: 0.0,
            burst: 1,
            loss: 0.0,
            dummies: None,
            latency: 0.0,
            distance: 0.0,
            jitter: 0.0,
            offset: (0, 0.0),
            missed: 0.0,
            doubled: 0.0,
            tick: 0.0,
            edges: false,
        }
    }
}

/// One link. `None` is a user.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub time: f64,
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub packet: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Fate {
    /// As this row, from 1.
    Delivered(u32),
    Lost,
    Inside,
}

pub(crate) struct Capture {
    pub setup: Setup,
    pub rows: Vec<Row>,
    /// By packet.
    pub fates: Vec<Fate>,
}

struct Run<'a> {
    setup: &'a Setup,
    mix: Mix,
    rng: ChaCha8Rng,
    rows: Vec<Row>,
    /// By packet, the mix that made it if it is a dummy, and when it was lost.
    makers: Vec<Option<usize>>,
    lost: Vec<f64>,
}

impl Run<'_> {
    fn exponential(&mut self, mean: f64) -> f64 {
        -mean * libm::log(1.0 - self.rng.random::<f64>())
    }

    fn mixes(&self, layer: usize) -> std::ops::Range<usize> {
        let first = self.setup.layers[..layer].iter().sum();
        first..first + self.setup.layers[layer]
    }

    /// The times and the numbers of new packets at `rate`.
    fn stream(&mut self, rate: f64, burst: usize, maker: Option<usize>) -> Vec<(f64, usize)> {
        let (mut time, mut packets) = (-self.setup.lead, Vec::new());
        loop {
            time += self.exponential(burst as f64 / rate);
            if time > self.setup.duration {
                return packets;
            }
            for place in 0..burst {
                packets.push((time + 1e-3 * place as f64, self.makers.len()));
                self.makers.push(maker);
                self.lost.push(f64::INFINITY);
            }
        }
    }

    /// Sends packets to `layer`, and adds those that it holds to `arrivals`.
    fn send(
        &mut self,
        from: Option<usize>,
        layer: usize,
        packets: Vec<(f64, usize)>,
        arrivals: &mut [Vec<(f64, usize)>],
    ) {
        let Setup { layers, dummies, latency, distance, jitter, loss, .. } = self.setup;
        for (time, packet) in packets {
            let maker = self.makers[packet];
            if layer == layers.len() && maker.is_none() {
                self.rows.push(Row { time, from, to: None, packet });
                continue;
            }
            let mixes = self.mixes(layer % layers.len());
            let to =
                maker.filter(|maker| mixes.contains(maker)).unwrap_or_else(|| self.rng.random_range(mixes));
            self.rows.push(Row { time, from, to: Some(to), packet });
            let far = ((from.map_or(0, |from| from + 1) * 7 + to * 3) % 11) as f64 / 10.0;
            let arrived = time + latency + distance * far + jitter * self.rng.random::<f64>();
            let ends = match dummies.filter(|_| maker.is_some()) {
                None => false,
                Some((_, Until::Next)) => true,
                Some((_, Until::Last)) => layer + 1 == layers.len(),
                Some((_, Until::Loop)) => maker == Some(to),
            };
            if ends || self.rng.random_bool(*loss) {
                self.lost[packet] = arrived;
            } else {
                arrivals[to].push((arrived, packet));
            }
        }
    }

    /// The departures that follow from a mix's arrivals.
    fn mix(&mut self, mut arrivals: Vec<(f64, usize)>) -> Vec<(f64, usize)> {
        arrivals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut held, mut departures, mut due) = (Vec::new(), Vec::new(), 0);
        for (count, &(time, packet)) in (1..).zip(&arrivals) {
            match self.mix {
                Mix::Poisson { mean_delay } => {
                    departures.push((time + self.exponential(mean_delay.0), packet))
                }
                Mix::Uniform { mean_delay } => {
                    departures.push((time + 2.0 * mean_delay.0 * self.rng.random::<f64>(), packet))
                }
                Mix::Timed { period } => {
                    departures.push((((time / period.0 + 1e-9).floor() + 1.0) * period.0, packet))
                }
                Mix::Threshold { threshold } | Mix::Pool { threshold, .. } => {
                    held.push(packet);
                    let leave = if let Mix::Pool { leave, .. } = self.mix { leave } else { 1.0 };
                    // A pool flushes when all that comes at that instant is in.
                    due += u32::from(count % threshold == 0);
                    let waits =
                        leave < 1.0 && arrivals.get(count as usize).is_some_and(|next| next.0 == time);
                    for _ in 0..if waits { 0 } else { std::mem::take(&mut due) } {
                        held.shuffle(&mut self.rng);
                        departures.extend(
                            held.extract_if(.., |_| self.rng.random_bool(leave)).map(|packet| (time, packet)),
                        );
                    }
                }
            }
        }
        if let Mix::Timed { .. } = self.mix {
            departures.shuffle(&mut self.rng);
        }
        departures
    }
}

impl Setup {
    /// The network with these further lines.
    pub(crate) fn network(&self, keys: &str) -> Network {
        let mix = if keys.contains("kind") { String::new() } else { format!("mix = {}", self.mix) };
        toml::from_str(&format!("layers = {:?}\n{mix}\n{}", self.layers, keys.replace('|', "\n"))).unwrap()
    }

    pub(crate) fn capture(&self, seed: u64) -> Capture {
        let (rng, mix) = (ChaCha8Rng::seed_from_u64(seed), self.network("").mix);
        let mut run = Run { setup: self, mix, rng, rows: Vec::new(), makers: Vec::new(), lost: Vec::new() };
        let mut arrivals = vec![Vec::new(); self.layers.iter().sum()];
        let packets = run.stream(self.rate, self.burst, None);
        run.send(None, 0, packets, &mut arrivals);
        // Loops go round once more.
        for (turn, layer) in (0..2).flat_map(|turn| (0..self.layers.len()).map(move |layer| (turn, layer))) {
            for mix in run.mixes(layer) {
                let mut departures = run.mix(std::mem::take(&mut arrivals[mix]));
                if let Some((rate, _)) = self.dummies.filter(|_| turn == 0 && layer + 1 < self.layers.len()) {
                    departures.extend(run.stream(rate, 1, Some(mix)));
                }
                run.send(Some(mix), layer + 1, departures, &mut arrivals);
            }
        }
        self.record(run)
    }

    /// What the capture keeps of a run.
    fn record(&self, Run { mut rows, mut rng, lost, .. }: Run<'_>) -> Capture {
        let mut fates: Vec<_> =
            lost.iter().map(|&time| if time <= self.duration { Fate::Lost } else { Fate::Inside }).collect();
        rows.retain(|row| {
            (0.0..=self.duration).contains(&row.time) && !(self.edges && row.from.and(row.to).is_some())
        });
        rows.extract_if(.., |_| rng.random_bool(self.missed)).for_each(|row| fates[row.packet] = Fate::Lost);
        let copies: Vec<_> = rows
            .iter()
            .filter(|_| rng.random_bool(self.doubled))
            .map(|row| Row { time: row.time + 2e-6, ..*row })
            .collect();
        rows.extend(copies);
        rows.iter_mut()
            .filter(|row| row.from == Some(self.offset.0))
            .for_each(|row| row.time += self.offset.1);
        if self.tick > 0.0 {
            rows.iter_mut().for_each(|row| row.time = (row.time / self.tick).floor() * self.tick);
            rows.shuffle(&mut rng);
        }
        rows.sort_by(|a, b| a.time.total_cmp(&b.time));
        for (place, row) in rows.iter().enumerate().rev().filter(|(_, row)| row.to.is_none()) {
            if fates[row.packet] != Fate::Lost {
                fates[row.packet] = Fate::Delivered(place as u32 + 1);
            }
        }
        Capture { setup: self.clone(), rows, fates }
    }
}

impl Capture {
    /// The trace, with only these keys of the network stated.
    pub(crate) fn trace(&self, keys: &str) -> Result<Trace> {
        self.trace_under(keys, Conditions::default())
    }

    pub(crate) fn trace_under(&self, keys: &str, conditions: Conditions) -> Result<Trace> {
        let mut builder = Builder::new(&self.setup.network(keys))?;
        builder.conditions(conditions).sees(if self.setup.edges { Sees::Edges } else { Sees::All });
        let names: Vec<_> = (0..self.setup.layers.iter().sum()).map(|mix: usize| format!("M{mix}")).collect();
        let mut last = vec![None; self.fates.len()];
        for (number, row) in (1..).zip(&self.rows) {
            let name = |end: Option<usize>| end.map_or("user", |mix| &names[mix]);
            builder.link(row.time, name(row.from), name(row.to));
            if let Some(previous) = last[row.packet].replace(number).filter(|_| keys.contains("corrupt")) {
                builder.continuing(previous);
            }
        }
        builder.build()
    }

    /// The trace with all that is true of it stated.
    pub(crate) fn stated(&self, keys: &str) -> Result<Trace> {
        let Setup { loss, latency, jitter, dummies, lead, duration, rate, .. } = self.setup;
        let dummies = dummies.map(|(rate, until)| {
            format!("dummies = {{ rate = {rate}, until = '{until:?}' }}").to_lowercase()
        });
        let jitter = if jitter > 0.0 { format!("jitter = {jitter}") } else { String::new() };
        let keys =
            format!("loss = {loss}|latency = {latency}|{jitter}|{}|{keys}", dummies.unwrap_or_default());
        self.trace_under(
            &keys,
            Conditions { running: Some(lead > 0.0), window: Some(0.0..duration), rate: Some(rate) },
        )
    }
}
