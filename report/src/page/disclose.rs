//! The figures and tables of a disclosure attack, as in Oya, Troncoso and Pérez-González.

use maud::{Markup, html};
use mixtrace_common::disclosure::{Behaviour, ERRORS_IN_AN_INTERVAL, Predictions, Recipients};
use mixtrace_common::experiment::{Attack, OutputModel};
use mixtrace_common::kinds::disclose::{Evaluation, Exposed, Findings, Outcome, Point};
use mixtrace_common::wording::{grouped, number, optional, percent, time_unit};

use super::parts::{Figures, name, table};
use crate::figures::{Axis, COLOURS, Chart, Datum, Drawing, GREY, Marks, Series};

const ERROR: &str = "mean squared error of a profile";
const ROUNDS: &str = "rounds observed";

pub(super) fn sections(findings: &Findings, figures: &mut Figures) -> Markup {
    html! {
        @if let Some(evaluation) = &findings.evaluation {
            (attacks(findings, evaluation, figures))
            (exposure(findings, evaluation, figures))
        }
        @if !findings.exposed.is_empty() { (exposed(findings)) }
        @if let Some(evaluation) = &findings.evaluation { (theory(evaluation, figures)) }
        @if let Some(behaviour) = &findings.behaviour { (habits(behaviour, figures)) }
    }
}

/// What curves run along: the rounds of one batch mix, or time.
#[derive(Clone, Copy)]
enum Along {
    Rounds,
    /// In a unit of so many seconds, which has this name.
    Time(f64, &'static str),
}

impl Along {
    fn time(findings: &Findings) -> Self {
        findings.duration.map(time_unit).map_or(Self::Rounds, |(seconds, unit)| Self::Time(seconds, unit))
    }

    fn axis(self) -> Axis {
        match self {
            Self::Rounds => Axis::whole(ROUNDS).covering(0.0),
            Self::Time(_, unit) => Axis::linear(&format!("time observed ({unit})")).covering(0.0),
        }
    }

    fn at(self, point: &Point) -> f64 {
        match (self, point.time) {
            (Self::Time(seconds, _), Some(time)) => time / seconds,
            _ => point.rounds as f64,
        }
    }
}

/// An attack looks the same in every figure.
fn series(outcome: &Outcome, datum: impl Fn(&Point) -> Datum) -> Series {
    let style = Attack::ALL.iter().position(|&attack| attack == outcome.attack).unwrap_or(0);
    let colour = if outcome.attack == Attack::Background { GREY } else { COLOURS[style] };
    Series::new(outcome.attack.name(), colour, Marks::Joined(style), outcome.curve.iter().map(datum))
}

fn curve(outcome: &Outcome, along: Along) -> Series {
    series(outcome, |point| Datum {
        x: along.at(point),
        y: point.mse,
        range: point.error.map(|error| (point.mse - error, point.mse + error)),
    })
}

fn errors(series: Vec<Series>, evaluation: &Evaluation, along: Along) -> Drawing {
    // An attack that is exact has no place on a logarithmic axis.
    let is_exact =
        evaluation.attacks.iter().flat_map(|outcome| &outcome.curve).any(|point| point.mse < 1e-12);
    let y = if is_exact { Axis::linear(ERROR).covering(0.0) } else { Axis::log(ERROR) };
    Chart { x: along.axis(), y, series }.draw(280.0)
}

fn exposure(findings: &Findings, evaluation: &Evaluation, figures: &mut Figures) -> Markup {
    if evaluation.attacks.iter().flat_map(|outcome| &outcome.curve).any(|point| point.exposed.is_none()) {
        return html! {};
    }
    let along = Along::time(findings);
    let datum =
        |point: &Point| Datum { x: along.at(point), y: point.exposed.unwrap_or_default(), range: None };
    let series = evaluation.attacks.iter().map(|outcome| series(outcome, datum)).collect();
    let y = Axis::linear("share of all senders exposed").covering(0.0).covering(1.0);
    let caption = "A sender is exposed from the moment at which the attack has her top contact for good.";
    html! { (figures.add("exposure", "Senders exposed as time goes by", caption, Chart { x: along.axis(), y, series }.draw(240.0))) }
}

fn attacks(findings: &Findings, evaluation: &Evaluation, figures: &mut Figures) -> Markup {
    let mut caption = format!(
        "Means over those of the {} steady senders seen so far. Lower is worse for privacy: an attack below \
         \"background\" knows more than which receivers are popular.",
        grouped(findings.steady.into())
    );
    if evaluation.repeats > 1 {
        caption.push_str(&format!(" Bars are one standard error over {} repeats.", evaluation.repeats));
    }
    let row = |outcome: &Outcome| {
        let ratio = (evaluation.background_mse > 0.0).then(|| outcome.mse / evaluation.background_mse);
        vec![
            outcome.attack.name().to_owned(),
            number(outcome.mse),
            ratio.map_or(optional(None), |ratio| format!("{}×", number(ratio))),
            percent(outcome.top_found),
            outcome
                .curve
                .iter()
                .find(|point| Some(point.rounds) == outcome.reached_target)
                .map_or("not reached".to_owned(), |point| findings.span(point.rounds, point.time)),
        ]
    };
    let target = format!("#to an error of {}", number(evaluation.target_error));
    let along = if findings.network.is_some() { Along::time(findings) } else { Along::Rounds };
    let drawing =
        errors(evaluation.attacks.iter().map(|outcome| curve(outcome, along)).collect(), evaluation, along);
    html! {
        (figures.add("attacks", "The error of each attack as the observation grows", &caption, drawing))
        (table(
            &["attack", "#error", "#against background", "#top contact found", &target],
            evaluation.attacks.iter().map(row),
        ))
    }
}

fn exposed(findings: &Findings) -> Markup {
    let has_truth = findings.evaluation.is_some();
    let row = |sender: &Exposed| {
        let mut row = vec![
            name(&sender.sender),
            grouped(sender.messages),
            name(&sender.contact),
            percent(sender.probability),
        ];
        if has_truth {
            row.push(sender.true_probability.map_or(optional(None), percent));
            row.extend([sender.mse, sender.background_mse].map(optional));
        } else {
            row.push(
                sender
                    .error
                    .map_or(optional(None), |error| format!("± {}", percent(ERRORS_IN_AN_INTERVAL * error))),
            );
        }
        row
    };
    let mut headings = vec!["sender", "#messages", "top contact, as estimated", "#estimated share"];
    headings.extend(if has_truth {
        &["#true share", "#error", "#background's error"][..]
    } else {
        &["#95% interval"]
    });
    html! {
        h3 { "The senders whom " code { (findings.strongest.name()) } " exposes most" }
        (table(&headings, findings.exposed.iter().map(row)))
    }
}

fn theory(evaluation: &Evaluation, figures: &mut Figures) -> Markup {
    let lsda = evaluation.attacks.iter().find(|outcome| outcome.attack == Attack::Lsda);
    let Some(lsda) = lsda.filter(|_| !evaluation.predictions.is_empty()) else {
        return html! {};
    };
    let formula = |name, colour, dashes, value: fn(&Predictions) -> Option<f64>| {
        let data = evaluation.predictions.iter().filter_map(|at| Some((f64::from(at.rounds), value(at)?)));
        Series::new(name, colour, Marks::Dashes(dashes), data)
    };
    let series = vec![
        curve(lsda, Along::Rounds),
        formula("multinomial (eq. 15)", COLOURS[2], "8 4", |at| at.multinomial),
        formula("maximum variance (eq. 17)", COLOURS[1], "12 3 2 3", |at| at.max_variance),
        formula("earlier formula", GREY, "4 4", |at| at.old),
        formula("pool formula", COLOURS[6], "4 4", |at| at.pool),
        formula("multinomial, given the inputs", COLOURS[2], "1.5 2.5", |at| at.given_multinomial),
        formula("maximum variance, given the inputs", COLOURS[1], "1.5 6", |at| at.given_max_variance),
    ];
    let drawing = errors(series, evaluation, Along::Rounds);
    html! {
        h2 { "Does the theory fit?" }
        (figures.add(
            "predictions",
            "The error of least squares, measured and predicted",
            "After Figure 3 of Oya, Troncoso and Pérez-González. A multinomial sender draws a receiver for each \
             message; one of maximum variance draws one for each round.",
            drawing,
        ))
    }
}

fn habits(behaviour: &Behaviour, figures: &mut Figures) -> Markup {
    let bins = || behaviour.histogram.iter().map(|bin| (f64::from(bin.messages), bin));
    let rarest = bins().map(|(_, bin)| bin.observed).filter(|&share| share > 0.0).fold(1.0, f64::min);
    let last = bins().filter(|(_, bin)| bin.observed > 0.0).map(|(x, _)| x).fold(0.0, f64::max);
    // The model's tail falls without end, and would squeeze the bars to nothing.
    let model = bins().filter(|(_, bin)| bin.model >= rarest / 10.0).map(|(x, bin)| (x, bin.model));
    let observed = bins().map(|(x, bin)| (x, bin.observed));
    let chart = Chart {
        x: Axis::whole("messages from one sender in one round").covering(last + 1.5).tight(),
        y: Axis::log("share of senders and rounds").covering(rarest / 2.0),
        series: vec![
            Series::new("observed", COLOURS[0], Marks::Bars(1.0), observed),
            Series::new(&format!("{} model", behaviour.input_model), COLOURS[1], Marks::Joined(0), model),
        ],
    };
    let covariances = behaviour.covariances.iter().map(|covariance| {
        let about = if covariance.sampled { "≈ " } else { "" };
        vec![covariance.name.clone(), format!("{about}{}", optional(covariance.value))]
    });
    html! {
        h2 { "How senders behave" }
        (figures.add(
            "inputs",
            "Messages in a round",
            "After Figure 2 of the paper. The bar at 50 holds all of 50 or more. A tail above the model means that \
             senders write in bursts.",
            chart.draw(220.0),
        ))
        h3 { "Covariances of the inputs" }
        (table(&["for distinct senders k, m and n", "#mean absolute value"], covariances))
        p.note { "After Table II of the paper. Its formulas assume that the terms between senders are the small ones." }
        @if !behaviour.recipients.is_empty() {
            h3 { "Receivers of one sender in a round" }
            (table(
                &["messages sent", "#cases", "#observed", "#multinomial model", "#maximum-variance model"],
                behaviour.recipients.iter().map(recipients),
            ))
            p.note {
                "After Table III of the paper. "
                @match behaviour.output_model {
                    Some(OutputModel::Multinomial) => "The multinomial model fits better.",
                    Some(OutputModel::MaxVariance) => "The maximum-variance model fits better.",
                    None => "These rounds cannot tell the two models apart.",
                }
            }
        }
    }
}

fn recipients(row: &Recipients) -> Vec<String> {
    let messages = format!("{}{}", row.messages, if row.messages >= 6 { " or more" } else { "" });
    let means = [row.observed, row.multinomial, row.observed.map(|_| 1.0)].map(optional);
    [messages, grouped(row.cases)].into_iter().chain(means).collect()
}
