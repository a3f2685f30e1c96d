//! Keeping data in files.

pub mod snapshot;
