//! What `em` makes of pairs whose sender and receiver are one user.

/// The factor on the credits of such pairs, which holds their sum to the share that is known.
pub(super) struct OwnPairs {
    known_share: Option<f64>,
    factor: f64,
}

impl OwnPairs {
    /// With no `known_share`, they are pairs like any other.
    pub(super) fn new(known_share: Option<f64>) -> Self {
        Self { known_share, factor: if known_share == Some(0.0) { 0.0 } else { 1.0 } }
    }

    /// Takes in the share of all messages that the last iteration gave them.
    pub(super) fn adjust(&mut self, share: f64) {
        if let Some(known) = self.known_share.filter(|_| share > 0.0) {
            // Credits carry the last factor on already, so keeping all of it would overshoot.
            self.factor = (self.factor.sqrt() * known / share).min(1.0);
        }
    }

    pub(super) fn factor(&self) -> f64 {
        self.factor
    }
}
