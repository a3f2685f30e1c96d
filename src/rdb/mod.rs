//! The RDB codec for single values, and the payloads in which DUMP wraps them. docs/rdb.md says which
//! forms are read and written.
//!
//! Input is never trusted: nothing is allocated for a count before its elements have been read.

mod bloom;
mod build;
mod decode;
mod encode;
mod format;
mod intset;
mod listpack;
mod lzf;
pub mod payload;
mod reader;
pub mod save;
mod stream;
mod writer;
mod ziplist;
mod zipmap;

pub use decode::read_value;
pub use encode::write_value;
pub use format::{Format, Version};
pub use reader::{Blob, Reader};
pub use writer::Writer;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The input ends inside the value. More of it may make the value whole.
    Truncated,
    /// What is wrong with the value.
    Corrupt(&'static str),
    /// The name of a type that Ochre lacks.
    Unsupported(Box<str>),
}

#[inline]
fn require(is_sound: bool, fault: &'static str) -> Result<()> {
    if is_sound { Ok(()) } else { Err(Error::Corrupt(fault)) }
}
