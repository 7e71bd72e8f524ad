//! Schedules, journals and folds the tasks of a mixtrace run.
