//! Clock, memory, and numbers and patterns as Redis reads and prints them.

pub mod bytes;
pub mod clock;
pub mod cpu;
pub mod files;
pub mod float;
pub mod glob;
mod grisu;
pub mod headroom;
pub mod histogram;
pub mod id;
pub mod integer;
pub mod long_double;
pub mod memory;
mod numeral;
pub mod process;
pub mod significant;
pub mod slab;
pub mod slot;
pub mod slot_set;
mod text;
pub mod words;

/// The version of Redis that clients should expect. They parse it, so it is digits and dots only.
pub const REDIS_VERSION: &str = "7.4.0";
