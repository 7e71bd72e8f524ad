//! The threads that compute.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use mixtrace_common::Error;
use mixtrace_common::task::{Digest, Task};
use mixtrace_proto::v1::Outcome;
use mixtrace_proto::v1::outcome::Result::{Answer, BadInput, Crash, GaveUp};
use mixtrace_proto::{Bytes, MAX_CONTENT_BYTES};
use rustc_hash::FxHashSet;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::debug;

const STACK_BYTES: usize = 16 << 20;
const MAX_MESSAGE_CHARS: usize = 4096;

pub(crate) struct Pool {
    shared: Arc<Shared>,
    pub finished: UnboundedReceiver<(Digest, Outcome)>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    stirred: Condvar,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<(Digest, Task)>,
    is_closed: bool,
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn next(&self) -> Option<(Digest, Task)> {
        let queue = self.stirred.wait_while(self.queue(), |queue| queue.tasks.is_empty() && !queue.is_closed);
        queue.unwrap_or_else(PoisonError::into_inner).tasks.pop_front()
    }
}

impl Pool {
    pub(crate) fn new(threads: usize) -> std::io::Result<Self> {
        let (sender, finished) = unbounded_channel();
        let pool = Self { shared: Arc::default(), finished };
        for _ in 0..threads {
            let (shared, sender) = (pool.shared.clone(), sender.clone());
            let thread = std::thread::Builder::new().name("compute".to_owned()).stack_size(STACK_BYTES);
            thread.spawn(move || compute_all(&shared, &sender))?;
        }
        Ok(pool)
    }

    pub(crate) fn push(&self, tasks: Vec<(Digest, Task)>) {
        let count = tasks.len();
        self.shared.queue().tasks.extend(tasks);
        match count {
            0 => {}
            1 => self.shared.stirred.notify_one(),
            _ => self.shared.stirred.notify_all(),
        }
    }

    /// Takes back those of `keys` that have not started.
    pub(crate) fn withdraw(&self, keys: &FxHashSet<Digest>) -> Vec<Digest> {
        let mut withdrawn = Vec::new();
        self.shared.queue().tasks.retain(|(key, _)| {
            withdrawn.extend(keys.get(key));
            !keys.contains(key)
        });
        withdrawn
    }
}

/// A task cannot be stopped, so each thread ends after its current one and nobody waits for it.
impl Drop for Pool {
    fn drop(&mut self) {
        *self.shared.queue() = Queue { tasks: VecDeque::new(), is_closed: true };
        self.shared.stirred.notify_all();
    }
}

/// Tasks should be shorter, so that they spread evenly and a lost one costs little.
const LONG: Duration = Duration::from_secs(5);

fn compute_all(shared: &Shared, finished: &UnboundedSender<(Digest, Outcome)>) {
    while let Some((key, task)) = shared.next() {
        finished.send((key, compute(&key, task))).ok();
    }
}

fn compute(key: &Digest, task: Task) -> Outcome {
    let brief = |message: &str| message.chars().take(MAX_MESSAGE_CHARS).collect();
    let started = Instant::now();
    let result = match catch_unwind(AssertUnwindSafe(|| {
        (task.key() == *key).then(|| mixtrace_common::kinds::compute(&task))
    })) {
        Ok(None) => Crash("the task does not match its key".to_owned()),
        Ok(Some(Ok(answer))) if answer.len() > MAX_CONTENT_BYTES => BadInput(format!(
            "an answer is larger than {} GiB; make the experiment smaller",
            MAX_CONTENT_BYTES >> 30
        )),
        Ok(Some(Ok(answer))) => Answer(answer.into()),
        Ok(Some(Err(error))) if error.is_bad_input() => BadInput(brief(&error.to_string())),
        Ok(Some(Err(error @ Error::GaveUp(_)))) => GaveUp(brief(&error.to_string())),
        Ok(Some(Err(error))) => Crash(brief(&error.to_string())),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Crash(brief(text.unwrap_or("a panic")))
        }
    };
    let took = started.elapsed();
    if took >= LONG {
        debug!(seconds = took.as_secs_f64(), kind = task.work.first(), "a task took long");
    }
    Outcome { key: Bytes::copy_from_slice(key), micros: took.as_micros() as u64, result: Some(result) }
}
