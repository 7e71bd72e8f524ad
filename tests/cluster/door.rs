//! Who gets in at the coordinator's port.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use mixtrace_common::NUMERICS;
use mixtrace_coordinator::Journal;
use mixtrace_proto::v1::coordinator_client::CoordinatorClient;
use mixtrace_proto::v1::{Hello, Input, Outcome, Report, outcome};
use mixtrace_proto::{Join, VERSION};
use mixtrace_worker::Error;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Request};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::scripted::{DEADLINE, Puppet, Run, echo, hello, worker};
use crate::support::Sandbox;

pub(crate) fn with_tls(join: &Join) -> Channel {
    let tls = ClientTlsConfig::new()
        .ca_certificate(Certificate::from_pem(&join.certificate))
        .domain_name("mixtrace");
    Endpoint::from_shared(format!("https://{}", join.addresses[0]))
        .unwrap()
        .tls_config(tls)
        .unwrap()
        .connect_lazy()
}

pub(crate) fn without_tls(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

pub(crate) async fn is_serving(channel: Channel) -> bool {
    let response = HealthClient::new(channel).check(HealthCheckRequest::default()).await;
    response.is_ok_and(|response| response.into_inner().status() == ServingStatus::Serving)
}

fn bearing<T>(message: T, authorization: Option<&str>) -> Request<T> {
    let mut request = Request::new(message);
    if let Some(value) = authorization {
        request.metadata_mut().insert("authorization", value.parse().unwrap());
    }
    request
}

/// A whole session that hands in `answer` to the task `echo("a")`.
fn handing_in(answer: &'static str) -> impl tokio_stream::Stream<Item = Report> {
    let key = mixtrace_proto::Bytes::from(echo("a").key().to_vec());
    let outcome =
        Outcome { key: key.clone(), micros: 1, result: Some(outcome::Result::Answer(answer.into())) };
    tokio_stream::iter([
        Report { hello: Some(Hello { holding: vec![key], ..hello() }), ..Report::default() },
        Report { outcomes: vec![outcome], ..Report::default() },
    ])
}

#[tokio::test]
async fn without_the_token_or_tls_nobody_gets_a_task_or_hands_in_an_answer() {
    let sandbox = Sandbox::new();
    let run = Run::start(&sandbox, vec![vec![vec![echo("a")]]]).await;
    let join = run.join_file();
    let right = join.token.bearer();
    let (wrong, longer) = (format!("Bearer {}", "0".repeat(64)), format!("{right}0"));
    let mut client = CoordinatorClient::new(with_tls(&join));
    run.during(async {
        for token in
            [None, Some(""), Some("Bearer"), Some(&wrong), Some(&longer), Some(&right[..right.len() - 1])]
        {
            let refusal = client.work(bearing(handing_in("forged"), token)).await.unwrap_err();
            assert_eq!(refusal.code(), Code::Unauthenticated);
            let refusal =
                client.fetch(bearing(Input { digest: vec![0; 32].into() }, token)).await.unwrap_err();
            assert_eq!(refusal.code(), Code::Unauthenticated);
        }
        let mut plain = CoordinatorClient::new(without_tls(&join.addresses[0]));
        plain.work(bearing(handing_in("forged"), Some(&right))).await.unwrap_err();
        assert!(is_serving(with_tls(&join)).await);
    })
    .await;
    assert_eq!(Journal::open(&sandbox.path("run")).unwrap().answers(), 0);

    let _session = client.work(bearing(handing_in("admitted"), Some(&right))).await.unwrap();
    assert_eq!(run.finish().await.answers, [[b"admitted"]]);
}

#[tokio::test]
async fn a_worker_needs_the_right_token_and_trusts_only_the_pinned_certificate() {
    let (sandbox, other_sandbox) = (Sandbox::new(), Sandbox::new());
    let run = Run::start(&sandbox, vec![vec![vec![echo("a")]]]).await;
    let (join, other) = (run.join_file(), Run::start(&other_sandbox, Vec::new()).await.join_file());
    let attempt = async |join: Join| {
        sandbox.write("edited.json", serde_json::to_vec(&join).unwrap());
        worker(sandbox.path("edited.json"), Duration::ZERO).await.unwrap().unwrap_err()
    };
    run.during(async {
        let error = attempt(Join { token: other.token.clone(), ..join.clone() }).await;
        assert!(matches!(&error, Error::Refused(reason) if reason.contains("token")), "{error}");
        let error = attempt(Join { certificate: other.certificate.clone(), ..join.clone() }).await;
        assert!(matches!(&error, Error::GaveUp { reason, .. } if reason.contains("certificate")), "{error}");
    })
    .await;
    assert_eq!(run.coordinator.status().tasks_computed, 0);
}

#[tokio::test]
async fn a_worker_of_another_release_is_refused_with_both_versions_named() {
    let sandbox = Sandbox::new();
    let run = Run::start(&sandbox, vec![vec![vec![echo("a")]]]).await;
    for hello in [Hello { version: "9.9.9".to_owned(), ..hello() }, Hello { numerics: 999, ..hello() }] {
        let theirs = format!("worker is mixtrace {} (numerics {})", hello.version, hello.numerics);
        let ours = format!("coordinator is mixtrace {VERSION} (numerics {NUMERICS})");
        let refusal = Puppet::join(run.coordinator.local_transport(), hello).await.unwrap_err();
        assert_eq!(refusal.code(), Code::FailedPrecondition);
        assert!(refusal.message().contains(&theirs) && refusal.message().contains(&ours), "{refusal}");
    }
}

#[tokio::test]
async fn credentials_are_private_outlast_a_restart_and_end_with_the_run() {
    let sandbox = Sandbox::new();
    let start = || Run::start(&sandbox, vec![vec![vec![echo("a")]]]);
    let secret = |join: Join| (join.token.bearer(), join.certificate);
    let run = start().await;
    let first = secret(run.join_file());
    for file in ["run/join.json", "run/coordinator/secrets.json"] {
        assert_eq!(sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    run.close(Some(mixtrace_coordinator::Error::Interrupted)).await;

    let run = start().await;
    assert!(secret(run.join_file()) == first);
    worker(sandbox.path("run"), DEADLINE);
    run.finish().await;
    assert!(!sandbox.path("run/coordinator/secrets.json").exists());
    assert_eq!(worker(sandbox.path("run"), Duration::ZERO).await.unwrap().unwrap(), 0);

    let next = secret(start().await.join_file());
    assert!(next.0 != first.0 && next.1 != first.1);
}
