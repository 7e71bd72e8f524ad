//! A sound trace passes untouched, and a misfit is refused with the value that would fit.

use mixtrace_common::experiment::Until;
use mixtrace_common::trace::{Builder, Conditions};

use crate::follow::score;
use crate::generate::{Capture, POISSON, POOL, Row, Setup, THRESHOLD, TIMED, UNIFORM};

/// Sound networks of every kind, short and long, empty and full, with bursts and with shuffled ties.
fn sound() -> Vec<Setup> {
    let short = Setup { duration: 4.0, ..Setup::default() };
    let mut setups = vec![
        Setup { duration: 0.5, ..short.clone() },
        Setup { rate: 5.0, duration: 50.0, ..short.clone() },
        Setup { layers: vec![1], rate: 300.0, duration: 2.0, ..short.clone() },
        Setup { burst: 20, ..short.clone() },
        Setup { mix: "{ kind = 'pool', threshold = 2, leave = 0.3 }", ..short.clone() },
    ];
    for mix in [POISSON, THRESHOLD, POOL, TIMED] {
        setups.extend([0.0, 0.001].map(|tick| Setup { mix, tick, ..short.clone() }));
    }
    setups
}

/// The sound traces that are refused or opened, of so many of each setup.
fn false_alarms(each: u64) -> Vec<String> {
    let alarm = |(index, setup): (usize, &Setup), seed| match setup.capture(seed).trace("") {
        Ok(trace) => trace.weights.is_some().then(|| format!("{index}, {seed}: {}", trace.estimates)),
        Err(error) => Some(format!("{index}, {seed}: {error}")),
    };
    sound()
        .iter()
        .enumerate()
        .flat_map(|setup| (0..each).filter_map(move |seed| alarm(setup, seed)))
        .collect()
}

#[test]
fn sound_traces_stay_closed() {
    assert_eq!(false_alarms(100), [""; 0]);
}

/// The same for traces that are open in ways that are not stated.
fn refusals(each: u64) -> Vec<String> {
    let open = Setup { duration: 5.0, lead: 3.1, loss: 0.02, latency: 0.02, ..Setup::default() };
    let mut setups =
        [POISSON, UNIFORM, THRESHOLD, POOL, TIMED].map(|mix| Setup { mix, ..open.clone() }).to_vec();
    setups.extend([
        Setup { edges: true, ..open.clone() },
        Setup { dummies: Some((10.0, Until::Next)), ..open },
    ]);
    let refusal = |(index, setup): (usize, &Setup), seed| {
        Some(format!("{index}, {seed}: {}", setup.capture(seed).trace("").err()?))
    };
    setups
        .iter()
        .enumerate()
        .flat_map(|setup| (0..each).filter_map(move |seed| refusal(setup, seed)))
        .collect()
}

#[test]
fn open_traces_are_accepted() {
    assert_eq!(refusals(5), [""; 0]);
}

#[test]
#[ignore = "measures the rate of false alarms, in about a minute"]
fn sound_traces_are_refused_less_than_once_in_a_thousand() {
    for (alarms, traces) in [(false_alarms(1000), 1000 * sound().len()), (refusals(500), 500 * 7)] {
        println!("{} of {traces}: {alarms:#?}", alarms.len());
        assert!(alarms.len() * 1000 <= traces);
    }
}

/// The number after `before` in the refusal of a capture with these keys.
#[track_caller]
fn advised(capture: &Capture, keys: &str, before: &str) -> f64 {
    let message = capture.trace(keys).expect_err("accepted").to_string();
    let rest = message.split_once(before).unwrap_or_else(|| panic!("{message}")).1;
    rest.split([' ', ',']).next().unwrap().parse().unwrap()
}

#[test]
fn what_is_stated_and_contradicted_is_refused_with_the_value_that_fits() {
    let plain = Setup::default();
    let of = |mix| Setup { mix, ..plain.clone() };
    let running = Setup { lead: 3.0, ..plain.clone() };
    let cases = [
        (plain.clone(), "mix = { kind = 'poisson', mean_delay = 0.2 }", "mean_delay = ", 0.1),
        (plain.clone(), "mix = { kind = 'poisson', mean_delay = 0.04 }", "mean_delay = ", 0.1),
        (running, "mix = { kind = 'poisson', mean_delay = 0.2 }", "\"poisson\", mean_delay = ", 0.1),
        (plain.clone(), "mix = { kind = 'uniform', mean_delay = 0.1 }", "\"poisson\", mean_delay = ", 0.1),
        (of(UNIFORM), "mix = { kind = 'poisson', mean_delay = 0.1 }", "\"uniform\", mean_delay = ", 0.1),
        (Setup { latency: 0.05, ..plain.clone() }, "latency = 0.02", "latency = ", 0.05),
        (Setup { latency: 0.05, ..plain.clone() }, "latency = 0.1", "latency = ", 0.05),
        (Setup { loss: 0.1, ..plain.clone() }, "loss = 0", "loss = ", 0.1),
        (Setup { loss: 0.1, ..of(THRESHOLD) }, "loss = 0.3", "loss = ", 0.1),
        (Setup { dummies: Some((20.0, Until::Next)), ..plain.clone() }, "dummies.rate = 5", "rate = ", 20.0),
        (of(THRESHOLD), "mix = { kind = 'threshold', threshold = 5 }", "threshold = ", 10.0),
        (of(THRESHOLD), "mix = { kind = 'threshold', threshold = 12 }", "threshold = ", 10.0),
        (of(POOL), "mix = { kind = 'pool', threshold = 9, leave = 0.4 }", "threshold = ", 10.0),
        (of(POOL), "mix = { kind = 'pool', threshold = 10, leave = 0.8 }", "They fit ", 0.4),
        (
            Setup { lead: 3.0, duration: 300.0, ..of(POOL) },
            "mix = { kind = 'pool', threshold = 10, leave = 0.1 }",
            "They fit ",
            0.4,
        ),
        (of(TIMED), "mix = { kind = 'timed', period = 0.2 }", "period = ", 0.3),
    ];
    for (setup, keys, before, right) in cases {
        // No standard error here is above 4% of the value.
        let found = advised(&setup.capture(1), keys, before);
        assert!((found / right - 1.0).abs() < 0.15, "{keys}: {found}");
    }
}

#[test]
fn a_stated_start_rate_or_window_is_checked() {
    let refusal = |lead, conditions| {
        let capture = Setup { lead, rate: 300.0, duration: 5.0, ..Setup::default() }.capture(2);
        capture.trace_under("", conditions).expect_err("accepted").to_string()
    };
    let running = |running| Conditions { running: Some(running), ..Conditions::default() };
    assert!(refusal(3.0, running(false)).contains("running = true"));
    assert!(refusal(0.0, running(true)).contains("running = false"));
    assert!(
        refusal(3.0, Conditions { rate: Some(100.0), ..running(true) })
            .contains("traffic.rate makes that 100")
    );
    assert!(
        refusal(0.0, Conditions { window: Some(0.0..3.0), ..running(false) })
            .contains("outside traffic.window")
    );
}

#[test]
fn jitter_that_moves_packets_between_flushes_is_refused_and_a_slow_mix_is_not() {
    let setup = |jitter| Setup { mix: THRESHOLD, jitter, duration: 200.0, ..Setup::default() };
    for seed in 0..3 {
        // A mix gets a packet every 33 ms, so these move about 3% and 15% of its packets.
        for jitter in [0.03, 0.15] {
            let message = setup(jitter).capture(seed).trace("").expect_err("accepted").to_string();
            assert!(message.contains("jitter"), "{message}");
        }
        let one_layer = |jitter| Setup { layers: vec![2], ..setup(jitter) }.capture(seed);
        assert!(one_layer(0.001).trace("").unwrap().weights.is_none());
        // Flushes are as late and as uneven, but packets keep their order.
        let mut slow = one_layer(0.0);
        let outputs = slow.rows.iter_mut().filter(|row| row.to.is_none());
        outputs.for_each(|row| row.time += 0.06 * (row.time * 1e6).fract());
        assert!(slow.trace("").unwrap().weights.is_none());
    }
}

#[test]
fn a_fixed_delay_is_not_taken_for_a_poisson_mix() {
    let mut capture = Setup { layers: vec![1], rate: 500.0, duration: 6.0, ..Setup::default() }.capture(3);
    capture.rows.retain(|row| row.from.is_none());
    let outputs =
        capture.rows.iter().map(|row| Row { time: row.time + 0.1, from: Some(0), to: None, ..*row });
    capture.rows.extend(outputs.collect::<Vec<_>>());
    let message = capture.trace("").expect_err("accepted").to_string();
    assert!(message.contains("a fixed delay gives no anonymity"), "{message}");
}

#[test]
fn ties_in_any_order_change_no_more_than_the_clock_explains() {
    for mix in [POISSON, POOL, THRESHOLD] {
        let entropy = |tick| {
            let capture = Setup { mix, tick, duration: 10.0, ..Setup::default() }.capture(4);
            let trace = capture.trace("").unwrap();
            score([(capture, trace)], usize::MAX).entropy
        };
        // A step of 2% of the delay adds at most that to what a mix holds, which is 0.03 bits.
        assert!((entropy(0.002) - entropy(0.0)).abs() < 0.03, "{mix}");
    }
    let coarse = Setup { tick: 1.0, ..Setup::default() }.capture(4);
    assert!(coarse.trace("").expect_err("accepted").to_string().contains("too coarse"));
    // With the rows in their true order, the times are not needed.
    let mut ordered = Setup::default().capture(4);
    let exact = ordered.trace("").unwrap().rounds;
    ordered.rows.iter_mut().for_each(|row| row.time = row.time.floor());
    assert_eq!(ordered.trace("").unwrap().rounds, exact);
}

#[test]
fn ties_on_free_routes_are_put_in_order() {
    let network = toml::from_str("mixes = 3\nmix = { kind = 'poisson', mean_delay = 1 }").unwrap();
    let mut links = [("M0", "M1"), ("M1", "x"), ("M0", "M2"), ("M2", "M0"), ("a", "M0")];
    for turn in 0..20 {
        links.swap(turn % 5, turn * turn % 3);
        let mut builder = Builder::new(&network).unwrap();
        links.iter().for_each(|(from, to)| _ = builder.link(0.5, from, to));
        let trace = builder.build().unwrap();
        let order: Vec<_> = (0..5).map(|link| trace.ends(link).1).collect();
        assert_eq!(order, ["M0", "M2", "M0", "M1", "x"]);
    }
}

#[test]
fn combinations_without_an_analysis_are_named() {
    let (batches, edges) = (
        Setup { mix: POOL, duration: 2.0, ..Setup::default() },
        Setup { edges: true, duration: 2.0, ..Setup::default() },
    );
    let cases = [
        (batches.clone(), "jitter = 0.01", "jitter in a network with threshold, timed or pool mixes"),
        (batches.clone(), "loss = 0.1|corrupt = ['M0']", "loss or missing rows with corrupt"),
        (Setup { edges: true, ..batches }, "", "pool mixes seen only at the edges"),
        (edges, "corrupt = ['M0']", "corrupt mixes in a network seen only at the edges"),
    ];
    for (setup, keys, name) in cases {
        let message = setup.capture(5).trace(keys).expect_err("accepted").to_string();
        assert!(message.contains(name), "{message}");
    }
}
