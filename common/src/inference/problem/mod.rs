//! A trace and a model, made ready for inference.

mod classes;
pub(crate) mod cover;
pub(crate) mod feasibility;
pub(crate) mod graph;
mod partition;
pub(crate) mod prefixes;
mod relevance;
pub(crate) mod soundness;
pub(crate) mod supply;
pub(crate) mod weights;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::classes::Classes;
use self::cover::Cover;
use self::graph::{Graph, NONE};
use self::partition::Partition;
use self::weights::Weights;
use crate::network::{Choices, Model};
use crate::trace::{LinkId, Trace};

/// Everything that a posterior depends on, and no names.
#[derive(Serialize, Deserialize)]
pub(crate) struct Problem {
    /// Whether packets may be lost or of unseen origin, or their delays tell them apart.
    pub(crate) open: bool,
    /// Whether the adversary ties packets together: a reply to what it answers, or the packets of a message.
    pub(crate) related: bool,
    /// See [`Model::error`].
    pub(crate) model_error: f64,
    pub(crate) graph: Graph,
    pub(crate) weights: Weights,
    pub(crate) cover: Cover,
    pub(crate) inputs: Classes,
    pub(crate) outputs: Classes,
    /// For each class of inputs, the first class of outputs that is late enough for it.
    pub(crate) earliest: Vec<u32>,
    /// The inputs, by sender.
    sent: Classes,
    /// For each sender, her class in `sent`.
    sent_class: Vec<u32>,
    /// For each receiver, the number of outputs to her.
    pub(crate) received: Vec<u32>,
    /// Whether some sender has several inputs.
    pub(crate) senders_repeat: bool,
    /// Whether some receiver has several outputs.
    pub(crate) receivers_repeat: bool,
    pub(crate) scope: Scope,
}

/// What is to be counted.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// By class of inputs, whether its links are.
    pub(crate) analysed: Vec<bool>,
    /// By sender, whether her contacts are. Only a sender of several messages needs that: for the
    /// others, the probability of a contact is a sum of link probabilities.
    pub(crate) joint: Vec<bool>,
}

/// Inputs whose real messages can be followed together.
pub(crate) struct Alike {
    /// If their receivers say how often they are real, a class of inputs for which they say the same.
    pub(crate) like: Option<u32>,
    /// Each with its probability of being real, or with 1 if that is left to its receiver.
    pub(crate) inputs: Vec<(LinkId, f64)>,
}

impl Problem {
    /// A problem with everything in scope. With `pooled`, exchangeable links share a class.
    pub(crate) fn new(trace: &Trace, model: &Model, pooled: bool) -> Self {
        let graph = Graph::new(trace);
        let links = trace.links.len();
        let user = |link: LinkId| graph.user[link as usize];
        let sent = Classes::by_key(links, &graph.inputs, |input| (user(input), 0));
        let mut sent_class = vec![NONE; trace.senders.len()];
        for class in 0..sent.len() {
            sent_class[user(sent.members(class)[0]) as usize] = class;
        }
        let mut received = vec![0; trace.receivers.len()];
        graph.outputs.iter().for_each(|&output| received[user(output) as usize] += 1);
        let senders_repeat = (sent.len() as usize) < graph.inputs.len();
        let weights = Weights::new(trace, model, &graph, senders_repeat);
        let (mut cover, share_of_profile) = Cover::of_profiles(&model.profiles);
        let reply = (!trace.relations.replies.is_empty()).then(|| cover.add_none());
        let share = |input: LinkId| {
            let own = || model.choices(graph.inputs.partition_point(|&other| other < input), user(input));
            match reply.filter(|_| trace.relations.is_reply(input)) {
                Some(share) => share,
                None if cover.shares.len() == 1 || share_of_profile.is_empty() => 0,
                None => share_of_profile[own().profile as usize],
            }
        };
        let open = trace.weights.is_some();
        let related = !(trace.relations.answered.is_empty() && trace.relations.messages.is_empty());
        let Partition { inputs, outputs, earliest } = if open {
            Partition::of_single_links(&graph)
        } else {
            Partition::new(&graph, &weights, &cover, received.len(), pooled && !related, share)
        };
        let shares: Vec<_> = (0..inputs.len()).map(|class| share(inputs.members(class)[0])).collect();
        cover.assign(shares.into_iter());

        let receivers_repeat = received.iter().any(|&outputs| outputs > 1);
        let scope = Scope::default();
        let mut problem = Self {
            open,
            related,
            model_error: model.error,
            graph,
            weights,
            cover,
            inputs,
            outputs,
            earliest,
            sent,
            sent_class,
            received,
            senders_repeat,
            receivers_repeat,
            scope,
        };
        problem.scope.analysed = vec![true; problem.inputs.len() as usize];
        problem.scope.joint = (0..problem.senders()).map(|sender| problem.needs_joint(sender)).collect();
        problem
    }

    /// What the model's error costs a row: nothing, if it does not matter which packets are real.
    pub(crate) fn row_error(&self) -> f64 {
        if self.weights.profiles.is_empty() { 0.0 } else { self.model_error }
    }

    pub(crate) fn senders(&self) -> u32 {
        self.sent_class.len() as u32
    }

    /// The sender of an input, or the receiver of an output.
    pub(crate) fn user(&self, link: LinkId) -> u32 {
        self.graph.user[link as usize]
    }

    /// How the route and the receiver of `input` were chosen.
    pub(crate) fn choices(&self, input: LinkId) -> Choices {
        self.weights.choices(input, self.user(input))
    }

    /// The inputs of `sender`, ascending.
    pub(crate) fn messages_of(&self, sender: u32) -> &[LinkId] {
        self.sent_class.get(sender as usize).map_or(&[], |&class| self.sent.members(class))
    }

    /// The same in as few groups as can be followed together.
    pub(crate) fn alike(&self, sender: u32) -> impl Iterator<Item = Alike> + use<> {
        let mut groups = BTreeMap::new();
        for &input in self.messages_of(sender) {
            let class = self.inputs.of(input);
            let like = (!self.cover.of(class).named.is_empty()).then_some(class);
            let group = groups.entry(like.map(|class| self.cover.kind(class)));
            let weight = like.map_or(self.cover.of(class).others, |_| 1.0);
            group.or_insert(Alike { like, inputs: Vec::new() }).inputs.push((input, weight));
        }
        groups.into_values()
    }

    /// For each class of inputs, whether it has one of `inputs`.
    pub(crate) fn classes_of(&self, inputs: &[LinkId]) -> Vec<bool> {
        let mut marked = vec![false; self.inputs.len() as usize];
        inputs.iter().for_each(|&input| marked[self.inputs.of(input) as usize] = true);
        marked
    }

    /// The inputs that share their label with `input`, itself included.
    pub(crate) fn labelled_with(&self, input: LinkId) -> &[LinkId] {
        let messages = self.messages_of(self.user(input));
        let own = messages.partition_point(|&other| other < input);
        if self.weights.per_sender() { messages } else { &messages[own..=own] }
    }

    /// Whether some packet of `sender` may be a real message.
    pub(crate) fn may_write(&self, sender: u32) -> bool {
        self.messages_of(sender).iter().any(|&input| self.cover.of(self.inputs.of(input)).undelivered > 0.0)
    }

    /// Whether `sender` can have written twice to one receiver.
    pub(crate) fn needs_joint(&self, sender: u32) -> bool {
        self.messages_of(sender).len() > 1 && self.receivers_repeat
    }

    /// The probability that `input` is a real message, if it went to `receiver`.
    pub(crate) fn real_share(&self, input: LinkId, receiver: u32) -> f64 {
        self.cover.of(self.inputs.of(input)).to(receiver)
    }
}
