//! A key with its hash, so that it is hashed once however many lookups follow.

use std::hash::{BuildHasher, Hasher};
use std::marker::PhantomData;
use std::sync::LazyLock;

/// Secret and drawn at start, so that clients cannot choose keys that collide.
static HASHER: LazyLock<ahash::RandomState> = LazyLock::new(ahash::RandomState::new);

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    pub(in crate::collections) hash: u64,
    pub(super) sighting: Sighting,
}

/// Where a prefetch saw an element with the key's tag. It is still there while its table has the
/// same version.
#[derive(Clone, Copy, Default)]
pub(super) struct Sighting {
    pub address: usize,
    /// Zero, which no table has, if nothing was seen.
    pub version: u64,
    /// Versions are unique only within a thread.
    pub stays_on_thread: PhantomData<*const ()>,
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, hash: hash(bytes), sighting: Sighting::default() }
    }

    /// Compares a key of up to 32 bytes by its two ends, which may overlap, without a call.
    #[inline(always)]
    pub(super) fn is(&self, other: &[u8]) -> bool {
        #[inline(always)]
        fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
            (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
        }
        self.bytes.len() == other.len()
            && match other.len() {
                8..16 => same_ends::<8>(self.bytes, other),
                16..=32 => same_ends::<16>(self.bytes, other),
                _ => self.bytes == other,
            }
    }
}

#[inline(always)]
fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = HASHER.build_hasher();
    hasher.write(bytes);
    hasher.finish()
}
