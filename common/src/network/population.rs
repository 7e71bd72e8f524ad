//! Who may send and receive, and what is known of each.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::rates::Rates;
use super::spelling::check_case;
use super::users::UserIndex;
use super::{Absent, Descriptions, LearnedProfiles, Routes, Users};
use crate::experiment::Traffic;
use crate::{Error, Result};

/// The users of an experiment. With loop cover, each sender has the same position among the receivers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Population {
    /// `None` if each message has a sender of its own.
    pub senders: Option<Users>,
    /// `None` if each message has a receiver of its own.
    pub receivers: Option<Users>,
    /// The routes of the senders whose mixes are listed.
    pub routes: BTreeMap<u32, Routes>,
    /// The receivers of the senders who have a profile, ascending, with probabilities.
    pub profiles: BTreeMap<u32, Vec<(u32, f64)>>,
    /// The profiles of those who are described, but send nothing in the trace or log.
    pub silent_profiles: Vec<Vec<(u32, f64)>>,
    /// What a log teaches of the other senders' profiles.
    pub learned: Option<LearnedProfiles>,
    /// How many mixes each other sender draws, unless she knows all.
    pub known_mixes: Option<u32>,
    /// How many contacts each other sender draws, unless she writes to all.
    pub contacts: Option<u32>,
    /// The k-th of those weighs 1/k to this power.
    pub contact_skew: f64,
    pub rates: Rates,
    /// Users who are described, but are not in the trace or log.
    pub absent: Absent,
}

impl Population {
    /// The users of synthetic traffic.
    pub(crate) fn synthetic(traffic: &Traffic, known: Descriptions) -> Result<Self> {
        let (described, contacts) = (known.senders(), known.receivers());
        let size = traffic.senders.or((!described.is_empty()).then_some(described.len() as u32));
        let senders =
            size.map(|size| UserIndex::filled('S', size, &described, "traffic.senders")).transpose()?;
        let mut receivers = match traffic.receivers {
            Some(size) => Some(UserIndex::filled('R', size, &contacts, "traffic.receivers")?),
            None => senders.clone(),
        };
        if let Some(receivers) = &mut receivers {
            contacts.iter().for_each(|name| _ = receivers.enter(name));
        }
        check_synthetic(traffic, size, receivers.as_ref().map(|index| index.users.len()))?;
        Ok(Self::new(traffic, senders, receivers, known))
    }

    /// The users of a trace or a log, and the position of each of its `receivers`. Senders keep theirs.
    pub(crate) fn recorded(
        traffic: &Traffic,
        senders: &[String],
        receivers: &[String],
        known: Descriptions,
    ) -> Result<(Self, Vec<u32>)> {
        let (described, contacts) = (known.senders(), known.receivers());
        check_case(&described, senders)?;
        check_case(&contacts, receivers)?;
        let absent = Absent::find([&described, &contacts], [senders, receivers]);
        let loops = traffic.has_loops();
        let searched = loops || !described.is_empty();
        let from = UserIndex::listed(senders, searched);
        let mut to = if loops { from.clone() } else { UserIndex::listed(receivers, searched) };
        let positions = if loops {
            receivers.iter().map(|name| to.enter(name)).collect()
        } else {
            (0..receivers.len() as u32).collect()
        };
        contacts.iter().for_each(|name| _ = to.enter(name));
        if let Some(size) = traffic.receivers {
            let named = to.users.len();
            let cure = || format!("the trace and the profiles name {named}, so give at least that many");
            to.users.unnamed =
                size.checked_sub(named).ok_or_else(|| Error::setting("traffic.receivers", cure()))?;
        }
        Ok((Self { absent, ..Self::new(traffic, Some(from), Some(to), known) }, positions))
    }

    fn new(
        traffic: &Traffic,
        senders: Option<UserIndex>,
        receivers: Option<UserIndex>,
        known: Descriptions,
    ) -> Self {
        let find = |index: &Option<UserIndex>, name: &str| index.as_ref()?.find(name);
        let profile = |weights: BTreeMap<String, f64>| {
            let total: f64 = weights.values().sum();
            let entry = |(name, weight): (&String, &f64)| Some((find(&receivers, name)?, weight / total));
            let mut profile: Vec<_> =
                weights.iter().filter_map(entry).filter(|entry| entry.1 > 0.0).collect();
            profile.sort_by_key(|entry| entry.0);
            profile
        };
        let (profiles, silent): (Vec<_>, Vec<_>) =
            known.profiles.into_iter().partition(|(name, _)| find(&senders, name).is_some());
        let (profiles, routes) = (profiles.into_iter(), known.routes.into_iter());
        let activity =
            known.activity.iter().filter_map(|(name, &factor)| Some((find(&senders, name)?, factor)));
        let count = senders.as_ref().map_or(1, |index| index.users.len());
        Self {
            profiles: profiles
                .filter_map(|(name, weights)| Some((find(&senders, &name)?, profile(weights))))
                .collect(),
            routes: routes.filter_map(|(name, routes)| Some((find(&senders, &name)?, routes))).collect(),
            silent_profiles: silent.into_iter().map(|(_, weights)| profile(weights)).collect(),
            rates: Rates::new(traffic, count, &activity.collect::<Vec<_>>()),
            senders: senders.map(|index| index.users),
            receivers: receivers.map(|index| index.users),
            learned: None,
            known_mixes: traffic.known_mixes,
            contacts: traffic.contacts,
            contact_skew: traffic.contact_skew.unwrap_or(0.0),
            absent: Absent::default(),
        }
    }

    /// Whether two senders can differ in whom their packets go to.
    pub(crate) fn profiles_differ(&self) -> bool {
        self.contacts.is_some()
            || !self.profiles.is_empty()
            || self.learned.is_some()
            || self.rates.shares(0)[1] > 0.0
    }

    /// Refuses a user who has the name of a mix, since a trace could not tell the two apart.
    pub(crate) fn check_names(&self, mixes: &[String]) -> Result<()> {
        let mixes: FxHashSet<&str> = mixes.iter().map(String::as_str).collect();
        for (users, prefix) in [(&self.senders, 'S'), (&self.receivers, 'R')] {
            let endless = UserIndex::numbered(prefix, u32::MAX).users;
            if let Some(name) = users.as_ref().unwrap_or(&endless).first_among(&mixes) {
                return Err(Error::setting(
                    "network",
                    format!("{name} names both a user and a mix; rename the mix"),
                ));
            }
        }
        Ok(())
    }
}

/// Refuses the keys of synthetic traffic that need other numbers of `senders` and `receivers`.
fn check_synthetic(traffic: &Traffic, senders: Option<u32>, receivers: Option<u32>) -> Result<()> {
    let loop_key = if traffic.clients.is_some() { "clients" } else { "cover.loop" };
    let too_many = format!("there are {} receivers; give at most that many", receivers.unwrap_or(0));
    let rules = [
        ("clients", traffic.clients.is_some() && senders.is_none(), "give senders, the number of clients"),
        ("skew", traffic.skew.is_some() && senders.is_none(), "give senders to be unequal"),
        (
            loop_key,
            traffic.has_loops() && (senders.is_none() || traffic.receivers.is_some()),
            "loops return to clients who both send and receive; give senders, and no receivers",
        ),
        (
            "contacts",
            traffic.contacts.is_some() && receivers.is_none(),
            "give senders or receivers to draw them from",
        ),
        ("contacts", traffic.contacts > receivers, &too_many),
        (
            "contact_skew",
            traffic.contact_skew.is_some() && traffic.contacts.is_none(),
            "give contacts as well",
        ),
    ];
    match rules.into_iter().find(|rule| rule.1) {
        Some((key, _, cure)) => Err(Error::setting(format!("traffic.{key}"), cure)),
        None => Ok(()),
    }
}
