//! What becomes of tasks: their order, their sizes and their failures.

use mixtrace_common::task::{Blob, Echo, Task};
use mixtrace_coordinator::{Error, Journal, State};
use mixtrace_proto::v1::Hello;
use mixtrace_proto::v1::outcome::Result::{Answer, BadInput, GaveUp, Part};
use tonic::Code;

use crate::scripted::{DEADLINE, GARBAGE, Puppet, Run, echo, hello, worker};
use crate::support::Sandbox;

fn answers_in_journal(sandbox: &Sandbox) -> usize {
    Journal::open(&sandbox.path("run")).unwrap().answers()
}

#[tokio::test]
async fn answers_are_folded_in_order_and_a_grown_run_computes_only_what_is_new() {
    let sandbox = Sandbox::new();
    let text = |point: usize, wave: usize, index: usize| format!("{point} {wave} {index}").into_bytes();
    for (points, reused) in [(7, 0), (9, 7 * 3 * 40)] {
        let waves = |point| (0..3).map(move |wave| (0..40).map(move |index| text(point, wave, index)));
        let script = (0..points).map(|point| waves(point).map(|wave| wave.map(echo).collect()).collect());
        let run = Run::start(&sandbox, script.collect()).await;
        let worker = worker(sandbox.path("run"), DEADLINE);
        let ended = run.finish().await;
        assert!(ended.error.is_none());
        assert_eq!(
            ended.answers,
            (0..points).map(|point| waves(point).flatten().collect()).collect::<Vec<Vec<_>>>()
        );
        assert_eq!(ended.recorded, Vec::from_iter(0..points));
        let computed = points as u64 * 3 * 40 - reused;
        assert_eq!((ended.status.tasks_reused, ended.status.tasks_computed), (reused, computed));
        assert_eq!(worker.await.unwrap().unwrap(), computed);
    }
}

#[tokio::test]
async fn a_task_that_several_points_share_is_computed_once() {
    let sandbox = Sandbox::new();
    let run = Run::start(&sandbox, vec![vec![vec![echo("a"), echo("a"), echo("b")]]; 5]).await;
    let worker = worker(sandbox.path("run"), DEADLINE);
    assert_eq!(run.finish().await.answers, vec![[b"a", b"a", b"b"]; 5]);
    assert_eq!(worker.await.unwrap().unwrap(), 2);
}

#[tokio::test]
async fn a_wave_larger_than_the_schedulers_window_completes() {
    let sandbox = Sandbox::new();
    let run =
        Run::start(&sandbox, vec![vec![(0..72_000u32).map(|index| echo(index.to_le_bytes())).collect()]])
            .await;
    worker(sandbox.path("run"), DEADLINE);
    let ended = run.finish().await;
    assert!(ended.answers[0].iter().eq(&Vec::from_iter((0..72_000u32).map(u32::to_le_bytes))));
    assert_eq!((ended.status.tasks_done, ended.status.state), (72_000, State::Finished));
}

#[tokio::test]
async fn inputs_and_answers_larger_than_a_message_need_no_shared_folder() {
    let sandbox = Sandbox::new();
    let pattern = |size: usize| Vec::from_iter((0..size).map(|index| (index % 251) as u8));
    // A worker checks each input against its hash, so an answer shows that they all arrived whole.
    let inputs = vec![Blob::new(pattern(9 << 20)), Blob::new(Vec::new())];
    let large = Task::new(&Echo(pattern(2 << 20)), inputs).unwrap();
    let run = Run::start(&sandbox, vec![vec![vec![echo("played")], vec![large, echo("")]]]).await;
    run.during(async {
        let mut puppet = Puppet::join(run.coordinator.local_transport(), hello()).await.unwrap();
        let key = puppet.next_task().await.key;
        for part in pattern(6 << 20).chunks(1 << 20) {
            puppet.say(&key, Part(part.to_vec().into())).await;
        }
        puppet.say(&key, Answer(Vec::new().into())).await;
        puppet.next_task().await;
    })
    .await;
    sandbox.write("elsewhere/copy.json", sandbox.read("run/join.json"));
    worker(sandbox.path("elsewhere/copy.json"), DEADLINE);
    assert!(run.finish().await.answers == [[pattern(6 << 20), pattern(2 << 20), Vec::new()]]);
}

#[tokio::test]
async fn a_task_that_keeps_crashing_fails_the_run_with_a_command_that_replays_it() {
    let sandbox = Sandbox::new();
    let broken = Task { work: vec![0xff; 9], inputs: vec![Blob::new(b"input".to_vec())] };
    let cause = mixtrace_common::kinds::compute(&broken).unwrap_err().to_string();
    let run = Run::start(&sandbox, vec![vec![vec![echo("fine"), broken.clone()]]]).await;
    let worker = worker(sandbox.path("run"), DEADLINE);
    let ended = run.finish().await;
    assert_eq!(ended.status.state, State::Failed);
    worker.await.unwrap().unwrap();

    let message = ended.status.error.unwrap();
    assert!(
        message.contains(&format!("crashed 3 times: {cause}")) && message.contains("at point 0"),
        "{message}"
    );
    let saved = message.split_once("mixtrace replay ").unwrap().1.trim_matches('\'');
    assert_eq!(mixtrace_coordinator::load_task(saved.as_ref()).unwrap().key(), broken.key());
    assert!(sandbox.run(&["replay", saved]).exits(1).stderr.contains(&cause));
    sandbox.run(&["replay", "run/join.json"]).refuses(&["not a task"]);
}

#[tokio::test]
async fn bad_input_and_a_hopeless_search_end_the_run_at_the_first_report() {
    for (result, is_bad_input) in
        [(BadInput("row 7\x1b".to_owned()), true), (GaveUp("row 7".to_owned()), false)]
    {
        let sandbox = Sandbox::new();
        let run = Run::start(&sandbox, vec![vec![vec![echo("a")]]]).await;
        let mut puppet = Puppet::join(run.coordinator.local_transport(), hello()).await.unwrap();
        let task = run.during(puppet.next_task()).await;
        puppet.say(&task.key, result).await;
        let error = run.finish().await.error.unwrap();
        assert_eq!(error.to_string(), "row 7\n    in the sweep, at point 0");
        assert_eq!(error.is_bad_input(), is_bad_input);
    }
}

#[tokio::test]
async fn two_different_answers_fail_the_run_and_neither_is_kept() {
    let sandbox = Sandbox::new();
    let (task, unanswered) = (echo("a"), echo("b"));
    let run = Run::start(&sandbox, vec![vec![vec![task.clone(), unanswered]]]).await;
    let mut puppets = Vec::new();
    for _ in 0..2 {
        let holder = Hello { holding: vec![task.key().to_vec().into()], ..hello() };
        puppets.push(Puppet::join(run.coordinator.local_transport(), holder).await.unwrap());
    }
    puppets[0].say(&task.key(), Answer("a".into())).await;
    puppets[1].say(&task.key(), Answer("not a".into())).await;
    assert!(matches!(run.finish().await.error, Some(Error::Disagreement { .. })));
    assert_eq!(answers_in_journal(&sandbox), 0);
}

#[tokio::test]
async fn an_unreadable_answer_does_not_stop_the_next_run() {
    let sandbox = Sandbox::new();
    let run = Run::start(&sandbox, vec![vec![vec![echo(GARBAGE)]]]).await;
    worker(sandbox.path("run"), DEADLINE);
    assert!(run.finish().await.error.unwrap().to_string().contains("discarded the answer"));
    assert_eq!(answers_in_journal(&sandbox), 0);
}

#[tokio::test]
async fn an_answer_from_before_a_restart_is_handed_in_and_not_computed_again() {
    let sandbox = Sandbox::new();
    let script = vec![vec![vec![echo("a")]]];
    let run = Run::start(&sandbox, script.clone()).await;
    let mut puppet = Puppet::join(run.coordinator.local_transport(), hello()).await.unwrap();
    let key = run.during(puppet.next_task()).await.key;
    assert_eq!(run.close(Some(Error::Interrupted)).await.status.state, State::Stopped);

    let run = Run::start(&sandbox, script).await;
    let holder = Hello { holding: vec![key.clone()], ..hello() };
    let puppet = Puppet::join(run.coordinator.local_transport(), holder).await.unwrap();
    puppet.say(&key, Answer("meanwhile".into())).await;
    assert_eq!(run.finish().await.answers, [[b"meanwhile"]]);
}

#[tokio::test]
async fn a_worker_that_breaks_the_protocol_loses_its_session_and_harms_nothing() {
    let sandbox = Sandbox::new();
    let (own, other) = (echo("a").key(), echo("b").key());
    let run = Run::start(&sandbox, vec![vec![vec![echo("a")]]]).await;
    let answer = || Answer("forged".into());
    let breaches: [Vec<(&[u8], _)>; 4] = [
        vec![(&other, answer())],
        vec![(&own[..31], answer())],
        vec![(&own, Part("x".into())), (&other, answer())],
        vec![(&own, Part("x".into())), (&own, GaveUp(String::new()))],
    ];
    run.during(async {
        for breach in breaches {
            let mut puppet = Puppet::join(run.coordinator.local_transport(), hello()).await.unwrap();
            puppet.next_task().await;
            for (key, result) in breach {
                puppet.say(key, result).await;
            }
            assert_eq!(puppet.refusal().await.code(), Code::InvalidArgument);
        }
        for hello in [
            Hello { threads: 0, ..hello() },
            Hello { threads: u32::MAX, ..hello() },
            Hello { holding: vec!["short".into()], ..hello() },
            Hello { holding: vec![own.to_vec().into(); 40_000], ..hello() },
            Hello { name: "n".repeat(5 << 20), ..hello() },
        ] {
            Puppet::join(run.coordinator.local_transport(), hello).await.unwrap_err();
        }
    })
    .await;
    worker(sandbox.path("run"), DEADLINE);
    assert_eq!(run.finish().await.answers, [[b"a"]]);
    assert_eq!(answers_in_journal(&sandbox), 1);
}
