//! Whether the size of every flush is one that the stated mix could have given.

use super::events::Misfit;
use crate::wording::{number, percent};

/// The share of all messages that may be out of place. So few move no estimate by as much as its noise.
const HARMLESS: f64 = 0.01;

/// The deviance of `leave` that a sound pool exceeds once in 30,000 files.
const MOST_DEVIANCE: f64 = 17.5;

/// The relative error of `leave`, or of its complement, and the factor of the sizes' variance, that matter.
const WRONG_LEAVE: f64 = 0.03;
const WRONG_VARIANCE: f64 = 1.5;

/// The standard errors by which the variance must be off. Its tail is heavier than a normal one.
const MOST_ERRORS: f64 = 8.0;

/// What entered a mix in one round, and what left it.
#[derive(Clone, Copy)]
pub(super) struct Flush {
    pub(super) sent: f64,
    pub(super) received: f64,
    /// A line of the round.
    pub(super) line: u32,
    /// Whether the clock leaves these numbers in doubt.
    pub(super) is_doubtful: bool,
}

/// The first flush that is `off` by some messages, if in all more than a harmless share are. A file may
/// begin and end within a round.
fn first_off(flushes: &[Flush], off: impl Fn(&Flush) -> f64) -> Option<(&Flush, f64)> {
    let mut inner = flushes[1..flushes.len() - 1].iter().filter(|flush| !flush.is_doubtful);
    let all: f64 = flushes.iter().map(|flush| flush.received).sum();
    let share = inner.clone().map(&off).sum::<f64>() / all;
    inner.find(|flush| off(flush) > 1e-6).zip((share > HARMLESS).then_some(share))
}

fn misfit(flush: &Flush, problem: String) -> Result<(), Misfit> {
    Err(Misfit { line: Some(flush.line), problem })
}

/// Each round holds `threshold` messages, by their `size`.
pub(super) fn threshold(flushes: &[Flush], threshold: u32, size: fn(&Flush) -> f64) -> Result<(), Misfit> {
    let Some((flush, _)) = first_off(flushes, |flush| (size(flush) - f64::from(threshold)).abs()) else {
        return Ok(());
    };
    let mut sizes: Vec<f64> = flushes.iter().map(size).collect();
    sizes.sort_by(f64::total_cmp);
    let cure = if sizes[sizes.len() / 4] == sizes[3 * sizes.len() / 4]
        && sizes[sizes.len() / 2] != f64::from(threshold)
    {
        format!("A threshold of {} would fit", sizes[sizes.len() / 2])
    } else {
        "The rounds differ in size, as those of a timed mix or a pool do. Check network.mix, and that no rows are missing"
            .into()
    };
    misfit(
        flush,
        format!("this round has {} messages, and the threshold is {threshold}. {cure}", size(flush)),
    )
}

/// A mix with no pool delivers only what entered in the same round.
pub(super) fn emptied(flushes: &[Flush]) -> Result<(), Misfit> {
    let Some((flush, share)) = first_off(flushes, |flush| (flush.received - flush.sent).max(0.0)) else {
        return Ok(());
    };
    let problem = format!(
        "this round has {} receipts for {} sends, and {} of all receipts have no send in their round. Check that \
         network.mix has the right period and no pool, and that no sends are missing",
        number(flush.received),
        number(flush.sent),
        percent(share)
    );
    misfit(flush, problem)
}

/// Each flush of a pool is a binomial draw from what it holds.
pub(super) fn pool(flushes: &[Flush], leave: f64) -> Result<(), Misfit> {
    const CAUSES: &str =
        "Check network.mix, that the pool was empty when the file began, and that no rows are missing";
    let mut held = 0.0;
    let draws = flushes[..flushes.len() - 1].iter().filter_map(|flush| {
        let trials = (held + flush.sent).round();
        held = (trials - flush.received).max(0.0);
        (!flush.is_doubtful).then_some((flush, trials))
    });
    let draws: Vec<(&Flush, f64)> = draws.collect();
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        draws.iter().map(|&(flush, trials)| term(flush.received, trials)).sum::<f64>()
    };
    let (left, trials) = (sum(&|left, trials| left.min(trials)), sum(&|_, trials| trials));
    if let Some(&(flush, trials)) = draws.iter().find(|(flush, trials)| flush.received > *trials)
        && sum(&|left, trials| (left - trials).max(0.0)) > HARMLESS * left
    {
        return misfit(
            flush,
            format!("{} messages leave a pool that holds {trials}. {CAUSES}", flush.received),
        );
    }

    let fitted = left / trials;
    let gain = |count: f64, ratio: f64| if count > 0.0 { 2.0 * count * libm::log(ratio) } else { 0.0 };
    let deviance = gain(left, fitted / leave) + gain(trials - left, (1.0 - fitted) / (1.0 - leave));
    if deviance > MOST_DEVIANCE && (fitted / leave - 1.0).abs() > WRONG_LEAVE {
        let problem = format!("the flushes do not fit leave = {leave}; {} would. {CAUSES}", number(fitted));
        return Err(Misfit { line: None, problem });
    }

    let spread = fitted * (1.0 - fitted);
    let (squares, expected) =
        (sum(&|left, trials| (left - trials * fitted) * (left - trials * fitted)), trials * spread);
    let variance = sum(&|_, trials| trials * spread * (2.0 * trials * spread + 1.0 - 6.0 * spread));
    let ratio = squares / expected;
    if (squares - expected).abs() > MOST_ERRORS * (variance.sqrt() + 1.0)
        && ratio.max(1.0 / ratio) > WRONG_VARIANCE
    {
        let problem = format!(
            "the sizes of the flushes have {} times the variance of a binomial pool's. {CAUSES}",
            number(ratio)
        );
        return Err(Misfit { line: None, problem });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Seed;

    fn refusals(files: u64, rounds: usize, threshold: usize, leave: f64, stated: f64) -> usize {
        let is_refused = |file: &u64| {
            let (mut rng, mut held) = (Seed::new(*file).rng(), 0);
            let flush = |_| {
                let left = (0..held + threshold).filter(|_| rng.random_bool(leave)).count();
                held = held + threshold - left;
                Flush { sent: threshold as f64, received: left as f64, line: 1, is_doubtful: false }
            };
            pool(&(0..rounds).map(flush).collect::<Vec<_>>(), stated).is_err()
        };
        (0..files).filter(is_refused).count()
    }

    /// At a rate of 0.1%, 12,000 files would give 12 ± 3.5.
    #[test]
    fn sound_pools_pass_and_wrong_ones_do_not() {
        let shapes = [(3, 5, 0.5), (10, 2, 0.05), (30, 20, 0.8), (40, 3, 0.99), (100, 1, 0.3), (20, 10, 0.2)];
        let refused: usize =
            shapes.iter().map(|&(rounds, size, leave)| refusals(2000, rounds, size, leave, leave)).sum();
        assert!(refused <= 3, "{refused}");
        assert_eq!(refusals(20, 200, 20, 0.7, 0.8), 20);
    }
}
