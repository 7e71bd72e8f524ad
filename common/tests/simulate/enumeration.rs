//! The brute-force enumerator, on which other tests rely, against answers from elsewhere.

use crate::support::{enumerate, observe, small_case, vectors};

#[test]
fn reader_model_and_enumerator_give_every_vector() {
    let vectors = vectors();
    assert_eq!(vectors.len(), 14);
    for vector in vectors {
        let observation = observe(&vector.experiment).unwrap();
        let exact = enumerate(&observation.trace, &observation.model).unwrap();
        assert!(exact.links.keys().eq(vector.expected.keys()), "{}", vector.name);
        for (pair, expected) in &vector.expected {
            let found = exact.links[pair];
            assert!((found - expected).abs() < 1e-8, "{} {pair:?}: {found}, not {expected}", vector.name);
        }
    }
}

#[test]
fn the_truth_is_always_possible() {
    for seed in 0..150 {
        let case = small_case(seed);
        for message in &case.observation.truth.as_ref().unwrap().messages {
            assert!(case.exact.link(message.input, message.output()) > 0.0, "{}", case.text);
        }
    }
}
