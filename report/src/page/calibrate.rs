//! The figures and the verdict of a calibration, after Figure 6 of Troncoso and Danezis.

use maud::{Markup, html};
use mixtrace_common::kinds::calibrate::{Bin, Findings, Reliability};
use mixtrace_common::wording::{grouped, number, optional, percent};

use super::parts::{Figures, table};
use crate::figures::{Axis, COLOURS, Chart, Datum, Drawing, GREY, Marks, Series};

pub(super) fn sections(findings: &Findings, figures: &mut Figures) -> Markup {
    let score = findings.log_score;
    let evidence = [
        ("observations", grouped(findings.observations)),
        ("traces drawn to get that many with a delivery", grouped(findings.draws)),
        ("observations on which the sampler did not converge", grouped(findings.unconverged)),
        ("p-value of all checks together", number(findings.p_value)),
        ("share of right models that would fail, at most", percent(findings.false_alarm_rate)),
        (
            &format!("standard errors off in the worst check: {}", findings.worst.events),
            number(findings.worst.z),
        ),
        ("log score of the posterior (bits, lower is better)", format!("{:.3}", score.posterior)),
        ("log score of a guess that ignores routes (bits)", format!("{:.3}", score.guess)),
        ("standard error of their difference (bits)", optional(score.error)),
    ]
    .map(|(name, value)| vec![name.to_owned(), value]);
    html! {
        (target("links", "Is this input that output?", &findings.link, figures))
        (target("contacts", "Did this sender write to that receiver?", &findings.contact, figures))
        h2 { "The verdict" }
        (table(&["evidence", "#value"], evidence))
    }
}

fn target(name: &str, question: &str, reliability: &Reliability, figures: &mut Figures) -> Markup {
    let Reliability { one_pair, all_pairs } = reliability;
    html! {
        h2 { (question) }
        (figures.add(
            &format!("calibration-{name}"),
            "One random pair from each observation",
            "After Figure 6 of Troncoso and Danezis. If the probabilities are right, about 19 in 20 crosses lie on \
             their bars. A long bar means few pairs, as the lower panel shows.",
            panels(one_pair, false),
        ))
        (figures.add(
            &format!("calibration-{name}-all-pairs"),
            "Every pair",
            "The sharper test, on which the verdict rests. The upper panel shows how far the real frequency is \
             from the inferred probability; its intervals allow for pairs of one observation being related. \
             It leaves out bins that agree with an interval wider than 0.2, unless all are such.",
            panels(all_pairs, true),
        ))
    }
}

/// Frequencies above, and counts below. All pairs fit so closely that only their differences show.
fn panels(bins: &[Bin], all_pairs: bool) -> Drawing {
    let across = |label| Axis::linear(label).covering(0.0).covering(1.0);
    let filled = || bins.iter().filter_map(|bin| Some((bin, bin.sampled?)));
    // Vague bins would set the scale, and hide the sharp ones.
    let is_vague = |bin: &Bin| bin.ci_high - bin.ci_low > 0.2;
    let hide_vague = all_pairs && !filled().all(|(bin, _)| is_vague(bin));
    let intervals = |agrees: bool| {
        let shown = move |bin: &Bin| bin.agrees() == Some(agrees) && !(agrees && hide_vague && is_vague(bin));
        filled().filter(move |(bin, _)| shown(bin)).map(|(bin, x)| {
            let zero = if all_pairs { x } else { 0.0 };
            let y = bin.hits as f64 / bin.count.max(1) as f64 - zero;
            Datum { x, y, range: Some((bin.ci_low - zero, bin.ci_high - zero)) }
        })
    };
    let marks = |shape| if all_pairs { Marks::Points(shape) } else { Marks::Ranges };
    let mut series = vec![
        Series::new("", GREY, Marks::Dashes("4 4"), [(0.0, 0.0), (1.0, if all_pairs { 0.0 } else { 1.0 })]),
        Series::new("95% interval of the real frequency", COLOURS[0], marks(0), intervals(true)),
        Series::new("one that misses", COLOURS[1], marks(1), intervals(false)),
    ];
    if !all_pairs {
        series.push(Series::new(
            "mean probability",
            COLOURS[6],
            Marks::Crosses,
            filled().map(|(_, x)| (x, x)),
        ));
    }
    let y = Axis::linear(if all_pairs { "real frequency − probability" } else { "real frequency" });
    let upper = Chart { x: across(""), y, series }.draw(if all_pairs { 200.0 } else { 300.0 });

    let counts = bins.iter().map(|bin| ((bin.low + bin.high) / 2.0, bin.count as f64));
    let lower = Chart {
        x: across("inferred probability"),
        y: Axis::log("pairs").covering(0.5).covering(10.0).tight(),
        series: vec![Series::new("", COLOURS[0], Marks::Bars(1.0 / bins.len() as f64), counts)],
    };
    upper.above(lower.draw(110.0))
}
