//! The coordinator's end of a session.

use mixtrace_common::task::Digest;
use mixtrace_proto::v1::{Assignment, Orders};
use mixtrace_proto::{Bytes, CHUNK_BYTES, Message};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

pub(crate) struct Peer {
    pub name: String,
    pub threads: usize,
    pub is_local: bool,
    /// The worker's leases bound what can wait here.
    pub orders: UnboundedSender<Result<Orders, tonic::Status>>,
    /// Dropping this stops the reading of the session.
    pub _hang_up: oneshot::Sender<()>,
    pub answered: u64,
}

impl Peer {
    pub(crate) fn send(&self, orders: Orders) {
        // The reader of a closed session reports it.
        self.orders.send(Ok(orders)).ok();
    }

    pub(crate) fn assign(&self, tasks: impl Iterator<Item = Assignment>) {
        let (mut orders, mut size) = (Orders::default(), 0);
        for task in tasks {
            if size >= CHUNK_BYTES {
                self.send(std::mem::take(&mut orders));
                size = 0;
            }
            size += task.encoded_len();
            orders.tasks.push(task);
        }
        self.send(orders);
    }

    pub(crate) fn cancel(&self, key: &Digest) {
        self.send(Orders { cancelled: vec![Bytes::copy_from_slice(key)], ..Orders::default() });
    }

    pub(crate) fn dismiss(&self) {
        self.send(Orders { over: true, ..Orders::default() });
    }
}
