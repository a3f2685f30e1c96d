//! The memory that a command takes only while it runs, such as a list of elements to be sorted.
//!
//! Reads go on at `maxmemory`, so only the system's limit bounds it.

use super::MB;
use crate::base::memory;
use crate::engine::Engine;
use crate::resp::{Error, Result};
use crate::types::Stored;

/// What a command may have even at the ceiling. The reserve below the system's limit is larger.
const ASSURED: usize = 8 * MB;
/// The most that a listed element takes: its places in a vector and in a hash table, each of which
/// may be doubling.
const LISTED_BYTES: usize = 128;
/// A buffer that doubles is briefly there in both sizes.
const DOUBLING: usize = 3;
/// Members by which the size of a big value is judged.
const FOOTPRINT_SAMPLES: usize = 64;

/// The bytes that the running command may work with.
#[derive(Clone, Copy)]
pub struct Workroom(usize);

impl Engine {
    #[inline]
    pub fn workroom(&self) -> Workroom {
        Workroom(self.budget.ceiling.saturating_sub(memory::used()).max(ASSURED))
    }
}

impl Workroom {
    #[inline]
    pub fn afford(self, bytes: usize) -> Result<()> {
        if bytes <= self.0 { Ok(()) } else { Err(Error::OutOfMemory) }
    }

    #[inline]
    pub fn afford_listing(self, count: usize) -> Result<()> {
        self.afford(count.saturating_mul(LISTED_BYTES))
    }

    /// For a list whose length is not known beforehand. `list` may stop at the length that it is
    /// given, which is too great.
    #[inline]
    pub fn list<T>(self, list: impl FnOnce(usize) -> Vec<T>) -> Result<Vec<T>> {
        let listed = list(self.0 / LISTED_BYTES + 1);
        self.afford_listing(listed.len()).map(|()| listed)
    }

    /// How many parts of `bytes` each there is room for. One at least.
    #[inline]
    pub fn holds(self, bytes: usize) -> usize {
        (self.0 / bytes).max(1)
    }

    /// For a command that lists and logs copies of `count` of the `len` members of a value.
    pub fn afford_copies(self, stored: &Stored, count: usize, len: usize) -> Result<()> {
        let member = stored.footprint(FOOTPRINT_SAMPLES) / len;
        self.afford(count.saturating_mul(LISTED_BYTES + 2 * DOUBLING * member))
    }

    /// A payload is written whole.
    pub fn afford_payload(self, stored: &Stored) -> Result<()> {
        self.afford(stored.footprint(FOOTPRINT_SAMPLES).saturating_mul(DOUBLING))
    }
}
