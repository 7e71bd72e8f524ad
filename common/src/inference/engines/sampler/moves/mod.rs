//! The moves of a chain. Each leads from a valid state to a valid state, and leaves the posterior unchanged.

pub(super) mod conversion;
pub(super) mod excursion;
pub(super) mod labels;
pub(super) mod regrowth;
pub(super) mod sweep;
