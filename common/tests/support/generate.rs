//! Random small experiments that combine all options.

use mixtrace_common::Seed;
use mixtrace_common::experiment::Experiment;
use mixtrace_common::simulate::Observation;
use rand::RngExt;
use rand::seq::{IndexedRandom, index};
use rand_chacha::ChaCha8Rng;

use super::{Exact, Process, enumerate, experiment, matchings, observe};

/// A simulated trace that is small enough to enumerate, and has more than one valid state.
pub(crate) struct Case {
    /// The experiment, to print when a test fails.
    pub text: String,
    pub experiment: Experiment,
    pub observation: Observation,
    pub exact: Exact,
}

/// The case that `seed` gives, with at most 20,000 matchings.
pub(crate) fn small_case(seed: u64) -> Case {
    let attempt = |attempt| {
        let text = random_experiment(seed * 1000 + attempt);
        let experiment = experiment(&text);
        let observation = observe(&experiment).unwrap_or_else(|error| panic!("{error}\n{text}"));
        if !(8.0..=20_000.0).contains(&matchings(&observation.trace)) {
            return None;
        }
        let exact = enumerate(&observation.trace, &observation.model);
        let exact = exact.unwrap_or_else(|| panic!("the simulated trace is impossible\n{text}"));
        (exact.states > 1).then_some(Case { text, experiment, observation, exact })
    };
    (0..1000).find_map(attempt).unwrap()
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    /// `line` with this probability, else nothing.
    fn maybe(&mut self, probability: f64, line: &str) -> String {
        if self.chance(probability) { format!("{line}\n") } else { String::new() }
    }

    /// An inline table with a weight for at least `least` of the numbered names of each group.
    fn weights(&mut self, prefix: &str, groups: &[usize], least: usize) -> String {
        let most = self.pick(&[1, 6]);
        let (mut entries, mut first) = (Vec::new(), 0);
        for &size in groups {
            let count = self.0.random_range(least.min(size)..=size);
            for offset in index::sample(&mut self.0, size, count) {
                entries.push(format!("{prefix}{} = {}", first + offset, self.0.random_range(1..=most)));
            }
            first += size;
        }
        format!("{{ {} }}", entries.join(", "))
    }
}

/// A valid experiment with about a dozen messages or fewer.
pub(crate) fn random_experiment(seed: u64) -> String {
    let mut dice = Dice(Seed::new(seed).child("random experiment", 0).rng());
    let layered = dice.chance(0.3);
    let groups: &[usize] = if layered {
        dice.pick(&[&[1, 1][..], &[2, 2], &[1, 2], &[2, 1, 2]])
    } else {
        dice.pick(&[&[3][..], &[3], &[4], &[5]])
    };
    let mut text = format!("kind = \"infer\"\nseed = {seed}\n\n[network]\n");
    text += &if layered { format!("layers = {groups:?}\n") } else { format!("mixes = {}\n", groups[0]) };
    let mix = dice.pick(&[
        "kind = \"threshold\", threshold = 2",
        "kind = \"threshold\", threshold = 3",
        "kind = \"timed\", period = 2.5",
        "kind = \"poisson\", mean_delay = 1.5",
        "kind = \"pool\", threshold = 2, leave = 0.6",
    ]);
    text += &format!("mix = {{ {mix} }}\n");
    let weights = format!("weights = {}", dice.weights("M", groups, 1));
    text += &dice.maybe(0.25, &weights);
    let corrupt = dice.pick(&["corrupt = [\"M1\"]", "corrupt = 0.3"]);
    text += &dice.maybe(0.25, corrupt);
    text += &dice.maybe(0.25, "latency = 0.4");

    let mut shortest = 1;
    if !layered {
        let length;
        (shortest, length) = dice.pick(&[
            (1, "min = 1, max = 3"),
            (1, "min = 1, max = 2"),
            (2, "min = 2, max = 4"),
            (2, "min = 2, max = 2"),
            (3, "min = 3, max = 3"),
            (1, "weights = { 1 = 1, 3 = 4 }"),
        ]);
        text += &format!("\n[routing]\nlength = {{ {length} }}\n");
        let (probability, per) = (dice.pick(&[0.1, 0.4]), dice.pick(&["message", "sender"]));
        let length = dice.pick(&["min = 1, max = 5", "min = 2, max = 3"]);
        let rule = format!(
            "noncompliant = {{ probability = {probability}, length = {{ {length} }}, per = \"{per}\" }}"
        );
        text += &dice.maybe(0.4, &rule);
    }

    text += "\n[traffic]\n";
    let count = dice.0.random_range(6..=11);
    text += &if dice.chance(0.4) {
        format!("duration = {}\nrate = 0.9\nwarm_up = 0\n", count + 2)
    } else {
        format!("messages = {count}\n")
    };
    text += &dice.maybe(0.2, &format!("known_mixes = {}", if layered { 1 } else { shortest.max(2) }));
    if dice.chance(0.7) {
        text += "senders = 4\n";
        let (receivers, cover) =
            dice.pick(&[("R", "drop = 0.3"), ("S", "loop = 0.3"), ("S", "loop = 0.2, drop = 0.2")]);
        text += &dice.maybe(if receivers == "R" { 1.0 } else { 0.0 }, "receivers = 4");
        text += &dice.maybe(0.3, &format!("cover = {{ {cover} }}"));
        text += &dice.maybe(0.25, "contacts = 2");
        let (bridging, profiles) = (dice.pick(&[0.0, 0.7]), dice.pick(&[0.0, 0.7]));
        for sender in 0..3 {
            let mixes = format!("mixes = {}", dice.weights("M", groups, shortest));
            let profile = format!("profile = {}", dice.weights(receivers, &[4], 2));
            text += &format!(
                "\n[senders.S{sender}]\n{}{}",
                dice.maybe(bridging, &mixes),
                dice.maybe(profiles, &profile)
            );
        }
    }
    let ignored = dice.pick(&["routing", "mix_knowledge", "profiles"]);
    text + &dice.maybe(0.15, &format!("\n[adversary]\nignores = [\"{ignored}\"]"))
}

/// An experiment that gives a short open trace, and the same in numbers.
pub(crate) fn random_process(seed: u64) -> (String, Process) {
    let mut dice = Dice(Seed::new(seed).child("random process", 0).rng());
    let layers: &[u32] = dice.pick(&[&[3][..], &[2, 2], &[1, 2], &[2, 1, 2], &[1, 2, 1]]);
    let (is_free, running) = (layers.len() == 1, dice.chance(0.5));
    let edges = !is_free && dice.chance(0.25);
    let process = Process {
        layers: layers.to_vec(),
        mean_delay: 0.8,
        uniform: !edges && dice.chance(0.35),
        // On free routes, the rate of packets from before the trace is not thinned hop by hop.
        loss: if is_free && running { 0.0 } else { dice.pick(&[0.0, 0.2]) },
        dummies: Some((0.25, dice.pick(&["next", "last", "loop"])))
            .filter(|_| !is_free && !edges && dice.chance(0.6)),
        earlier_rate: if running { 1.0 } else { 0.0 },
        end: if edges { 6.0 } else { 3.5 },
        edges,
    };
    let Process { mean_delay, loss, end, .. } = process;
    let mut text = format!(
        "kind = 'infer'\nseed = {seed}\nadversary.sees = '{}'\n[network]\n",
        if edges { "edges" } else { "all" }
    );
    text += &if is_free { "mixes = 3\n".to_owned() } else { format!("layers = {layers:?}\n") };
    let kind = if process.uniform { "uniform" } else { "poisson" };
    text += &format!("mix = {{ kind = '{kind}', mean_delay = {mean_delay} }}\nloss = {loss:?}\n");
    text.extend(
        process.dummies.map(|(rate, until)| format!("dummies = {{ rate = {rate}, until = '{until}' }}\n")),
    );
    text += &dice.maybe(if edges { 0.0 } else { 0.2 }, "corrupt = ['M1']");
    text += &dice.maybe(if running { 0.0 } else { 0.3 }, "latency = 0.2");
    text += &format!(
        "[traffic]\nduration = {end}\nrate = 1\nrunning = {running}\nwindow = {{ start = 0, end = {end} }}\n"
    );
    text += "senders = 3\nreceivers = 3\n";
    let groups: Vec<_> = layers.iter().map(|&size| size as usize).collect();
    let (bridging, profiles) =
        (if running { 0.0 } else { dice.pick(&[0.0, 0.8]) }, dice.pick(&[0.0, 0.8, 0.8]));
    for sender in 0..3 {
        let mixes = format!("mixes = {}", dice.weights("M", &groups, 2));
        let profile = format!("profile = {}", dice.weights("R", &[3], 2));
        text += &format!(
            "[senders.S{sender}]\n{}{}",
            dice.maybe(bridging, &mixes),
            dice.maybe(profiles, &profile)
        );
    }
    (text, process)
}
