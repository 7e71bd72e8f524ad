//! Where a connection waits until it shows the token. Its stay is short and the seats are few, so that
//! idle clients can neither lock workers out nor take the descriptors that the journal needs.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_stream::wrappers::ReceiverStream;
use tokio_stream::{Stream, StreamExt};
use tonic::transport::server::{Connected, TcpIncoming};
use tracing::debug;

use crate::lock;

/// How long a connection may go without showing the token. A worker needs a few round trips.
const DEADLINE: Duration = Duration::from_secs(10);
/// The pause after a failure to accept, which would otherwise be repeated at once.
const PAUSE: Duration = Duration::from_millis(100);

/// How many connections a port may have.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    /// Those that have not shown the token. One more sends the oldest away.
    seats: usize,
    all: usize,
}

impl Room {
    pub(crate) fn for_workers() -> Self {
        let descriptors = descriptors();
        Self {
            seats: (descriptors / 4).clamp(1, 1024),
            all: (descriptors / 2).max(descriptors.saturating_sub(256)),
        }
    }

    pub(crate) fn for_probes() -> Self {
        let seats = (descriptors() / 16).clamp(1, 64);
        Self { seats, all: seats + 1 }
    }
}

/// Each worker takes one, and the usual soft limit is 1,024.
fn descriptors() -> usize {
    rlimit::increase_nofile_limit(1 << 20).unwrap_or(1024) as usize
}

/// A connection's place in the lobby, which each of its requests carries.
#[derive(Clone)]
pub(crate) struct Pass(Arc<Mutex<Option<Seat>>>);

struct Seat {
    dismissal: Option<oneshot::Sender<()>>,
    _permit: OwnedSemaphorePermit,
}

impl Pass {
    /// Frees the seat, and lets the connection stay.
    pub(crate) fn admit(&self) {
        lock(&self.0).take();
    }

    /// Ends the connection, if it is still in the lobby.
    fn dismiss(&self) -> bool {
        let dismissal = lock(&self.0).as_mut().and_then(|seat| seat.dismissal.take());
        dismissal.is_some_and(|dismissal| dismissal.send(()).is_ok())
    }
}

/// The connections that come in at a port.
pub(crate) fn open(
    incoming: TcpIncoming,
    room: Room,
    servers: &mut JoinSet<()>,
) -> impl Stream<Item = io::Result<Connection>> + use<> {
    let (sender, receiver) = mpsc::channel(1);
    servers.spawn(async move { accept(incoming, room, sender).await.unwrap_or_default() });
    ReceiverStream::new(receiver).map(Ok)
}

async fn accept(mut incoming: TcpIncoming, room: Room, server: mpsc::Sender<Connection>) -> Option<()> {
    let [seats, all] = [room.seats, room.all].map(|count| Arc::new(Semaphore::new(count)));
    let mut waiting: VecDeque<(Instant, Pass)> = VecDeque::new();
    loop {
        let arrival = async { (all.clone().acquire_owned().await, incoming.next().await) };
        let deadline = waiting.front().map(|&(deadline, _)| deadline);
        let (descriptor, stream) = tokio::select! {
            (descriptor, stream) = arrival => (descriptor.ok()?, stream?),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                waiting.pop_front()?.1.dismiss();
                continue;
            }
        };
        let Ok(stream) = stream.inspect_err(|error| debug!(%error, "cannot accept a connection")) else {
            sleep(PAUSE).await;
            continue;
        };
        if seats.available_permits() == 0 {
            while waiting.pop_front().is_some_and(|(_, oldest)| !oldest.dismiss()) {}
        }
        let (dismissal, dismissed) = oneshot::channel();
        let seat = Seat { dismissal: Some(dismissal), _permit: seats.clone().acquire_owned().await.ok()? };
        let pass = Pass(Arc::new(Mutex::new(Some(seat))));
        waiting.push_back((Instant::now() + DEADLINE, pass.clone()));
        server
            .send(Connection {
                stream,
                pass,
                standing: Standing::Waiting(dismissed),
                _descriptor: descriptor,
            })
            .await
            .ok()?;
    }
}

/// A socket that fails once it is sent away.
pub(crate) struct Connection {
    stream: TcpStream,
    pass: Pass,
    standing: Standing,
    _descriptor: OwnedSemaphorePermit,
}

enum Standing {
    Waiting(oneshot::Receiver<()>),
    Admitted,
    Dismissed,
}

impl Connection {
    fn socket(&mut self, context: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        if let Standing::Waiting(dismissed) = &mut self.standing
            && let Poll::Ready(word) = Pin::new(dismissed).poll(context)
        {
            self.standing = if word.is_ok() { Standing::Dismissed } else { Standing::Admitted };
        }
        match self.standing {
            Standing::Dismissed => Err(io::ErrorKind::TimedOut.into()),
            _ => Ok(Pin::new(&mut self.stream)),
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        lock(&self.pass.0).take();
    }
}

impl Connected for Connection {
    type ConnectInfo = Pass;

    fn connect_info(&self) -> Pass {
        self.pass.clone()
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.socket(context)?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.socket(context)?.poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(context)?.poll_shutdown(context)
    }
}
