//! Keeping data in files.

pub mod load;
pub mod snapshot;
