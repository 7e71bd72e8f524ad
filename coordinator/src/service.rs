//! The gRPC service: it checks what workers send and passes it to the hub.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use mixtrace_common::NUMERICS;
use mixtrace_common::task::Digest;
use mixtrace_proto::v1::{self, Chunk, Hello, Input, Orders, Outcome, Report, coordinator_server, outcome};
use mixtrace_proto::{Bytes, CHUNK_BYTES, MAX_CONTENT_BYTES, MAX_HELD, MAX_THREADS, VERSION};
use tokio::sync::{mpsc, oneshot};
use tokio_stream::Stream;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::warn;

use crate::Error;
use crate::hub::{Hub, Reply};
use crate::peer::Peer;
use crate::scheduler::WorkerId;

const MAX_NAME_CHARS: usize = 128;
const MAX_MESSAGE_CHARS: usize = 4096;

pub(crate) struct Service {
    pub hub: Arc<Hub>,
    /// Whether its callers are in this process.
    pub is_local: bool,
}

#[tonic::async_trait]
impl coordinator_server::Coordinator for Service {
    type WorkStream = UnboundedReceiverStream<Result<Orders, Status>>;
    type FetchStream = Pin<Box<dyn Stream<Item = Result<Chunk, Status>> + Send>>;

    async fn work(&self, request: Request<Streaming<Report>>) -> Result<Response<Self::WorkStream>, Status> {
        let mut reports = request.into_inner();
        let first = tokio::time::timeout(self.hub.lease, reports.message()).await.unwrap_or(Ok(None))?;
        let hello = first.and_then(|report| report.hello);
        let hello = hello.ok_or_else(|| Status::invalid_argument("a session begins with a hello"))?;
        let name = printable(&hello.name, MAX_NAME_CHARS).replace('\n', " ");
        let holding = check_hello(&hello).inspect_err(|refusal| {
            warn!(worker = name, reason = refusal.message(), "refused a worker");
        })?;

        let (orders, stream) = mpsc::unbounded_channel();
        let (_hang_up, hung_up) = oneshot::channel();
        let threads = hello.threads as usize;
        let peer = Peer {
            name: name.clone(),
            threads,
            is_local: self.is_local,
            orders: orders.clone(),
            _hang_up,
            answered: 0,
        };
        if let Some(worker) = self.hub.join(peer, holding) {
            let hub = self.hub.clone();
            tokio::spawn(async move {
                let ending = tokio::select! {
                    ending = listen(&hub, worker, reports) => ending,
                    _ = hung_up => return,
                };
                hub.leave(worker, matches!(ending, Ok(Parting::Abrupt)));
                if let Err(refusal) = ending {
                    warn!(worker = name, reason = refusal.message(), "ended a worker's session");
                    orders.send(Err(refusal)).ok();
                }
            });
        }
        Ok(Response::new(UnboundedReceiverStream::new(stream)))
    }

    async fn fetch(&self, request: Request<Input>) -> Result<Response<Self::FetchStream>, Status> {
        let input = self.hub.input(&digest(&request.get_ref().digest)?);
        let input = input.ok_or_else(|| Status::not_found("no open task needs this input"))?;
        let (size, twin) = (input.bytes().len(), input.twin());
        let chunks = (0..size).step_by(CHUNK_BYTES).map(move |start| {
            Ok(v1::Chunk {
                data: Bytes::copy_from_slice(&input.bytes()[start..size.min(start + CHUNK_BYTES)]),
            })
        });
        let mut response: Response<Self::FetchStream> = Response::new(Box::pin(tokio_stream::iter(chunks)));
        // Only a worker in this process gets extensions. It is spared a copy.
        response.extensions_mut().insert(twin);
        Ok(response)
    }
}

/// The keys that an acceptable worker holds.
fn check_hello(hello: &Hello) -> Result<Vec<Digest>, Status> {
    if hello.version != VERSION || hello.numerics != NUMERICS {
        return Err(Status::failed_precondition(format!(
            "the worker is mixtrace {} (numerics {}) and the coordinator is mixtrace {VERSION} (numerics \
             {NUMERICS}); run the same release on both",
            printable(&hello.version, MAX_NAME_CHARS),
            hello.numerics,
        )));
    }
    if !(1..=MAX_THREADS).contains(&(hello.threads as usize)) || hello.holding.len() > MAX_HELD {
        return Err(Status::failed_precondition(format!(
            "a worker has 1 to {MAX_THREADS} threads and at most {MAX_HELD} tasks"
        )));
    }
    hello.holding.iter().map(|key| digest(key)).collect()
}

enum Parting {
    Goodbye,
    Abrupt,
}

/// Reads a session to its end. An error is a breach of the protocol.
async fn listen(hub: &Hub, worker: WorkerId, mut reports: Streaming<Report>) -> Result<Parting, Status> {
    let mut upload = Upload::default();
    while let Ok(Some(report)) = reports.message().await {
        if report.outcomes.len() > MAX_HELD {
            return Err(Status::invalid_argument("more outcomes than a worker holds tasks"));
        }
        let replies = report.outcomes.into_iter().filter_map(|outcome| upload.take(outcome).transpose());
        if !hub.report(worker, replies.collect::<Result<_, _>>()?) {
            return Err(Status::invalid_argument("an outcome of a task that this session does not hold"));
        }
        if report.leaving {
            return Ok(Parting::Goodbye);
        }
    }
    Ok(Parting::Abrupt)
}

/// The answer that is arriving in parts.
#[derive(Default)]
struct Upload {
    key: Option<Digest>,
    bytes: Vec<u8>,
}

impl Upload {
    /// The reply that `outcome` completes, if it does.
    fn take(&mut self, outcome: Outcome) -> Result<Option<(Digest, Reply)>, Status> {
        use outcome::Result::{Answer, BadInput, Crash, GaveUp, Part};
        let key = digest(&outcome.key)?;
        let continues = self.key.take();
        if continues.is_some_and(|open| open != key || !matches!(outcome.result, Some(Part(_) | Answer(_)))) {
            return Err(Status::invalid_argument("an answer broke off"));
        }
        let took = Duration::from_micros(outcome.micros);
        let reply = match outcome.result {
            Some(Part(part)) => {
                self.key = Some(key);
                return self.extend(&part).map(|()| None);
            }
            Some(Answer(whole)) if continues.is_none() => Reply::Answer(whole, took),
            Some(Answer(last)) => {
                self.extend(&last)?;
                Reply::Answer(std::mem::take(&mut self.bytes).into(), took)
            }
            Some(BadInput(text)) => Reply::Fatal(Error::BadInput, printable(&text, MAX_MESSAGE_CHARS)),
            Some(GaveUp(text)) => Reply::Fatal(Error::Analysis, printable(&text, MAX_MESSAGE_CHARS)),
            Some(Crash(text)) => Reply::Crash(printable(&text, MAX_MESSAGE_CHARS)),
            None => Reply::Returned,
        };
        Ok(Some((key, reply)))
    }

    fn extend(&mut self, part: &[u8]) -> Result<(), Status> {
        if self.bytes.len() + part.len() > MAX_CONTENT_BYTES {
            return Err(Status::invalid_argument("an answer is too large"));
        }
        self.bytes.extend_from_slice(part);
        Ok(())
    }
}

fn digest(bytes: &[u8]) -> Result<Digest, Status> {
    bytes.try_into().map_err(|_| Status::invalid_argument("a key or digest has 32 bytes"))
}

/// A peer's text, short and with nothing that a terminal would obey.
fn printable(text: &str, limit: usize) -> String {
    text.chars().filter(|&letter| letter == '\n' || !letter.is_control()).take(limit).collect()
}
