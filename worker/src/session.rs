//! A worker's side of the protocol.

use std::time::Duration;

use mixtrace_common::NUMERICS;
use mixtrace_common::task::Digest;
use mixtrace_proto::v1::{Hello, Orders, Outcome, Report};
use mixtrace_proto::{Bytes, MAX_HELD, VERSION};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval_at};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming};

use crate::dial::Link;
use crate::inputs::{Inputs, Order};
use crate::outbox::Outbox;
use crate::pool::Pool;
use crate::{Error, Settings};

const HEARTBEATS_PER_LEASE: u32 = 6;
const SHORTEST_LEASE: Duration = Duration::from_millis(100);

/// Why there is no session.
pub(crate) enum Ending {
    Over,
    Lost(String),
}

struct Session {
    link: Link,
    reports: mpsc::Sender<Report>,
    orders: Streaming<Orders>,
    lease: Duration,
}

/// What outlasts a session.
struct Desk {
    pool: Pool,
    inputs: Inputs,
    /// See [`Inputs::trim`].
    grace: usize,
    outbox: Outbox,
    /// Every task from its assignment to the receipt of its outcome, numbered as they came.
    held: FxHashMap<Digest, u64>,
    assigned: u64,
}

pub(crate) struct Worker {
    hello: Hello,
    desk: Desk,
    session: Option<Session>,
}

impl Worker {
    pub(crate) fn new(settings: &Settings) -> Result<Self, Error> {
        let hello = Hello {
            version: VERSION.to_owned(),
            numerics: NUMERICS,
            name: settings.name.clone(),
            threads: settings.threads as u32,
            holding: Vec::new(),
        };
        let pool = Pool::new(settings.threads).map_err(Error::Thread)?;
        let desk = Desk {
            pool,
            inputs: Inputs::default(),
            grace: if settings.threads > 1 { 2 } else { 0 },
            outbox: Outbox::default(),
            held: FxHashMap::default(),
            assigned: 0,
        };
        Ok(Self { hello, desk, session: None })
    }

    pub(crate) fn handed_in(&self) -> u64 {
        self.desk.outbox.answers_confirmed
    }

    /// Begins a session, or says why none began.
    pub(crate) async fn join(&mut self, mut link: Link) -> Result<Option<Ending>, Error> {
        let mut held: Vec<_> = self.desk.held.iter().collect();
        held.sort_unstable_by_key(|&(_, number)| number);
        let holding = held.into_iter().map(|(key, _)| Bytes::copy_from_slice(key)).collect();
        let hello = Report { hello: Some(Hello { holding, ..self.hello.clone() }), ..Report::default() };
        // With room for one report, outcomes gather into batches while the last is on its way.
        let (reports, stream) = mpsc::channel(1);
        reports.try_send(hello).ok();
        let opening = async {
            let mut orders = link.work(ReceiverStream::new(stream)).await?.into_inner();
            let welcome = orders.message().await?.ok_or_else(hung_up)?;
            Ok::<_, Status>((orders, welcome))
        };
        match opening.await {
            Ok((_, welcome)) if welcome.over => Ok(Some(Ending::Over)),
            Ok((orders, welcome)) => {
                let lease = Duration::from_millis(welcome.lease_millis.into()).max(SHORTEST_LEASE);
                self.session = Some(Session { link, reports, orders, lease });
                Ok(None)
            }
            Err(status) if matches!(status.code(), Code::Unauthenticated | Code::FailedPrecondition) => {
                Err(Error::Refused(status.message().to_owned()))
            }
            Err(status) => Ok(Some(Ending::Lost(status.message().to_owned()))),
        }
    }

    /// Works until the session ends.
    pub(crate) async fn serve(&mut self) -> Ending {
        let outcome = match &mut self.session {
            Some(session) => self.desk.serve(session).await,
            None => Err(hung_up()),
        };
        self.session = None;
        // They stay held until the next session gives them back, which shows that they killed nobody.
        for key in self.desk.inputs.disconnect() {
            self.desk.outbox.give_back(key);
        }
        self.desk.outbox.rewind();
        outcome.map_or_else(|status| Ending::Lost(status.message().to_owned()), |()| Ending::Over)
    }

    /// Hands in what is finished, and says that leaving the rest is no fault of the tasks.
    pub(crate) async fn say_goodbye(&mut self) -> Option<()> {
        let session = self.session.as_mut()?;
        self.desk.collect(None);
        while self.desk.outbox.has_unsent() {
            session.reports.send(self.desk.outbox.next_report()).await.ok()?;
        }
        session.reports.send(Report { leaving: true, ..Report::default() }).await.ok()?;
        // The coordinator hangs up once it has read that.
        loop {
            session.orders.message().await.ok()??;
        }
    }
}

impl Desk {
    async fn serve(&mut self, session: &mut Session) -> Result<(), Status> {
        let period = session.lease / HEARTBEATS_PER_LEASE;
        let mut heartbeats = interval_at(Instant::now() + period, period);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Counted in heartbeats, so that time spent frozen is not held against the coordinator.
        let mut silence = 0;
        let mut can_send = true;
        loop {
            tokio::select! {
                orders = session.orders.message() => {
                    let orders = orders?.ok_or_else(hung_up)?;
                    if orders.over {
                        return Ok(());
                    }
                    silence = 0;
                    self.obey(orders)?;
                    self.pool.push(self.inputs.take_ready(&session.link));
                }
                Some(finished) = self.pool.finished.recv() => self.collect(Some(finished)),
                dropped = self.inputs.downloaded() => {
                    dropped?.into_iter().for_each(|key| self.outbox.give_back(key));
                    self.pool.push(self.inputs.take_ready(&session.link));
                }
                permit = session.reports.reserve(), if can_send && self.outbox.has_unsent() => match permit {
                    Ok(permit) => permit.send(self.outbox.next_report()),
                    // The last orders tell why.
                    Err(_) => can_send = false,
                },
                _ = heartbeats.tick() => {
                    silence += 1;
                    if silence > HEARTBEATS_PER_LEASE {
                        return Err(Status::unavailable("the coordinator was silent for a whole lease"));
                    }
                    // If there is no room, another report is on its way and does as well.
                    session.reports.try_send(Report::default()).ok();
                }
            }
        }
    }

    fn obey(&mut self, orders: Orders) -> Result<(), Status> {
        for key in &orders.received {
            let key = digest(key)?;
            if self.outbox.confirm(&key) {
                self.held.remove(&key);
            }
        }
        if !orders.cancelled.is_empty() {
            let keys = orders.cancelled.iter().map(digest).collect::<Result<FxHashSet<_>, _>>()?;
            for key in [self.inputs.withdraw(&keys), self.pool.withdraw(&keys)].concat() {
                self.inputs.release(&key);
                self.outbox.give_back(key);
            }
        }
        if self.held.len() + orders.tasks.len() > MAX_HELD {
            return Err(Status::invalid_argument("the coordinator sent more tasks than a worker holds"));
        }
        for task in &orders.tasks {
            let (key, inputs) =
                (digest(&task.key)?, task.inputs.iter().map(digest).collect::<Result<_, _>>()?);
            self.assigned += 1;
            if self.held.insert(key, self.assigned).is_none() {
                self.inputs.add(Order { key, work: task.work.to_vec(), inputs });
            }
        }
        if !orders.tasks.is_empty() {
            self.inputs.trim(self.grace);
        }
        Ok(())
    }

    /// Moves `first` and every other finished task to the outbox.
    fn collect(&mut self, first: Option<(Digest, Outcome)>) {
        for (key, outcome) in
            first.into_iter().chain(std::iter::from_fn(|| self.pool.finished.try_recv().ok()))
        {
            self.inputs.release(&key);
            self.outbox.push(key, outcome);
        }
    }
}

fn digest(bytes: &Bytes) -> Result<Digest, Status> {
    bytes[..].try_into().map_err(|_| Status::invalid_argument("the coordinator sent a malformed key"))
}

fn hung_up() -> Status {
    Status::unavailable("the coordinator hung up")
}
