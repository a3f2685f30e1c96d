//! Compiled scripts by digest. Those sent with SCRIPT LOAD stay until a flush; of those sent with
//! EVAL only the most recently used stay, so that generated scripts cannot fill memory.

use ahash::AHashMap;
use sha1::{Digest as _, Sha1};

const MAX_EVAL_SCRIPTS: usize = 500;

/// A SHA-1 in lower-case hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 40]);

impl Digest {
    pub fn of(source: &[u8]) -> Self {
        let sum = Sha1::digest(source);
        let digit =
            |at: usize| b"0123456789abcdef"[usize::from(sum[at / 2] >> (4 - at % 2 * 4)) & 15];
        Self(std::array::from_fn(digit))
    }

    /// A digest as a client wrote it. Only its length is checked.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        Some(Self(<[u8; 40]>::try_from(text).ok()?.map(|digit| digit.to_ascii_lowercase())))
    }
}

pub struct Cache<T> {
    pinned: AHashMap<Digest, T>,
    /// Each with the value of `uses` when it was last used.
    recent: AHashMap<Digest, (T, u64)>,
    uses: u64,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { pinned: AHashMap::new(), recent: AHashMap::new(), uses: 0 }
    }
}

impl<T: Copy> Cache<T> {
    pub fn len(&self) -> usize {
        self.pinned.len() + self.recent.len()
    }

    pub fn footprint(&self) -> usize {
        self.pinned.capacity() * size_of::<(Digest, T)>()
            + self.recent.capacity() * size_of::<(Digest, (T, u64))>()
    }

    pub fn contains(&self, digest: &Digest) -> bool {
        self.pinned.contains_key(digest) || self.recent.contains_key(digest)
    }

    /// Finds a script and counts that as a use.
    #[inline]
    pub fn get(&mut self, digest: &Digest) -> Option<T> {
        self.pinned.get(digest).copied().or_else(|| {
            let (script, last_use) = self.recent.get_mut(digest)?;
            self.uses += 1;
            *last_use = self.uses;
            Some(*script)
        })
    }

    /// Adds a new script that may be evicted, and returns the one that it displaces.
    pub fn insert(&mut self, digest: Digest, script: T) -> Option<T> {
        self.uses += 1;
        self.recent.insert(digest, (script, self.uses));
        if self.recent.len() <= MAX_EVAL_SCRIPTS {
            return None;
        }
        self.evict()
    }

    /// Removes the older half of those that may be evicted.
    pub fn evict_half(&mut self) -> Vec<T> {
        (0..self.recent.len().div_ceil(2)).filter_map(|_| self.evict()).collect()
    }

    fn evict(&mut self) -> Option<T> {
        let (&oldest, _) = self.recent.iter().min_by_key(|(_, (_, last_use))| last_use)?;
        self.recent.remove(&oldest).map(|(script, _)| script)
    }

    /// Keeps a script, new or not, until the cache is dropped.
    pub fn pin(&mut self, digest: Digest, script: T) {
        self.recent.remove(&digest);
        self.pinned.insert(digest, script);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn evicts_as_a_list_ordered_by_use_does() {
        let mut rng = StdRng::seed_from_u64(1);
        let digests: Vec<_> = (0..1500u32).map(|id| Digest::of(&id.to_le_bytes())).collect();
        let (mut cache, mut pinned, mut by_use) = (Cache::default(), Vec::new(), Vec::new());
        for _ in 0..10_000 {
            let id = rng.random_range(0..digests.len());
            let known = pinned.contains(&id) || by_use.contains(&id);
            assert_eq!(cache.contains(&digests[id]), known);
            assert_eq!(cache.get(&digests[id]), known.then_some(id));
            by_use.retain(|&other| other != id);
            if pinned.contains(&id) {
                continue;
            } else if rng.random_ratio(1, 50) {
                cache.pin(digests[id], id);
                pinned.push(id);
            } else {
                by_use.push(id);
                let oldest = (by_use.len() > MAX_EVAL_SCRIPTS).then(|| by_use.remove(0));
                assert_eq!((!known).then(|| cache.insert(digests[id], id)).flatten(), oldest);
            }
            assert_eq!(cache.len(), pinned.len() + by_use.len());
        }
        assert_eq!(by_use.len(), MAX_EVAL_SCRIPTS);
    }
}
