//! Findings in plain words.

use std::fmt;

use super::{Findings, Unlinkability};

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.converged {
            f.write_str("NOT CONVERGED: do not use these numbers. ")?;
        }
        match &self.anonymity {
            Some(a) => writeln!(
                f,
                "A delivered message has {:.2} bits of anonymity on average, like one of {:.1} equally likely \
                 outputs. The least protected 5% have {:.2} bits or less.",
                a.mean,
                libm::exp2(a.mean),
                a.p5
            )?,
            None => {
                writeln!(f, "No message that is measured was delivered, so there is no anonymity to report.")?
            }
        }
        writeln!(f, "\n{} messages entered and {} were delivered.", self.messages, self.delivered)?;
        if self.analysed < self.messages {
            writeln!(f, "{} of them were analysed.", self.analysed)?;
        }
        writeln!(f, "Method: {} ({}).", self.method, self.accuracy().code())?;
        if let Some(approximation) = &self.approximation {
            writeln!(f, "{approximation}")?;
        }
        if let Some(convergence) = &self.convergence {
            writeln!(f, "{convergence}")?;
        }
        if let Some(bits) = self.forward_rule_entropy {
            writeln!(f, "The forward rule, which ignores routes and contacts, would claim {bits:.2} bits.")?;
        }
        let views = [
            ("over a message's receivers", &self.receiver_anonymity),
            ("over an output's inputs", &self.origin_anonymity),
            ("over an output's senders", &self.sender_anonymity),
        ];
        let views: Vec<_> = views
            .iter()
            .filter_map(|(name, view)| view.as_ref().map(|view| format!("{:.2} bits {name}", view.mean)))
            .collect();
        if !views.is_empty() {
            writeln!(f, "Mean entropy: {}.", views.join(", "))?;
        }
        if let Some(unlinkability) = &self.unlinkability {
            writeln!(f, "{unlinkability}")?;
        }
        let traffic = self.traffic.to_string();
        let rest = traffic.lines().chain(self.notes.iter().map(String::as_str));
        rest.into_iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl fmt::Display for Unlinkability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = &self.senders;
        if self.certain == 0.0 && self.mean_absolute.is_none() {
            return write!(
                f,
                "Nothing from {first} or {second} was delivered, so there is nothing to tell apart."
            );
        }
        write!(
            f,
            "Telling {first} from {second}: certain for {:.1}% of their outputs",
            100.0 * self.certain
        )?;
        match self.mean_absolute {
            Some(mean) => write!(f, ", and a mean absolute log likelihood ratio of {mean:.2} for the rest."),
            None => f.write_str("."),
        }
    }
}
