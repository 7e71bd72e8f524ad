//! What an adversary sees: links on the wire, and nothing of how mixes matched them.

mod builder;
mod clock;
mod delay;
mod file;
mod fit;
mod flushes;
mod order;
mod parameters;
mod passages;
mod relations;
mod rounds;
mod weights;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub use self::builder::Builder;
pub(crate) use self::file::{read, write};
pub use self::fit::Estimates;
pub use self::parameters::Conditions;
pub use self::passages::{Passages, Turn};
pub use self::relations::Relations;
pub use self::weights::Weights;

/// A position in [`Trace::links`].
pub type LinkId = u32;

/// Stands where there is no link.
pub(crate) const NO_LINK: LinkId = LinkId::MAX;

/// Why a trace cannot have happened.
pub(crate) struct Fault {
    /// The first link that shows it, or [`NO_LINK`].
    pub link: LinkId,
    /// The cause and the cure.
    pub problem: String,
}

impl Fault {
    /// A fault of no one link.
    fn whole(problem: String) -> Self {
        Self { link: NO_LINK, problem }
    }

    fn unsupported(combination: &str) -> Self {
        Self::whole(format!("mixtrace cannot analyse {combination}"))
    }
}

/// One end of a link, as a position in the trace's list of such names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Node {
    /// A sender or a receiver, by which end of the link it is.
    User(u32),
    /// A mix.
    Mix(u32),
}

/// One message on one wire. A link from a user is an *input*, a link to a user an *output*.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// A sender or a mix.
    pub from: Node,
    /// A mix or a receiver.
    pub to: Node,
    /// Its position among the data rows of its file, from 1.
    pub row: u32,
}

/// Messages that one mix could have confused with each other: one round of a batch mix, a stretch
/// in which a pool or Poisson mix was never empty, or a single message in a corrupt mix.
///
/// A hidden state gives each departure its own arrival. Arrivals left over are still inside. For the rounds
/// of an open trace, see [`Weights`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// The mix.
    pub mix: u32,
    /// The links that entered, in order of arrival.
    pub arrivals: Vec<LinkId>,
    /// The links that left, in ascending order.
    pub departures: Vec<LinkId>,
    /// For each departure, how many of the arrivals came before it. This never falls. In a closed
    /// trace it exceeds the departure's own position.
    pub arrived: Vec<u32>,
}

/// An observation of a whole network.
///
/// Each link into a mix is an arrival of exactly one round, and each link out of one a departure of
/// exactly one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The names of the mixes.
    pub mixes: Vec<String>,
    /// The names of the senders.
    pub senders: Vec<String>,
    /// The names of the receivers.
    pub receivers: Vec<String>,
    /// All links in the order they were sent, so a departure comes after every arrival that it
    /// could continue.
    pub links: Vec<Link>,
    /// When each link was sent, in seconds. These never fall.
    pub sent: Vec<f64>,
    /// When each link arrived. Empty if all arrived as they were sent; see [`arrival`](Self::arrival).
    pub arrived: Vec<f64>,
    /// False if `sent` only gives an order.
    pub has_times: bool,
    /// By link out of a corrupt mix, the link that it continues. Empty if no mix is corrupt.
    pub(crate) exposed: Vec<LinkId>,
    /// How many matchings of honest mixes the file gave. They are not kept.
    pub(crate) unused_matchings: u64,
    /// The name of each link from an `id` column. Empty if links are named by their rows.
    pub ids: Vec<String>,
    /// The rounds of all mixes, those of each mix in order of time.
    pub rounds: Vec<Round>,
    /// How matchings differ in weight. A closed trace, whose matchings are all alike, has none.
    pub weights: Option<Weights>,
    /// What was estimated from the trace.
    pub estimates: Estimates,
    /// Which packets belong together.
    pub relations: Relations,
}

impl Trace {
    /// When a link arrived.
    pub fn arrival(&self, link: LinkId) -> f64 {
        *self.arrived.get(link as usize).unwrap_or(&self.sent[link as usize])
    }

    /// Whether one link had arrived when another was sent. Ties go by the order of the links.
    fn precedes(&self, arrival: LinkId, departure: LinkId) -> bool {
        arrival < departure && self.arrival(arrival) <= self.sent[departure as usize]
    }

    fn mix_name(&self, mix: u32) -> &str {
        &self.mixes[mix as usize]
    }

    /// Keeps the matchings of the `corrupt` mixes, out of the link that each link continues.
    pub(crate) fn reveal(&mut self, previous: &[LinkId], corrupt: &[bool]) {
        let shown = |(link, &previous): (&Link, &LinkId)| match link.from.mix() {
            Some(mix) if corrupt[mix as usize] => previous,
            _ => NO_LINK,
        };
        if corrupt.contains(&true) {
            self.exposed = self.links.iter().zip(previous).map(shown).collect();
        }
    }

    /// The link that `link` continues, if it left a corrupt mix that showed it.
    pub fn continues(&self, link: LinkId) -> Option<LinkId> {
        self.exposed.get(link as usize).copied().filter(|&previous| previous != NO_LINK)
    }

    /// The name of a link: its `id` if the trace has that column, else its row.
    pub fn link_name(&self, link: LinkId) -> Cow<'_, str> {
        match self.ids.get(link as usize) {
            Some(id) => id.into(),
            None => self.links[link as usize].row.to_string().into(),
        }
    }

    /// The names of where a link starts and where it ends.
    pub fn ends(&self, link: LinkId) -> (&str, &str) {
        let Link { from, to, .. } = self.links[link as usize];
        let from = match from {
            Node::User(sender) => &self.senders[sender as usize],
            Node::Mix(mix) => &self.mixes[mix as usize],
        };
        let to = match to {
            Node::User(receiver) => &self.receivers[receiver as usize],
            Node::Mix(mix) => &self.mixes[mix as usize],
        };
        (from, to)
    }

    /// A link for a message to the user, such as `row 4 (M0 to bob)`.
    pub fn describe_link(&self, link: LinkId) -> String {
        let (from, to) = self.ends(link);
        let id = self.ids.get(link as usize).map(|id| format!("id {id}, ")).unwrap_or_default();
        format!("row {} ({id}{from} to {to})", self.links[link as usize].row)
    }

    /// A round for a message to the user, such as `round 2 of M0 (rows 5, 6 in; rows 7, 8 out)`.
    pub fn describe_round(&self, index: usize) -> String {
        let round = &self.rounds[index];
        let number = self.rounds[..=index].iter().filter(|other| other.mix == round.mix).count();
        let rows = |links: &[LinkId]| {
            let row = |link: &LinkId| self.links[*link as usize].row.to_string();
            match links {
                [] => "nothing".to_owned(),
                [only] => format!("row {}", row(only)),
                [first, .., last] if links.len() > 6 => {
                    format!("{} rows from {} to {}", links.len(), row(first), row(last))
                }
                few => format!("rows {}", few.iter().map(row).collect::<Vec<_>>().join(", ")),
            }
        };
        let mix = &self.mixes[round.mix as usize];
        format!("round {number} of {mix} ({} in; {} out)", rows(&round.arrivals), rows(&round.departures))
    }

    /// The links from senders, in order, each with its sender.
    pub fn inputs(&self) -> impl Iterator<Item = (LinkId, u32)> {
        (0..).zip(&self.links).filter_map(|(id, link)| Some((id, link.from.user()?)))
    }

    /// The links to receivers, in order, each with its receiver.
    pub fn outputs(&self) -> impl Iterator<Item = (LinkId, u32)> {
        (0..).zip(&self.links).filter_map(|(id, link)| Some((id, link.to.user()?)))
    }
}

impl Node {
    /// The sender or receiver, unless this is a mix.
    pub fn user(self) -> Option<u32> {
        match self {
            Self::User(user) => Some(user),
            Self::Mix(_) => None,
        }
    }

    pub(crate) fn user_mut(&mut self) -> Option<&mut u32> {
        match self {
            Self::User(user) => Some(user),
            Self::Mix(_) => None,
        }
    }

    /// The mix, unless this is a user.
    pub fn mix(self) -> Option<u32> {
        match self {
            Self::User(_) => None,
            Self::Mix(mix) => Some(mix),
        }
    }
}
