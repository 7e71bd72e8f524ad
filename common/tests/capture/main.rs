//! Captures as they really are: the test of fit, the estimates, and the passages of open traces.

mod estimates;
mod exact;
mod fit;
mod follow;
mod generate;
mod passages;
