//! `infer` and `disclose`: the common experiments, built from options in place of a file.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use mixtrace_common::Hint;
use mixtrace_common::experiment::{Seconds, Study};
use toml::Value;

use crate::failure::Failure;
use crate::run::{Launch, Settings};

/// Errors name keys of an experiment file. These are the options that stand for them.
const OPTIONS: [(Hint, &str); 3] = [
    (Hint::Columns, "On the command line, give what is between the braces as --columns '...'."),
    (Hint::TimeFormat, "On the command line, give the format as --time-format."),
    (Hint::TopSenders, "On the command line, that is --top-senders."),
];

/// The options of `infer`.
#[derive(Args)]
#[command(group = ArgGroup::new("topology").required(true).args(["mixes", "layers"]))]
pub(crate) struct InferArgs {
    /// A table with the header time,from,to and a row for each link seen
    trace: PathBuf,
    #[command(flatten)]
    network: NetworkOptions,
    /// The largest standard error of a link's probability [default: 0.005]
    #[arg(long, value_name = "ERROR")]
    precision: Option<f64>,
    #[command(flatten)]
    shared: Shared,
}

/// The options of `disclose`.
#[derive(Args)]
#[command(group = ArgGroup::new("topology").args(["mixes", "layers"]))]
pub(crate) struct DiscloseArgs {
    /// A table with a row for each message: its sender, receiver and time
    log: PathBuf,
    #[command(flatten)]
    network: NetworkOptions,
    /// Keeps only this many of the most active senders
    #[arg(long, value_name = "N")]
    top_senders: Option<u32>,
    /// The attacks, with commas between [default: lsda,constrained,em,sda,background]
    #[arg(long, value_name = "NAMES")]
    attacks: Option<String>,
    /// The table holds sends and receipts with no links between them, as an adversary sees them
    #[arg(long)]
    observed: bool,
    /// The table is a trace, with the header time,from,to and a row for each link seen
    #[arg(long, conflicts_with = "observed")]
    trace: bool,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
#[command(group = ArgGroup::new("mix").required(true).args(["threshold", "period", "mean_delay"]))]
struct NetworkOptions {
    /// The mixes of a free-route network: how many (M0, M1, ...), or their names with commas between
    #[arg(long, value_name = "N|NAMES")]
    mixes: Option<String>,
    /// The layers of a layered network: their sizes, as in 3,3,3, or their names, as in a,b/c,d
    #[arg(long, value_name = "SIZES|NAMES")]
    layers: Option<String>,
    /// Threshold mixes, which flush when they hold this many messages
    #[arg(long, value_name = "T")]
    threshold: Option<u32>,
    /// Timed mixes, which flush this often, as in 12h
    #[arg(long, value_name = "TIME")]
    period: Option<Seconds>,
    /// With --threshold: pool mixes, which let each message go with this probability
    #[arg(long, value_name = "PROBABILITY", requires = "threshold", conflicts_with = "period")]
    leave: Option<f64>,
    /// Poisson mixes, which delay each message by this on average, as in 100ms
    #[arg(long, value_name = "TIME")]
    mean_delay: Option<Seconds>,
    /// The number of mixes on a free route, as in 3 or 1-3 [default: 1-3]
    #[arg(long, value_name = "N|MIN-MAX", value_parser = lengths, conflicts_with = "layers")]
    length: Option<(u32, u32)>,
    /// The corrupt mixes, whose matchings the adversary knows, with commas between
    #[arg(long, value_name = "NAMES")]
    corrupt: Option<String>,
}

#[derive(Args)]
struct Shared {
    /// Which column is which, by number or header, as in sender=1,receiver=5,time=2
    #[arg(long, value_name = "KEY=COLUMN,...")]
    columns: Option<String>,
    /// How times are written, where the file leaves it in doubt, as in day_first or milliseconds
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The root of all random choices [default: 1]
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    launch: Launch,
}

/// The keys of an experiment, as `--set` takes them.
#[derive(Default)]
struct Keys(Vec<String>);

impl Keys {
    fn set(&mut self, key: &str, value: Option<impl Into<Value>>) {
        self.0.extend(value.map(|value| format!("{key}={}", value.into())));
    }
}

impl InferArgs {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let mut keys = self.network.keys();
        keys.set("sampler.precision", self.precision);
        self.shared.run("infer", "trace", &self.trace, keys)
    }
}

impl DiscloseArgs {
    pub(crate) fn run(&self) -> Result<ExitCode, Failure> {
        let mut keys = self.network.keys();
        keys.set("traffic.top_senders", self.top_senders);
        keys.set("disclosure.attacks", self.attacks.as_deref().map(names));
        let source = if self.observed {
            "observed"
        } else if self.trace {
            "trace"
        } else {
            "log"
        };
        self.shared.run("disclose", source, &self.log, keys)
    }
}

impl NetworkOptions {
    fn keys(&self) -> Keys {
        let mut keys = Keys::default();
        let kind = self
            .leave
            .map(|_| "pool")
            .or(self.threshold.map(|_| "threshold"))
            .or(self.period.map(|_| "timed"));
        keys.set("network.mix.kind", kind);
        keys.set("network.mix.threshold", self.threshold);
        keys.set("network.mix.period", self.period.map(|Seconds(time)| time));
        keys.set("network.mix.leave", self.leave);
        keys.set("network.mix.kind", self.mean_delay.map(|_| "poisson"));
        keys.set("network.mix.mean_delay", self.mean_delay.map(|Seconds(time)| time));
        keys.set("network.mixes", self.mixes.as_deref().map(count_or_names));
        keys.set("network.layers", self.layers.as_deref().map(layers));
        keys.set("network.corrupt", self.corrupt.as_deref().map(names));
        keys.set("routing.length.min", self.length.map(|(min, _)| min));
        keys.set("routing.length.max", self.length.map(|(_, max)| max));
        keys
    }
}

impl Shared {
    /// Runs an experiment of `kind` on `file`, which is its `traffic.source`.
    fn run(&self, kind: &str, source: &str, file: &Path, mut keys: Keys) -> Result<ExitCode, Failure> {
        let path =
            file.to_str().ok_or_else(|| Failure::bad_input("the file's name is not UTF-8: rename it"))?;
        keys.set(&format!("traffic.{source}"), Some(path));
        keys.0.extend(self.seed.map(|seed| format!("seed={seed}")));
        // The line that an error suggests for an experiment file may be pasted here as it is.
        let columns = self.columns.as_deref().map(|text| text.rsplit('{').next().unwrap_or(text));
        let columns = columns.into_iter().flat_map(|text| text.trim_end_matches([' ', '}']).split(','));
        keys.0.extend(columns.map(|column| format!("traffic.columns.{}", column.trim())));
        keys.set("traffic.columns.time_format", self.time_format.as_ref().map(|name| name.replace('-', "_")));
        keys.0.extend_from_slice(&self.settings.set);
        let study = Study::parse(&format!("kind = \"{kind}\""), Path::new("the command line"), &keys.0)?;
        self.launch.run(&study.into(), file).map_err(|failure| failure.advising(&OPTIONS))
    }
}

fn names(text: &str) -> Value {
    text.split(',').map(str::trim).filter(|name| !name.is_empty()).collect::<Vec<_>>().into()
}

fn count_or_names(text: &str) -> Value {
    text.trim().parse::<u32>().map_or_else(|_| names(text), Value::from)
}

fn layers(text: &str) -> Value {
    match text.split(',').map(|size| size.trim().parse()).collect::<Result<Vec<u32>, _>>() {
        Ok(sizes) => sizes.into(),
        Err(_) => text.split('/').map(names).collect::<Vec<_>>().into(),
    }
}

fn lengths(text: &str) -> Result<(u32, u32), String> {
    let (min, max) = text.split_once('-').unwrap_or((text, text));
    min.trim()
        .parse()
        .ok()
        .zip(max.trim().parse().ok())
        .ok_or("give a number, or a range such as 1-3".to_owned())
}
