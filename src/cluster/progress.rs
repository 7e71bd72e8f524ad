//! The progress of a run: a bar on a terminal, and a line now and then elsewhere.

use std::convert::Infallible;
use std::time::Duration;

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use mixtrace_coordinator::{Coordinator, Status};
use tokio::time::sleep;
use tracing::info;

use super::logging::BAR;

const REDRAW: Duration = Duration::from_millis(200);
const FIRST_LINE: Duration = Duration::from_secs(5);
/// Lines grow rarer up to this gap, so that the log of a week stays short.
const LONGEST_GAP: Duration = Duration::from_secs(300);

/// Shows the progress until it is dropped.
pub(super) async fn show(coordinator: &Coordinator) -> Infallible {
    match BAR.get() {
        Some(bar) => draw(coordinator, Shown::new(bar)).await,
        None => log(coordinator).await,
    }
}

async fn draw(coordinator: &Coordinator, shown: Shown<'_>) -> Infallible {
    let bar = shown.0;
    loop {
        sleep(REDRAW).await;
        let status = coordinator.status();
        let outlook = match time_left(&status) {
            _ if status.tasks == 0 => "planning".to_owned(),
            _ if status.tasks_done == status.tasks_expected => "combining answers".to_owned(),
            _ if status.workers.is_empty() => "waiting for workers".to_owned(),
            Some(left) => format!("about {left} left"),
            None => "time left unknown".to_owned(),
        };
        bar.update(|state| {
            state.set_len(status.tasks_expected.max(1));
            state.set_pos(status.tasks_done);
        });
        bar.set_message(format!("{}, {outlook}", counts(&status)));
    }
}

async fn log(coordinator: &Coordinator) -> Infallible {
    let mut gap = FIRST_LINE;
    loop {
        sleep(gap).await;
        gap = (gap * 5 / 4).min(LONGEST_GAP);
        let status = coordinator.status();
        info!(
            tasks_done = status.tasks_done,
            tasks_expected = status.tasks_expected,
            points_done = status.points_done,
            points = status.points,
            workers = status.workers.len(),
            seconds_left = status.seconds_left.map(|seconds| seconds.round() as u64),
            "progress"
        );
    }
}

/// Such as "3 of 12 points, 410 of about 1,600 tasks".
pub(super) fn counts(status: &Status) -> String {
    let about = if status.tasks_expected > status.tasks { "about " } else { "" };
    let tasks =
        format!("{} of {about}{} tasks", HumanCount(status.tasks_done), HumanCount(status.tasks_expected));
    if status.points > 1 {
        format!("{} of {} points, {tasks}", status.points_done, status.points)
    } else {
        tasks
    }
}

pub(super) fn time_left(status: &Status) -> Option<HumanDuration> {
    // HumanDuration overflows near the longest Duration.
    Duration::try_from_secs_f64(status.seconds_left?.ceil().min(1e12)).ok().map(HumanDuration)
}

/// The bar while it is on the screen.
struct Shown<'a>(&'a ProgressBar);

impl<'a> Shown<'a> {
    fn new(bar: &'a ProgressBar) -> Self {
        bar.set_style(ProgressStyle::with_template("{bar:24} {wide_msg}").expect("the template is valid"));
        bar.set_draw_target(ProgressDrawTarget::stderr());
        Self(bar)
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
