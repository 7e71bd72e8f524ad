//! Every table of a small log, against the definitions computed the slow, dense way.

use mixtrace_common::finding::Finding;
use mixtrace_common::measure::Measure;
use nalgebra::DMatrix;

use crate::support::{Row, Sandbox};
use crate::{assert_close, bursty_messages, log_of, run, threshold};

const SENDERS: usize = 37;
const RECEIVERS: usize = 23;
const SIZE: usize = 12;

/// U, Y and the true profiles after some rounds.
struct Dense {
    u: DMatrix<f64>,
    y: DMatrix<f64>,
    truth: DMatrix<f64>,
}

impl Dense {
    fn new(messages: &[(usize, usize)], rounds: usize) -> Self {
        let (mut u, mut y) = (DMatrix::zeros(rounds, SENDERS), DMatrix::zeros(rounds, RECEIVERS));
        let mut links = DMatrix::<f64>::zeros(SENDERS, RECEIVERS);
        for (index, &(sender, receiver)) in messages[..rounds * SIZE].iter().enumerate() {
            u[(index / SIZE, sender)] += 1.0;
            y[(index / SIZE, receiver)] += 1.0;
            links[(sender, receiver)] += 1.0;
        }
        let truth = DMatrix::from_fn(SENDERS, RECEIVERS, |i, j| links[(i, j)] / links.row(i).sum().max(1.0));
        Self { u, y, truth }
    }

    fn inverse(&self) -> DMatrix<f64> {
        self.u.clone().pseudo_inverse(1e-9).unwrap()
    }

    fn sda(&self) -> DMatrix<f64> {
        DMatrix::from_fn(SENDERS, RECEIVERS, |i, j| {
            let (own, others): (Vec<usize>, Vec<usize>) =
                (0..self.u.nrows()).partition(|&r| self.u[(r, i)] > 0.0);
            let received = |rounds: &[usize]| rounds.iter().map(|&r| self.y[(r, j)]).sum::<f64>();
            let sent = self.u.column(i).sum();
            let background = received(&others) / (others.len() * SIZE) as f64;
            (received(&own) - ((own.len() * SIZE) as f64 - sent) * background) / sent
        })
    }
}

fn index(row: &Row, column: &str) -> usize {
    row.text(column)[1..].parse().unwrap()
}

fn attacked(rounds: usize, settings: &str) -> (Sandbox, Vec<(usize, usize)>) {
    // The last five messages fill no round.
    let messages = bursty_messages(1, rounds * SIZE + 5, SENDERS, RECEIVERS);
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", log_of(&messages));
    run(&sandbox, "out", &threshold(SIZE), "log = 'log.csv'", settings);
    (sandbox, messages)
}

fn profiles(sandbox: &Sandbox, attack: &str) -> DMatrix<f64> {
    let mut profiles = DMatrix::zeros(SENDERS, RECEIVERS);
    for row in sandbox.table("out/profiles.csv").iter().filter(|row| row.text("attack") == attack) {
        profiles[(index(row, "sender"), index(row, "receiver"))] = row.number("probability");
    }
    profiles
}

/// The early checkpoints have fewer rounds than senders, and the receivers are split five ways.
#[test]
fn lsda_is_the_minimum_norm_solution_at_every_checkpoint() {
    let (sandbox, messages) = attacked(90, "attacks = ['lsda']\nreceivers_per_task = 5");
    let (errors, curve) = (sandbox.table("out/errors.csv"), sandbox.table("out/curve.csv"));
    assert_eq!(curve.len(), 10);
    for (tenth, point) in (1..).zip(&curve) {
        let dense = Dense::new(&messages, 9 * tenth);
        let inverse = dense.inverse();
        let (estimates, projection) = (&inverse * &dense.y, &inverse * &dense.u);
        let uniformities = dense.truth.component_mul(&dense.truth).column_sum().map(|sum| 1.0 - sum);
        let noise = [&dense.u * &uniformities, dense.u.component_mul(&dense.u) * &uniformities];
        let mut steady = Vec::new();
        for row in errors.iter().filter(|row| row.number("rounds") == (9 * tenth) as f64) {
            let i = index(row, "sender");
            assert_close(row.number("mse"), (estimates.row(i) - dense.truth.row(i)).norm_squared(), "mse");
            assert_eq!(row.text("identifiable") == "true", projection[(i, i)] > 1.0 - 1e-9, "{row:?}");
            let found = dense.truth[(i, estimates.row(i).transpose().imax())] == dense.truth.row(i).max();
            assert!(tenth < 5 || (row.text("top_found") == "true") == found, "{row:?}");
            for (column, noise) in ["given_multinomial", "given_max_variance"].into_iter().zip(&noise) {
                assert_close(row.number(column), inverse.row(i).map(|w| w * w).tr_dot(noise), column);
            }
            steady.extend((row.text("steady") == "true").then(|| row.number("mse")));
        }
        assert_close(point.number("mse"), steady.iter().sum::<f64>() / steady.len() as f64, "curve");
    }
    assert!(errors.iter().any(|row| row.text("identifiable") == "false"));
}

/// There are enough rounds for LSDA to take them in several stretches.
#[test]
fn profiles_meet_their_definitions() {
    let (sandbox, messages) = attacked(5000, "receivers_per_task = 10");
    let dense = Dense::new(&messages, 5000);
    let solution = dense.u.tr_mul(&dense.u).lu().solve(&dense.u.tr_mul(&dense.y)).unwrap();
    assert!((profiles(&sandbox, "lsda") - solution).amax() < 1e-8);
    assert!((profiles(&sandbox, "sda") - dense.sda()).amax() < 1e-8);
    let frequencies = dense.y.row_sum() / dense.y.sum();
    assert!(profiles(&sandbox, "background").row_iter().all(|row| (row - &frequencies).amax() < 1e-8));

    let errors = sandbox.table("out/errors.csv");
    for attack in ["constrained", "em"] {
        let estimates = profiles(&sandbox, attack);
        assert!(estimates.min() >= 0.0 && estimates.column_sum().iter().all(|sum| (sum - 1.0).abs() < 1e-5));
        for row in errors.iter().filter(|row| row.text("attack") == attack && row.text("rounds") == "5000") {
            let i = index(row, "sender");
            assert_close(row.number("mse"), (estimates.row(i) - dense.truth.row(i)).norm_squared(), attack);
        }
    }

    // At the constrained optimum, no sender gains by moving probability to her steepest receiver.
    let gap = |estimates: DMatrix<f64>| {
        let descent = dense.u.tr_mul(&(&dense.y - &dense.u * &estimates));
        let gain = |i| {
            (descent.row(i).max() - descent.row(i).dot(&estimates.row(i))) / dense.u.column(i).norm_squared()
        };
        (0..SENDERS).map(gain).fold(0.0, f64::max)
    };
    assert!(gap(profiles(&sandbox, "constrained")) < 2e-4);
    assert!(gap(profiles(&sandbox, "em")) > 2e-3);
}

#[test]
fn the_statistics_of_the_inputs_meet_their_definitions() {
    let (sandbox, messages) = attacked(60, "attacks = ['background']");
    let u = Dense::new(&messages, 60).u;
    let rounds: Vec<Vec<f64>> = u.row_iter().map(|row| row.iter().copied().collect()).collect();
    let covariance = |left: &[usize], right: &[usize]| {
        let (mut a, mut b, mut both) = (0.0, 0.0, 0.0);
        for round in &rounds {
            let [x, y] = [left, right].map(|senders| senders.iter().map(|&k| round[k]).product::<f64>());
            (a, b, both) = (a + x / 60.0, b + y / 60.0, both + x * y / 60.0);
        }
        (both - a * b).abs()
    };
    let terms = ["k k", "k m", "kk k", "km k", "kk m", "km n", "kk kk", "kk km", "kk mm", "kk mn"];
    let triples = (0..SENDERS.pow(3)).map(|n| [n % SENDERS, n / SENDERS % SENDERS, n / SENDERS / SENDERS]);
    let triples: Vec<_> = triples.filter(|[k, m, n]| k != m && m != n && k != n).collect();
    for (term, row) in terms.iter().zip(sandbox.table("out/covariances.csv")) {
        let (left, right) = term.split_once(' ').unwrap();
        let mut known = std::collections::BTreeMap::new();
        let value = |triple: &[usize; 3]| {
            let sides = [left, right]
                .map(|side| side.chars().map(|c| triple["kmn".find(c).unwrap()]).collect::<Vec<_>>());
            *known.entry(sides.clone()).or_insert_with(|| covariance(&sides[0], &sides[1]))
        };
        assert_close(
            row.number("mean_absolute"),
            triples.iter().map(value).sum::<f64>() / triples.len() as f64,
            term,
        );
    }

    let bins = sandbox.table("out/inputs.csv");
    for (count, bin) in bins.iter().enumerate() {
        let share = u.iter().filter(|&&x| x == count as f64).count() as f64 / u.len() as f64;
        assert_close(bin.number("observed"), share, "histogram");
    }
    let silent = u.row_sum().map(|sent| (1.0 - sent / u.sum()).powi(SIZE as i32)).mean();
    assert_close(bins[0].number("model"), silent, "model");
    assert_close(bins.iter().map(|bin| bin.number("model")).sum(), 1.0, "model");

    let mut twos = Vec::new();
    for round in messages.chunks_exact(SIZE) {
        for sender in 0..SENDERS {
            let own: Vec<_> = round.iter().filter(|message| message.0 == sender).collect();
            twos.extend((own.len() == 2).then(|| if own[0] == own[1] { 1.0 } else { 2.0 }));
        }
    }
    let recipients = &sandbox.table("out/recipients.csv")[0];
    assert_close(recipients.number("observed"), twos.iter().sum::<f64>() / twos.len() as f64, "recipients");
}

#[test]
fn results_do_not_depend_on_the_workers_and_stay_as_released() {
    let (sandbox, _) = attacked(200, "receivers_per_task = 8");
    for workers in ["1", "3"] {
        sandbox.run(&["run", "e.toml", "--out", workers, "--workers", workers]).exits(0);
        sandbox.assert_same_results("out", workers);
    }
    // If these change on purpose, raise NUMERICS.
    let curve = sandbox.table("out/curve.csv");
    let last: Vec<_> =
        curve.iter().filter(|row| row.text("rounds") == "200").map(|row| row.text("mse")).collect();
    assert_eq!(last, ["0.0456503591", "0.0128771983", "0.0040770169", "0.0700780284", "0.234063784"]);
}

/// The error of `em` on `log` by default, with no self-addressed messages, and with their share left free.
fn em_errors(log: &str) -> [f64; 3] {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", format!("sender,receiver,time\n{log}"));
    [("default", ""), ("none", "self_addressed = false"), ("free", "self_addressed = true")].map(
        |(out, setting)| {
            let settings = format!("attacks = ['em']\ncheckpoints = 1\n{setting}");
            run(&sandbox, out, &threshold(10), "log = 'log.csv'", &settings).evaluation.unwrap().attacks[0]
                .mse
        },
    )
}

/// Both make a user receive whenever she sends. Only a minority of the senders get replies here.
#[test]
fn em_tells_replies_from_messages_to_oneself_by_their_known_share() {
    let (mut replies, mut notes) = (String::new(), String::new());
    for (time, (a, b)) in bursty_messages(2, 4000, 30, 30).into_iter().filter(|(a, b)| a != b).enumerate() {
        replies += &format!("u{a},v{b},{time}\n");
        if a < 6 {
            replies += &format!("w{a}_{},u{a},{time}\n", time % 50);
        }
        notes += &format!("u{a},u{},{time}\n", if time % 5 < 3 { a } else { b });
    }
    let [default, none, free] = em_errors(&replies);
    assert!(default <= 1.25 * none && free > 5.0 * none, "{default} {none} {free}");
    let [default, none, free] = em_errors(&notes);
    assert!(default <= 1.25 * free && none > 5.0 * free, "{default} {none} {free}");
}

/// A timed mix drops its empty rounds, so their number says nothing of the time.
#[test]
fn exposure_is_for_good_and_in_the_time_of_the_log() {
    let messages = bursty_messages(4, 1200, SENDERS, RECEIVERS).into_iter().enumerate();
    let rows = messages.map(|(index, (s, r))| format!("s{s},r{r},{}\n", 500 + index + index / 600 * 9000));
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", rows.collect::<String>());
    let findings = run(&sandbox, "out", "kind = 'timed', period = 10", "log = 'log.csv'", "attacks = ['em']");
    let [curve, errors, exposure] =
        ["curve", "errors", "exposure"].map(|name| sandbox.table(&format!("out/{name}.csv")));
    let times: Vec<f64> = curve.iter().map(|point| point.number("time")).collect();
    assert_eq!(times, [120., 240., 360., 480., 600., 9720., 9840., 9960., 10080., 10200.]);
    assert!(findings.to_string().starts_with("After 120 rounds (2.83 h)"), "{findings}");

    for row in &exposure {
        let own = errors.iter().rev().filter(|own| own.text("sender") == row.text("sender"));
        let since = own.take_while(|own| own.text("top_found") == "true").last();
        assert_eq!(row.text("time"), since.map_or("", |own| own.text("time")));
    }
    let exposed = |time: f64| {
        exposure.iter().filter(|row| row.text("time").parse().is_ok_and(|since: f64| since <= time)).count()
    };
    for point in &curve {
        assert_close(
            point.number("exposed"),
            exposed(point.number("time")) as f64 / exposure.len() as f64,
            "share",
        );
    }
    let half = curve.iter().find(|point| point.number("steady_exposed") >= 0.5).unwrap();
    assert!(exposed(120.0) < exposed(10_200.0));
    assert!(findings.measures().contains(&(Measure::TimeToExposure, Some(half.number("time")))));
}
