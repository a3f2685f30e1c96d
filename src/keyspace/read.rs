//! Looking keys up. No way here ever returns an expired key.

use rand::Rng;

use super::expiry::is_expired;
use super::{Event, Key, Keyspace};
use crate::resp::{Error, Result};
use crate::types::{Stored, Type};

const MANY_STALE: usize = 1024;

#[inline]
fn typed<T: Type>(stored: Option<&Stored>) -> Result<Option<T::View<'_>>> {
    match stored {
        Some(stored) if !stored.is(T::KIND) => Err(Error::WrongType),
        stored => Ok(stored.map(T::view)),
    }
}

impl Keyspace {
    /// The value of a key, for a command that reads it.
    #[inline(always)]
    pub fn read<T: Type>(&self, key: Key) -> Result<Option<T::View<'_>>> {
        typed::<T>(self.read_any(key))
    }

    #[inline(always)]
    pub fn read_any(&self, key: Key) -> Option<&Stored> {
        self.inspect(key).inspect(|stored| self.usage.note_use(stored, self.now, false))
    }

    /// Counts as a hit or a miss, but not as a use of the key: for TYPE, TTL and the like.
    #[inline(always)]
    pub fn inspect(&self, key: Key) -> Option<&Stored> {
        let stored = self.peek_any(key);
        if stored.is_some() {
            self.stats.hits.update(|hits| hits + 1);
        } else {
            self.stats.misses.update(|misses| misses + 1);
            if self.journal.records_misses {
                self.journal.record(self.selected, key.bytes, Event::MISS);
            }
        }
        stored
    }

    /// A look that leaves no trace in statistics: for a command that checks before it writes.
    #[inline]
    pub fn peek<T: Type>(&self, key: Key) -> Result<Option<T::View<'_>>> {
        typed::<T>(self.peek_any(key))
    }

    #[inline(always)]
    pub fn peek_any(&self, key: Key) -> Option<&Stored> {
        let stored = self.database().entries.get(key)?;
        if is_expired(stored, self.horizon) {
            self.met_expired(stored);
            return None;
        }
        Some(stored)
    }

    /// For a walk: whether an entry of the selected database has not expired. One command deletes
    /// only so many of those that have, and the sweep finds the rest.
    #[inline]
    pub fn is_live(&self, stored: &Stored) -> bool {
        let expired = is_expired(stored, self.horizon);
        if expired && self.stale.borrow().len() < MANY_STALE {
            self.met_expired(stored);
        }
        !expired
    }

    /// Has a key, or its expired fields, deleted before the running command is logged. Nothing
    /// expires in a replay, so the command would see there what was hidden from it here.
    #[cold]
    pub(super) fn met_expired(&self, stored: &Stored) {
        if self.keeps_expired {
            return;
        }
        let mut stale = self.stale.borrow_mut();
        // SORT can meet one key any number of times.
        if stale.len() >= MANY_STALE && stale.len() == stale.capacity() {
            stale.sort_unstable();
            stale.dedup();
            let len = stale.len();
            stale.reserve(len);
        }
        stale.push((self.selected, stored.key().into()));
    }

    /// Every key that has not expired.
    pub fn live_entries(&self) -> impl Iterator<Item = &Stored> {
        self.database().entries.iter().filter(|stored| !is_expired(stored, self.horizon))
    }

    pub fn random_entry(&self, random: &mut impl Rng) -> Option<&Stored> {
        let picks = std::iter::from_fn(|| self.database().entries.random(random));
        // When nearly all have expired, luck is too slow.
        picks.take(100).find(|stored| self.is_live(stored)).or_else(|| self.live_entries().next())
    }
}
