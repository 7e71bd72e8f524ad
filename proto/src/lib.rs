//! The gRPC protocol and journal records of mixtrace.
