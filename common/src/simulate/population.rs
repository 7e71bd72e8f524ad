//! Who may send and receive, and what is known of each by name.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::knowledge::{Dossiers, check_case};
use crate::experiment::{Cover, Traffic};
use crate::network::Routes;
use crate::{Error, Result};

/// A list of users. Those with numbered names, such as S0, come first and take no room.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Roll {
    prefix: char,
    numbered: u32,
    named: Vec<String>,
    /// Receivers who are only counted, because a trace shows nothing sent to them.
    unnamed: u32,
}

impl Roll {
    pub(super) fn len(&self) -> u32 {
        self.numbered + self.named.len() as u32 + self.unnamed
    }

    pub(super) fn name(&self, user: u32) -> String {
        match user.checked_sub(self.numbered) {
            Some(index) => self.named[index as usize].clone(),
            None => format!("{}{user}", self.prefix),
        }
    }

    /// The position of `name` among the numbered users.
    fn number(&self, name: &str) -> Option<u32> {
        let digits = name.strip_prefix(self.prefix)?;
        digits.parse().ok().filter(|&user: &u32| user < self.numbered && user.to_string() == digits)
    }
}

/// A roll that is being drawn up.
#[derive(Clone)]
struct Register {
    roll: Roll,
    positions: FxHashMap<String, u32>,
}

impl Register {
    fn numbered(prefix: char, numbered: u32) -> Self {
        Self {
            roll: Roll { prefix, numbered, named: Vec::new(), unnamed: 0 },
            positions: FxHashMap::default(),
        }
    }

    /// `names`, which differ. An index of a million names is costly, so it is left out unless they
    /// will be `searched`.
    fn listed(names: &[String], searched: bool) -> Self {
        let mut register = Self::numbered('S', 0);
        register.roll.named = names.to_vec();
        if searched {
            register.positions = names.iter().cloned().zip(0..).collect();
        }
        register
    }

    /// `names`, which differ, and as many numbered users as make `size` in all.
    fn filled(prefix: char, size: u32, names: &[&str], key: &str) -> Result<Self> {
        if names.len() > size as usize {
            return Err(Error::setting(
                key,
                format!("{} are named, so give at least that many", names.len()),
            ));
        }
        let mut register = Self::numbered(prefix, size);
        loop {
            let others = names.iter().filter(|name| register.roll.number(name).is_none()).count() as u32;
            if register.roll.numbered + others == size {
                break;
            }
            register.roll.numbered = size - others;
        }
        names.iter().for_each(|name| _ = register.enter(name));
        Ok(register)
    }

    fn find(&self, name: &str) -> Option<u32> {
        self.roll.number(name).or_else(|| self.positions.get(name).copied())
    }

    fn enter(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| {
            let user = self.roll.len();
            self.positions.insert(name.to_owned(), user);
            self.roll.named.push(name.to_owned());
            user
        })
    }
}

/// The users of an experiment. With loop cover, each sender has the same position among the receivers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Population {
    /// `None` if each message has a sender of its own.
    pub senders: Option<Roll>,
    /// `None` if each message has a receiver of its own.
    pub receivers: Option<Roll>,
    /// The routes of the senders whose mixes are listed.
    pub routes: BTreeMap<u32, Routes>,
    /// The receivers of the senders who have a profile, ascending, with probabilities.
    pub profiles: BTreeMap<u32, Vec<(u32, f64)>>,
    /// How many mixes each other sender draws, unless she knows all.
    pub known_mixes: Option<u32>,
    /// How many contacts each other sender draws, unless she writes to all.
    pub contacts: Option<u32>,
    cover: Cover,
    /// Each sender's real messages over the mean, unless all send at one rate.
    pub activity: Vec<f64>,
    /// Senders who are described, but are not in the trace or log.
    pub strangers: Vec<String>,
}

impl Population {
    /// The users of synthetic traffic.
    pub(super) fn synthetic(traffic: &Traffic, dossiers: Dossiers) -> Result<Self> {
        let (described, contacts) = (dossiers.senders(), dossiers.receivers());
        let size = traffic.senders.or((!described.is_empty()).then_some(described.len() as u32));
        let senders =
            size.map(|size| Register::filled('S', size, &described, "traffic.senders")).transpose()?;
        let loops = traffic.cover.is_some_and(|cover| cover.loops > 0.0);
        if loops && (senders.is_none() || traffic.receivers.is_some()) {
            let cure = "loops return to clients who both send and receive; give senders, and no receivers";
            return Err(Error::setting("traffic.cover.loop", cure));
        }
        let mut receivers = match traffic.receivers {
            Some(size) => Some(Register::filled('R', size, &contacts, "traffic.receivers")?),
            None => senders.clone(),
        };
        if let Some(receivers) = &mut receivers {
            contacts.iter().for_each(|name| _ = receivers.enter(name));
        }
        match (traffic.contacts, receivers.as_ref().map(|register| register.roll.len())) {
            (Some(_), None) => {
                Err(Error::setting("traffic.contacts", "give senders or receivers to draw them from"))
            }
            (Some(contacts), Some(all)) if contacts > all => Err(Error::setting(
                "traffic.contacts",
                format!("there are {all} receivers; give at most that many"),
            )),
            _ => Ok(Self::new(traffic, senders, receivers, dossiers)),
        }
    }

    /// The users of a trace or a log, and the position of each of its `receivers`. Senders keep theirs.
    pub(super) fn recorded(
        traffic: &Traffic,
        senders: &[String],
        receivers: &[String],
        dossiers: Dossiers,
    ) -> Result<(Self, Vec<u32>)> {
        check_case(&dossiers.senders(), senders)?;
        check_case(&dossiers.receivers(), receivers)?;
        let loops = traffic.cover.is_some_and(|cover| cover.loops > 0.0);
        let searched = loops || !dossiers.senders().is_empty();
        let from = Register::listed(senders, searched);
        let mut to = if loops { from.clone() } else { Register::listed(receivers, searched) };
        let positions = if loops {
            receivers.iter().map(|name| to.enter(name)).collect()
        } else {
            (0..receivers.len() as u32).collect()
        };
        dossiers.receivers().iter().for_each(|name| _ = to.enter(name));
        let mut population = Self::new(traffic, Some(from), Some(to), dossiers);
        if let (Some(size), Some(roll)) = (traffic.receivers, &mut population.receivers) {
            if size < roll.len() {
                let cure =
                    format!("the trace and the profiles name {}, so give at least that many", roll.len());
                return Err(Error::setting("traffic.receivers", cure));
            }
            roll.unnamed = size - roll.len();
        }
        Ok((population, positions))
    }

    fn new(
        traffic: &Traffic,
        senders: Option<Register>,
        receivers: Option<Register>,
        dossiers: Dossiers,
    ) -> Self {
        let find = |register: &Option<Register>, name: &str| register.as_ref()?.find(name);
        let strangers = dossiers.senders().into_iter().filter(|name| find(&senders, name).is_none());
        let strangers = strangers.map(str::to_owned).collect();
        let profile = |weights: BTreeMap<String, f64>| {
            let total: f64 = weights.values().sum();
            let entry = |(name, weight): (&String, &f64)| Some((find(&receivers, name)?, weight / total));
            let mut profile: Vec<_> =
                weights.iter().filter_map(entry).filter(|entry| entry.1 > 0.0).collect();
            profile.sort_by_key(|entry| entry.0);
            profile
        };
        let profiles = dossiers.profiles.into_iter();
        let routes = dossiers.routes.into_iter();
        Self {
            profiles: profiles
                .filter_map(|(name, weights)| Some((find(&senders, &name)?, profile(weights))))
                .collect(),
            routes: routes.filter_map(|(name, routes)| Some((find(&senders, &name)?, routes))).collect(),
            senders: senders.map(|register| register.roll),
            receivers: receivers.map(|register| register.roll),
            known_mixes: traffic.known_mixes,
            contacts: traffic.contacts,
            cover: traffic.cover.unwrap_or_default(),
            activity: Vec::new(),
            strangers,
        }
    }

    /// Cover messages for each real one, over all senders.
    pub(super) fn overhead(&self) -> f64 {
        self.cover.loops + self.cover.drops
    }

    /// The share of cover messages that are loops.
    pub(super) fn loop_share(&self) -> f64 {
        self.cover.loops / self.overhead()
    }

    /// The shares of a sender's messages that are real, loops and drops. All send cover at one rate.
    pub(super) fn shares(&self, sender: u32) -> [f64; 3] {
        let real = self.activity.get(sender as usize).copied().unwrap_or(1.0);
        [real, self.cover.loops, self.cover.drops].map(|rate| rate / (real + self.overhead()))
    }

    /// Refuses a user who has the name of a mix, since a trace could not tell the two apart.
    pub(super) fn check_names(&self, mixes: &[String]) -> Result<()> {
        let mixes: rustc_hash::FxHashSet<&str> = mixes.iter().map(String::as_str).collect();
        for (roll, prefix) in [(&self.senders, 'S'), (&self.receivers, 'R')] {
            let endless = Register::numbered(prefix, u32::MAX).roll;
            let roll = roll.as_ref().unwrap_or(&endless);
            let named = roll.named.iter().map(String::as_str).filter(|name| mixes.contains(name));
            if let Some(name) =
                named.chain(mixes.iter().copied().filter(|mix| roll.number(mix).is_some())).min()
            {
                return Err(Error::setting(
                    "network",
                    format!("{name} names both a user and a mix; rename the mix"),
                ));
            }
        }
        Ok(())
    }
}
