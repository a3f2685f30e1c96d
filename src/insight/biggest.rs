//! The biggest keys that the census has met.

use super::access::living;
use super::sketch::LONGEST_NAME;
use crate::keyspace::Keyspace;
use crate::types::Stored;

/// The size of a big value is judged by so many of its elements.
const ELEMENTS_MEASURED: usize = 16;
const KEPT: usize = 64;
/// Smaller keys cannot sway an estimate much, and are not worth telling apart from the sample.
const LEAST_HEAVY_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct BigKey {
    pub database: usize,
    pub name: Box<[u8]>,
    pub kind: &'static str,
    pub bytes: usize,
}

impl BigKey {
    pub(super) fn is(&self, database: usize, name: &[u8]) -> bool {
        self.database == database && *self.name == *name
    }
}

/// As MEMORY USAGE gives it.
pub(super) fn size(stored: &Stored) -> usize {
    stored.footprint(ELEMENTS_MEASURED) + size_of::<usize>()
}

pub(super) fn is_heavy(bytes: usize) -> bool {
    bytes >= LEAST_HEAVY_BYTES
}

/// Biggest first.
#[derive(Default)]
pub(super) struct Biggest(Vec<BigKey>);

impl Biggest {
    pub fn iter(&self) -> impl Iterator<Item = &BigKey> {
        self.0.iter()
    }

    pub fn offer(&mut self, database: usize, stored: &Stored, bytes: usize) {
        let name = stored.key();
        let is_big = self.0.get(KEPT - 1).is_none_or(|least| bytes > least.bytes);
        if is_big && name.len() <= LONGEST_NAME {
            self.0.retain(|key| !key.is(database, name));
            let key = BigKey { database, name: name.into(), kind: stored.kind().name(), bytes };
            self.0.insert(self.0.partition_point(|key| key.bytes >= bytes), key);
            self.0.truncate(KEPT);
        }
    }

    pub fn measure_again(&mut self, db: &Keyspace) {
        self.0.retain_mut(|key| {
            living(db, key.database, &key.name)
                .map(|stored| (key.kind, key.bytes) = (stored.kind().name(), size(stored)))
                .is_some()
        });
        self.0.sort_by_key(|key| std::cmp::Reverse(key.bytes));
    }
}
