//! The RDB codec for values, the payloads in which DUMP wraps them, and files. docs/rdb.md says
//! which forms are read and written.
//!
//! Input is never trusted: what is set aside for a count is bounded by the input's size.

mod bloom;
mod build;
mod decode;
mod encode;
pub mod file;
mod format;
mod intset;
mod listpack;
mod lzf;
pub mod payload;
mod reader;
pub mod save;
mod source;
mod stream;
mod writer;
mod ziplist;
mod zipmap;

pub use build::Builder;
pub use decode::read_value;
pub use encode::write_value;
pub use format::{Format, Version};
pub use reader::{Blob, Reader};
pub use source::Source;
pub use writer::Writer;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The input ends inside the value. More of it may make the value whole.
    Truncated,
    /// What is wrong with the value.
    Corrupt(&'static str),
    /// A collection has no elements.
    Empty,
    /// The name of a type that Ochre lacks.
    Unsupported(Box<str>),
}

#[inline]
fn require(is_sound: bool, fault: &'static str) -> Result<()> {
    if is_sound { Ok(()) } else { Err(Error::Corrupt(fault)) }
}
