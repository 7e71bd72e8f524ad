//! Public logs, against values that numpy gave on them.

use mixtrace_common::experiment::Attack;

use crate::support::{Sandbox, real_data, rows};
use crate::{mse, run};

#[test]
#[ignore = "needs MIXTRACE_DATA"]
fn public_logs_give_the_expected_errors_and_em_beats_them() {
    let expected = rows(&std::fs::read_to_string(real_data("expected.csv")).unwrap());
    assert_eq!(expected.len(), 12);
    let mut gains = 1.0;
    for row in &expected {
        let columns = match row.text("log") {
            "gowalla-nyc.tsv.gz" => "columns = { sender = 1, receiver = 5, time = 2 }",
            "out.radoslaw_email_email.gz" => "columns = { sender = 1, receiver = 2, time = 4 }",
            _ => "",
        };
        let mix = match row.text("mix") {
            "100" => crate::threshold(100),
            period => format!("kind = 'timed', period = '{period}'"),
        };
        let traffic = format!("log = {:?}\ntop_senders = 500\n{columns}", real_data(row.text("log")));
        let findings = run(&Sandbox::new(), "out", &mix, &traffic, "attacks = ['lsda', 'em']");
        let (evaluation, rank) = (findings.evaluation.unwrap(), findings.rank.unwrap());
        let counts =
            [findings.rounds as u32, findings.senders, findings.receivers, rank.rank, findings.steady];
        let names = ["rounds", "senders", "receivers", "rank", "steady"];
        assert_eq!(counts.map(f64::from), names.map(|name| row.number(name)), "{row:?}");
        assert!(rank.unidentifiable >= findings.senders - rank.rank);
        assert_eq!(rank.unidentifiable == 0, rank.rank == findings.senders);

        let (lsda, em) = (mse(&evaluation, Attack::Lsda), mse(&evaluation, Attack::Em));
        let predicted = evaluation.predictions.last().unwrap();
        for (name, value) in [
            ("lsda_mse", lsda),
            ("multinomial", predicted.multinomial.unwrap()),
            ("max_variance", predicted.max_variance.unwrap()),
            ("background_mse", evaluation.background_mse),
        ] {
            assert!((value / row.number(name) - 1.0).abs() < 1e-5, "{name} is {value} in {row:?}");
        }
        assert!(em < lsda && em < evaluation.background_mse, "em has {em} in {row:?}");
        gains *= lsda / em;
    }
    assert!(gains > 5.0_f64.powi(12));
}

#[test]
#[ignore = "needs MIXTRACE_DATA"]
fn em_is_not_misled_by_quick_replies() {
    let traffic = format!("log = {:?}\ntop_senders = 500", real_data("email-Eu-core-temporal.txt.gz"));
    let evaluation = crate::evaluate(&crate::threshold(100), &traffic, "attacks = ['em']\ncheckpoints = 1");
    assert!(mse(&evaluation, Attack::Em) < 1.25 * 0.0035, "{evaluation:?}");
}

#[test]
#[ignore = "needs MIXTRACE_DATA"]
fn em_exposes_college_students_through_a_network() {
    let (sandbox, log) = (Sandbox::new(), real_data("CollegeMsg.txt.gz"));
    let options =
        "--top-senders 200 --layers 3,3,3 --mean-delay 10min --attacks em --set disclosure.checkpoints=1";
    let start = ["disclose", log.to_str().unwrap(), "--out", "out"];
    sandbox.run(&start.into_iter().chain(options.split(' ')).collect::<Vec<_>>()).exits(0);
    let mean = sandbox.table("out/errors.csv").iter().map(|row| row.number("mse")).sum::<f64>() / 200.0;
    let found = sandbox.table("out/curve.csv")[0].number("top_found");
    assert!(mean <= 0.019 && found >= 0.72, "{mean} {found}");
}
