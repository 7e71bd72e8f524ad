//! Telling traces that cannot have happened from those that can.

use mixtrace_common::experiment::Method;
use mixtrace_common::inference::infer;
use mixtrace_common::network::Lengths;
use mixtrace_common::{Error, Seed};

use crate::sampler;
use crate::support::{enumerate, experiment, observe, small_case};

fn fixed(length: usize) -> Lengths {
    let chances = |rule: fn(&usize, &usize) -> bool| {
        (0..=length).map(|n| f64::from(u8::from(rule(&n, &length)))).collect()
    };
    Lengths { exactly: chances(usize::eq), at_least: chances(usize::le) }
}

#[test]
fn a_trace_is_called_impossible_exactly_when_brute_force_finds_no_state() {
    let mut outcomes = [0, 0];
    for seed in 0..240 {
        let case = small_case(seed);
        let (trace, mut model) = (case.observation.trace, case.observation.model);
        match seed % 3 {
            0 => model.routes.iter_mut().for_each(|routes| routes.lengths = fixed(1 + seed as usize / 3 % 3)),
            1 => model.profiles.iter_mut().for_each(|profile| profile.contacts.truncate(2)),
            _ => model.senders.rotate_left(1),
        }
        let possible = enumerate(&trace, &model).is_some();
        outcomes[usize::from(possible)] += 1;
        for method in [Method::Auto, Method::Sampler] {
            match infer(&trace, &model, &sampler(method, 0.1), Seed::new(seed)) {
                Ok(_) => assert!(possible, "seed {seed}\n{}", case.text),
                Err(Error::Impossible(why)) => {
                    assert!(!possible && why.contains("row "), "seed {seed}: {why}\n{}", case.text)
                }
                Err(error) => panic!("seed {seed}: {error}\n{}", case.text),
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count >= 40), "{outcomes:?}");
}

#[test]
fn a_large_trace_with_the_wrong_lengths_is_refused_at_its_row() {
    let text = "kind = \"infer\"\nnetwork = { mixes = 10, mix = { kind = \"threshold\", threshold = 20 } }\ntraffic.messages = 5000";
    let mut observation = observe(&experiment(text)).unwrap();
    for (length, cause) in [(1, "longest route"), (3, "length that can end")] {
        observation.model.routes[0].lengths = fixed(length);
        let refusal =
            infer(&observation.trace, &observation.model, &sampler(Method::Auto, 0.005), Seed::new(1));
        let message = refusal.err().unwrap().to_string();
        assert!(
            message.contains("impossible: row ") && message.contains("round") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_wide_trace_with_too_few_messages_for_a_receiver_is_refused_at_the_first_that_lacks() {
    let text = "kind = 'infer'\nnetwork = { layers = [3, 3], mix = { kind = 'threshold', threshold = 30 } }\n\
                traffic = { messages = 600, senders = 20, receivers = 1000, contacts = 1 }";
    let mut observation = observe(&experiment(text)).unwrap();
    let (trace, model) = (&observation.trace, &mut observation.model);
    // Every packet of the first sender but one now goes to the contact of the second.
    let profile = |sender: usize| model.senders[sender].profile;
    let mut profiles: Vec<_> = trace.inputs().map(|input| profile(input.1 as usize)).collect();
    let receiver = model.profiles[profile(0) as usize].contacts[0].0;
    let first = profiles[0];
    profiles.iter_mut().skip(1).filter(|own| **own == first).for_each(|own| *own = profile(1));
    model.input_profiles = profiles;
    let second = trace.outputs().filter(|output| output.1 == receiver).nth(1).unwrap().0;
    let refusal = infer(trace, model, &sampler(Method::Sampler, 0.1), Seed::new(1)).err().unwrap();
    let row = format!("impossible: row {},", trace.links[second as usize].row);
    assert!(refusal.to_string().contains(&row), "{refusal}");
}
