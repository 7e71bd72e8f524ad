//! A coordinator in this process whose tasks the test chooses, and a worker that the test plays.

use std::future::pending;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mixtrace_common::analysis::Analysis;
use mixtrace_common::kinds::{AnyAnalysis, Findings};
use mixtrace_common::table::Tables;
use mixtrace_common::task::{Echo, Task};
use mixtrace_common::{Error, NUMERICS};
use mixtrace_coordinator::{Coordinator, CredentialFiles, Folder, Listen, Settings, Status, Sweep};
use mixtrace_proto::v1::coordinator_client::CoordinatorClient;
use mixtrace_proto::v1::{Assignment, Hello, Orders, Outcome, Report, outcome};
use mixtrace_proto::{Join, Transport, VERSION};
use mixtrace_worker::Source;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Streaming;

use crate::support::Sandbox;

pub(crate) const DEADLINE: Duration = Duration::from_secs(180);
/// An answer that the scripted analysis cannot read.
pub(crate) const GARBAGE: &[u8] = b"garbage";

pub(crate) fn echo(bytes: impl AsRef<[u8]>) -> Task {
    Task::new(&Echo(bytes.as_ref().to_vec()), Vec::new()).unwrap()
}

type Answers = Arc<Mutex<Vec<Vec<u8>>>>;

/// The waves of each point, and the answers that each has folded.
pub(crate) struct Script {
    points: Vec<(Vec<Vec<Task>>, Answers)>,
    recorded: Mutex<Vec<usize>>,
}

struct Waves {
    waves: std::vec::IntoIter<Vec<Task>>,
    next_index: usize,
    answers: Answers,
}

impl Sweep for Script {
    fn points(&self) -> usize {
        self.points.len()
    }

    fn label(&self, point: usize) -> Option<String> {
        Some(format!("point {point}"))
    }

    fn plan(&self, point: usize) -> mixtrace_common::Result<Box<AnyAnalysis>> {
        let (waves, answers) = self.points[point].clone();
        Ok(Box::new(Waves { waves: waves.into_iter(), next_index: 0, answers }))
    }

    fn record(&self, point: usize, _: Box<AnyAnalysis>) -> mixtrace_common::Result<()> {
        self.recorded.lock().unwrap().push(point);
        Ok(())
    }
}

impl Analysis for Waves {
    type Findings = Findings;

    fn next_wave(&mut self) -> mixtrace_common::Result<Vec<Task>> {
        self.next_index = 0;
        Ok(self.waves.next().unwrap_or_default())
    }

    fn absorb(&mut self, index: usize, answer: &[u8]) -> mixtrace_common::Result<()> {
        assert_eq!(index, self.next_index);
        self.next_index += 1;
        if answer == GARBAGE {
            return Err(Error::Malformed("unreadable".to_owned()));
        }
        self.answers.lock().unwrap().push(answer.to_vec());
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut dyn Tables) -> mixtrace_common::Result<Option<Findings>> {
        Ok(None)
    }
}

/// A scripted run in the folder `run` of a sandbox, listening on loopback.
pub(crate) struct Run {
    pub(crate) coordinator: Coordinator,
    script: Arc<Script>,
    folder: Folder,
}

/// How a scripted run ended.
pub(crate) struct Ended {
    pub(crate) error: Option<mixtrace_coordinator::Error>,
    pub(crate) status: Status,
    /// By point.
    pub(crate) answers: Vec<Vec<Vec<u8>>>,
    pub(crate) recorded: Vec<usize>,
}

impl Run {
    pub(crate) async fn start(sandbox: &Sandbox, points: Vec<Vec<Vec<Task>>>) -> Self {
        let points = points.into_iter().map(|waves| (waves, Answers::default())).collect();
        let script = Arc::new(Script { points, recorded: Mutex::default() });
        let address = "127.0.0.1:0".parse().unwrap();
        let listen = Listen { address, advertise: Vec::new(), credentials: CredentialFiles::default() };
        let settings = Settings { listen: Some(listen), lease: DEADLINE, ..Settings::default() };
        let folder = Folder::lock(&sandbox.path("run")).unwrap();
        Self {
            coordinator: Coordinator::start(&folder, script.clone(), &settings).await.unwrap(),
            script,
            folder,
        }
    }

    pub(crate) fn join_file(&self) -> Join {
        serde_json::from_slice(&std::fs::read(self.folder.path().join("join.json")).unwrap()).unwrap()
    }

    /// Lets the run go on while `play` does.
    pub(crate) async fn during<T>(&self, play: impl Future<Output = T>) -> T {
        tokio::select! {
            ending = self.coordinator.run() => panic!("the run ended early: {ending:?}"),
            outcome = tokio::time::timeout(DEADLINE, play) => outcome.unwrap(),
        }
    }

    pub(crate) async fn finish(self) -> Ended {
        let error = tokio::time::timeout(DEADLINE, self.coordinator.run()).await.unwrap().err();
        self.close(error).await
    }

    pub(crate) async fn close(self, error: Option<mixtrace_coordinator::Error>) -> Ended {
        let status = self.coordinator.close(error.as_ref()).await.unwrap();
        let answers = self.script.points.iter().map(|(_, answers)| answers.lock().unwrap().clone()).collect();
        Ended { error, status, answers, recorded: self.script.recorded.lock().unwrap().clone() }
    }
}

/// A real worker, in this process, that joins through the file or folder at `path`.
pub(crate) fn worker(path: PathBuf, patience: Duration) -> JoinHandle<Result<u64, mixtrace_worker::Error>> {
    let settings = mixtrace_worker::Settings { name: "test".to_owned(), threads: 2, patience };
    tokio::spawn(async move { mixtrace_worker::work(&Source::Join(path), &settings, pending()).await })
}

pub(crate) fn hello() -> Hello {
    Hello {
        version: VERSION.to_owned(),
        numerics: NUMERICS,
        name: "puppet".to_owned(),
        threads: 1,
        holding: Vec::new(),
    }
}

/// A session in which the test says what a worker would, or would not.
#[derive(Debug)]
pub(crate) struct Puppet {
    reports: mpsc::Sender<Report>,
    orders: Streaming<Orders>,
}

impl Puppet {
    pub(crate) async fn join(transport: Transport, hello: Hello) -> Result<Self, tonic::Status> {
        let (reports, stream) = mpsc::channel(16);
        reports.send(Report { hello: Some(hello), ..Report::default() }).await.unwrap();
        let orders = CoordinatorClient::new(transport).work(ReceiverStream::new(stream)).await?.into_inner();
        Ok(Self { reports, orders })
    }

    pub(crate) async fn next_task(&mut self) -> Assignment {
        loop {
            if let Some(task) = self.orders.message().await.unwrap().unwrap().tasks.pop() {
                return task;
            }
        }
    }

    pub(crate) async fn say(&self, key: &[u8], result: outcome::Result) {
        let outcome = Outcome { key: key.to_vec().into(), micros: 1, result: Some(result) };
        self.reports.send(Report { outcomes: vec![outcome], ..Report::default() }).await.unwrap();
    }

    /// Why the coordinator ended the session.
    pub(crate) async fn refusal(mut self) -> tonic::Status {
        loop {
            match self.orders.message().await {
                Ok(orders) => assert!(orders.is_some(), "the session ended with no reason"),
                Err(status) => return status,
            }
        }
    }
}
