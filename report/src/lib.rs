//! Writes the tables, summary and report of a mixtrace run.
