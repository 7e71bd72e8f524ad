//! Sending traffic through a network.
