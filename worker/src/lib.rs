//! Computes tasks for a mixtrace coordinator.
