//! Outcomes on their way to the coordinator, kept until it confirms them.

use std::collections::VecDeque;

use mixtrace_common::task::Digest;
use mixtrace_proto::v1::outcome::Result::{Answer, Part};
use mixtrace_proto::v1::{Outcome, Report};
use mixtrace_proto::{Bytes, CHUNK_BYTES, Message};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Outbox {
    unsent: VecDeque<(Digest, Outcome)>,
    /// How much of the first unsent answer has gone in parts.
    offset: usize,
    unconfirmed: FxHashMap<Digest, Outcome>,
    pub answers_confirmed: u64,
}

impl Outbox {
    pub(crate) fn push(&mut self, key: Digest, outcome: Outcome) {
        self.unsent.push_back((key, outcome));
    }

    /// Gives a task back untried.
    pub(crate) fn give_back(&mut self, key: Digest) {
        self.push(key, Outcome { key: Bytes::copy_from_slice(&key), ..Outcome::default() });
    }

    pub(crate) fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// The next outcomes, or the next part of a large one.
    pub(crate) fn next_report(&mut self) -> Report {
        let (mut outcomes, mut size) = (Vec::new(), 0);
        while size < CHUNK_BYTES {
            let Some((key, whole)) = self.unsent.pop_front() else { break };
            let mut outcome = whole.clone();
            if let Some(Answer(answer)) = &whole.result {
                let mut rest = answer.slice(self.offset..);
                if rest.len() > CHUNK_BYTES {
                    outcomes.push(Outcome { result: Some(Part(rest.split_to(CHUNK_BYTES))), ..outcome });
                    self.offset += CHUNK_BYTES;
                    self.unsent.push_front((key, whole));
                    break;
                }
                outcome.result = Some(Answer(rest));
                self.offset = 0;
            }
            size += outcome.encoded_len();
            outcomes.push(outcome);
            self.unconfirmed.insert(key, whole);
        }
        Report { outcomes, ..Report::default() }
    }

    /// Forgets an outcome that the coordinator has. False if it was never sent.
    pub(crate) fn confirm(&mut self, key: &Digest) -> bool {
        let Some(outcome) = self.unconfirmed.remove(key) else { return false };
        self.answers_confirmed += u64::from(matches!(outcome.result, Some(Answer(_))));
        true
    }

    /// Makes ready to send everything again, in a new session.
    pub(crate) fn rewind(&mut self) {
        self.offset = 0;
        self.unsent.extend(self.unconfirmed.drain());
    }
}
