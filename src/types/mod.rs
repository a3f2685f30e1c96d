//! The kinds of value that a key can hold.

pub mod bitmap;
pub mod bloom;
mod counted;
mod edit;
mod entry;
mod frozen;
pub mod geo;
pub mod hash;
pub mod hyperloglog;
pub mod list;
mod records;
mod sample;
pub mod set;
pub mod sorted_set;
pub mod stream;
pub mod string;

pub use edit::{Edit, Limits, Type};
pub use entry::{Entry, Kind, Object, Stored};
pub use frozen::{FrozenScores, FrozenValue};
pub use sample::Population;

/// How recently or how often a key has been used, as a file records it.
#[derive(Clone, Copy)]
pub enum Use {
    IdleSeconds(u32),
    Count(u8),
}
