//! The [`Program`] of the steps that some packets can take in a [`Chain`].
//!
//! The packets are followed all together, so that a node gets a slot and steps only if some of them reach it.

use super::super::program::{FIRST_EXIT, LEG, LOST, Program, STUCK, Step};
use super::super::push::TINY;
use super::chain::{Chain, Node};

/// The first slot that belongs to a node.
pub(super) const FIRST_NODE: u32 = FIRST_EXIT + LEG as u32;

/// The fewest steps between two looks at what is left. Speed only.
pub(super) const PAUSE: usize = 256;

/// Makes the programs of one chain.
pub(super) struct Recorder<C> {
    chain: C,
    /// Packets are followed until this much of them is left.
    negligible: f64,
    /// Whether there are steps for what is lost or never leaves. Otherwise that just goes missing.
    conserves: bool,
    /// By node, its slot or 0, so that untouched pages of memory mean none.
    places: Vec<u32>,
    /// By slot, its node and what all the packets together have there. That is 0 in a spare slot.
    slots: Vec<(u32, f64)>,
    spare: Vec<u32>,
    program: Program,
}

impl<C: Chain> Recorder<C> {
    pub(super) fn new(chain: C, nodes: usize, negligible: f64, conserves: bool) -> Self {
        let (slots, spare, program) = Default::default();
        Self { chain, negligible, conserves, places: vec![0; nodes], slots, spare, program }
    }

    /// The program for the packets of these `classes`, and the place of each among its starts, which are theirs alone.
    pub(super) fn record(&mut self, classes: &[u32]) -> (Program, Vec<u32>) {
        let mut due: Vec<_> =
            classes.iter().map(|&class| self.chain.entry(class)).zip(0..classes.len()).collect();
        due.sort_by_key(|&((node, _), _)| std::cmp::Reverse(node));
        (self.slots, self.spare) = (vec![(0, 0.0); FIRST_NODE as usize], Vec::new());
        let (mut entries, mut branches, mut at, mut looked) = (vec![0; classes.len()], Vec::new(), 0, 0);
        loop {
            if FIRST_NODE as usize + self.spare.len() == self.slots.len() {
                let Some(&((node, _), _)) = due.last() else { break };
                at = node;
            }
            if let Some(((_, amount), position)) = due.pop_if(|&mut ((node, _), _)| node == at) {
                entries[position] = self.program.starts.len() as u32;
                self.program.starts.push(self.program.steps.len() as u32);
                self.program.enters.push(amount);
                self.add(at, amount);
            }
            if let from @ 1.. = std::mem::take(&mut self.places[at as usize]) {
                branches.clear();
                let node = self.chain.node(at, &mut branches);
                self.pass(from, node, &branches);
            }
            if self.program.steps.len() >= looked + PAUSE.max(self.slots.len()) {
                looked = self.program.steps.len();
                if self.slots.iter().map(|slot| slot.1).sum::<f64>() < self.negligible {
                    self.drop_all();
                }
            }
            at += 1;
        }
        self.program.legs.push(self.program.steps.len() as u32);
        (Program { slots: self.slots.len() as u32, ..std::mem::take(&mut self.program) }, entries)
    }

    /// Adds to what waits at `node`, and gives its slot.
    fn add(&mut self, node: u32, amount: f64) -> u32 {
        if self.places[node as usize] == 0 {
            let slot = self.spare.pop().unwrap_or_else(|| {
                self.slots.push((0, 0.0));
                self.slots.len() as u32 - 1
            });
            (self.places[node as usize], self.slots[slot as usize].0) = (slot, node);
        }
        let slot = self.places[node as usize];
        self.slots[slot as usize].1 += amount;
        slot
    }

    /// Records the steps of a node whose slot is `from`. It has at least one.
    fn pass(&mut self, from: u32, Node { leaves, carry, lost, end }: Node, branches: &[(u32, f64)]) {
        let (held, first) = (self.slots[from as usize].1, self.program.steps.len());
        let (mut kept, mut stuck) = (0.0, 1.0);
        if held >= TINY {
            let mut send = |this: &mut Self, to, share| {
                stuck -= share;
                this.program.steps.push(Step { from, to, share, keeps: 1.0 });
            };
            if let Some(end) = end {
                let to = FIRST_EXIT + (self.program.exits.len() % LEG) as u32;
                send(self, to, leaves);
                self.program.exits.push(end);
            } else if self.conserves && lost > 0.0 {
                send(self, LOST, leaves * lost);
            }
            let carry = carry.filter(|_| leaves < 1.0);
            let inherits = carry.filter(|&node| self.places[node as usize] == 0);
            if let Some(node) = inherits {
                (self.places[node as usize], self.slots[from as usize].0, kept) = (from, node, 1.0 - leaves);
            }
            let stays = carry.filter(|_| inherits.is_none()).map(|node| (node, 1.0 - leaves));
            for (node, share) in branches.iter().map(|&(node, p)| (node, leaves * p)).chain(stays) {
                // On free routes, a packet may come straight back to wait where the others do.
                if inherits == Some(node) {
                    kept += share;
                } else {
                    let to = self.add(node, held * share);
                    send(self, to, share);
                }
            }
        }
        // The rest is often rounding alone.
        if self.program.steps.len() == first || self.conserves && (stuck - kept).abs() > 1e-15 {
            self.program.steps.push(Step { from, to: STUCK, share: stuck - kept, keeps: 1.0 });
        }
        self.program.steps.last_mut().into_iter().for_each(|last| last.keeps = kept);
        self.slots[from as usize].1 *= kept;
        self.spare.extend((kept == 0.0).then_some(from));
        if self.program.exits.len() == LEG * (self.program.legs.len() + 1) {
            self.program.legs.push(self.program.steps.len() as u32);
        }
    }

    /// Gives up what is left.
    fn drop_all(&mut self) {
        for (from, (node, held)) in (0..).zip(&mut self.slots).skip(FIRST_NODE as usize) {
            if self.places[*node as usize] == from {
                (self.places[*node as usize], *held) = (0, 0.0);
                self.program.steps.push(Step { from, to: STUCK, share: 1.0, keeps: 0.0 });
                self.spare.push(from);
            }
        }
    }
}
