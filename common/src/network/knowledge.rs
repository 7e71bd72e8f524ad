//! What the experiment and its CSV files say of senders by name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::{Mixnet, Routes};
use crate::experiment::{Knowledge, Sender, WEIGHT_CURE, is_weight, unknown_mix};
use crate::input::{Columns, Field, Files, Log, Reader};
use crate::{Error, Result};

/// The usual header of a file, and its columns.
type Table = (&'static str, [Field; 3]);

const SENDER: Field = Field::name("sender", &["sender", "from", "user", "client", "source"]);
const MIXES: Table = (
    "sender,mix,weight",
    [
        SENDER,
        Field::name("mix", &["mix", "node", "relay"]),
        Field::number("weight", &["weight", "preference", "probability", "bandwidth"]).optional(),
    ],
);
const PROFILES: Table = (
    "sender,receiver,probability",
    [
        SENDER,
        Field::name("receiver", &["receiver", "recipient", "to", "contact", "target"]),
        Field::number("probability", &["probability", "weight", "share", "count", "messages", "prob", "p"])
            .optional(),
    ],
);

type Weights = BTreeMap<String, f64>;

/// The mixes and the contacts of the senders who are described.
#[derive(Default)]
pub(crate) struct Descriptions {
    pub routes: BTreeMap<String, Routes>,
    /// Weights, of which some are positive.
    pub profiles: BTreeMap<String, Weights>,
    /// Factors of the rates of real messages.
    pub activity: BTreeMap<String, f64>,
    /// All senders under `[senders]`, even those of whom nothing is said.
    listed: Vec<String>,
}

impl Descriptions {
    pub(crate) fn read(
        senders: &BTreeMap<String, Sender>,
        knowledge: &Knowledge,
        files: &Files,
        mixnet: &Mixnet,
    ) -> Result<Self> {
        let positions: FxHashMap<&str, u32> = mixnet.names.iter().map(String::as_str).zip(0..).collect();
        let position = |mix: &str| positions.get(mix).copied().ok_or_else(|| unknown_mix(mix, &mixnet.names));
        let routes = |sender: &str, weights: &Weights| {
            let mixes = weights.iter().map(|(mix, &weight)| Ok((position(mix)?, weight)));
            let mut mixes = mixes.collect::<Result<Vec<_>, String>>()?;
            mixes.sort_by_key(|mix| mix.0);
            mixnet.routes(mixes).map_err(|problem| format!("{sender} {problem}"))
        };

        let mut known = Self { listed: senders.keys().cloned().collect(), ..Self::default() };
        if let Some(file) = &knowledge.mixes {
            for (sender, (line, weights)) in read_weights(files, file, &MIXES, |mix| position(mix).map(drop))?
            {
                let routes =
                    routes(&sender, &weights).map_err(|problem| Error::file(file, Some(line), problem))?;
                known.routes.insert(sender, routes);
            }
        }
        if let Some(file) = &knowledge.profiles {
            let profiles = read_weights(files, file, &PROFILES, |_| Ok(()))?;
            known.profiles = profiles.into_iter().map(|(sender, (_, weights))| (sender, weights)).collect();
        }
        for (name, sender) in senders {
            known.activity.extend(sender.activity.map(|factor| (name.clone(), factor)));
            let fault = |table, problem| Error::setting(format!("senders.{name}.{table}"), problem);
            let twice =
                |table| fault(table, "a file under [knowledge] gives this too; keep one of the two".into());
            if let Some(weights) = &sender.mixes {
                let routes = routes(name, weights).map_err(|problem| fault("mixes", problem))?;
                known.routes.insert(name.clone(), routes).map_or(Ok(()), |_| Err(twice("mixes")))?;
            }
            if let Some(weights) = &sender.profile {
                known
                    .profiles
                    .insert(name.clone(), weights.clone())
                    .map_or(Ok(()), |_| Err(twice("profile")))?;
            }
        }
        Ok(known)
    }

    /// Gives each sender of `log` who has no profile the frequencies of her messages.
    pub(crate) fn add_frequencies(&mut self, log: &Log) {
        let mut counts = vec![BTreeMap::new(); log.senders.len()];
        for message in &log.messages {
            *counts[message.sender as usize].entry(message.receiver).or_insert(0.0) += 1.0;
        }
        for (sender, counts) in log.senders.iter().zip(counts) {
            let named =
                counts.into_iter().map(|(receiver, count)| (log.receivers[receiver as usize].clone(), count));
            self.profiles.entry(sender.clone()).or_insert_with(|| named.collect());
        }
    }

    /// The names of the senders described, sorted.
    pub(crate) fn senders(&self) -> Vec<&str> {
        sorted(self.listed.iter().chain(self.routes.keys()).chain(self.profiles.keys()))
    }

    /// The names in their profiles, sorted.
    pub(crate) fn receivers(&self) -> Vec<&str> {
        sorted(self.profiles.values().flat_map(BTreeMap::keys))
    }
}

fn sorted<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    names.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
}

/// For each sender, her first line and the weight of each name in the second column.
fn read_weights(
    files: &Files,
    file: &Path,
    (header, fields): &Table,
    check: impl Fn(&str) -> Result<(), String>,
) -> Result<BTreeMap<String, (u64, Weights)>> {
    let mut reader = Reader::open_in(files, file, fields, &Columns::default())?;
    let weighted = reader.has(2);
    // Weights under an unknown header must not pass for equal ones.
    if !weighted && reader.header().iter().filter(|cell| !cell.is_empty()).count() != 2 {
        let problem = format!("the header must be {header}, or just the first two if all weights are equal");
        return Err(Error::file(file, None, problem));
    }
    let mut table: BTreeMap<String, (u64, Weights)> = BTreeMap::new();
    while let Some(row) = reader.next_row()? {
        let (sender, name) = (row.text(0)?, row.text(1)?);
        check(name).map_err(|problem| row.error(problem))?;
        let weight = if weighted { row.number(2)? } else { 1.0 };
        if !is_weight(weight) {
            return Err(row.error(format!("{weight} is no weight; {WEIGHT_CURE}")));
        }
        row.keep(name);
        let (_, weights) = table.entry(sender.to_owned()).or_insert_with(|| (row.line(), Weights::new()));
        if weights.insert(name.to_owned(), weight).is_some() {
            return Err(row.error(format!(
                "{sender} and {name} are in an earlier row too. Keep one row for each pair"
            )));
        }
    }
    if table.is_empty() {
        return Err(Error::file(file, None, "the table has no rows"));
    }
    match table.iter().find(|(_, (_, weights))| weights.values().all(|&weight| weight == 0.0)) {
        Some((sender, (line, _))) => Err(Error::file(
            file,
            Some(*line),
            format!("all weights of {sender} are 0. Give one that is positive"),
        )),
        None => Ok(table),
    }
}
