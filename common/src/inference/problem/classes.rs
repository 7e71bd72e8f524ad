//! Groups of links.

use serde::{Deserialize, Serialize};

use crate::inference::problem::graph::NONE;
use crate::trace::LinkId;

/// A partition of a trace's inputs or of its outputs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Classes {
    class: Vec<u32>,
    starts: Vec<u32>,
    members: Vec<LinkId>,
}

impl Classes {
    /// Groups `members` by equal keys, in the order of the keys, for a trace of `links` links.
    pub(crate) fn by_key(
        links: usize,
        members: &[LinkId],
        mut key: impl FnMut(LinkId) -> (u32, u32),
    ) -> Self {
        let mut keyed: Vec<_> = members.iter().map(|&link| (key(link), link)).collect();
        keyed.sort();
        let mut classes = Self { class: vec![NONE; links], starts: vec![0], members: Vec::new() };
        for group in keyed.chunk_by(|a, b| a.0 == b.0) {
            for &(_, link) in group {
                classes.class[link as usize] = classes.len();
                classes.members.push(link);
            }
            classes.starts.push(classes.members.len() as u32);
        }
        classes
    }

    /// The same classes of `members`, numbered as their first members come.
    pub(crate) fn in_order(mut self, members: &[LinkId]) -> Self {
        let (mut starts, mut ordered) = (vec![0], Vec::with_capacity(members.len()));
        for &link in members {
            let own = self.members(self.of(link));
            if own[0] == link {
                ordered.extend(own);
                starts.push(ordered.len() as u32);
            }
        }
        for (class, ends) in (0..).zip(starts.windows(2)) {
            ordered[ends[0] as usize..ends[1] as usize]
                .iter()
                .for_each(|&link: &LinkId| self.class[link as usize] = class);
        }
        Self { class: self.class, starts, members: ordered }
    }

    /// The number of classes.
    pub fn len(&self) -> u32 {
        self.starts.len().saturating_sub(1) as u32
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The class of `link`. For a link that is in none, a number that no class has.
    pub fn of(&self, link: LinkId) -> u32 {
        self.class.get(link as usize).copied().unwrap_or(NONE)
    }

    /// The links of `class`, ascending.
    pub fn members(&self, class: u32) -> &[LinkId] {
        match self.starts.get(class as usize..) {
            Some(&[start, end, ..]) => &self.members[start as usize..end as usize],
            _ => &[],
        }
    }

    pub(crate) fn size(&self, class: u32) -> f64 {
        self.members(class).len() as f64
    }
}
