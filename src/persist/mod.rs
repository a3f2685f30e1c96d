//! Keeping data in files: the append-only log and snapshots. docs/persistence.md has the promises.
//!
//! `disk` is the file layer, and `folder` has the crash-safe steps on it. `snapshot` and `load` turn
//! data into files and back. `keeper` is the service that drives `log` and `jobs` between turns.
//! `startup` and `recovery` come before it serves; `requests` and `status` are for commands.

mod bookmark;
pub mod copies;
pub mod disk;
mod folder;
mod jobs;
mod keeper;
pub mod load;
mod log;
pub mod manifest;
mod recovery;
pub mod requests;
pub mod snapshot;
mod startup;
mod status;
mod waiters;
mod worker;

pub use startup::{finds_log, start, while_loading};
pub use status::report;
