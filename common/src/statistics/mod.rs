//! Intervals and convergence diagnostics.
