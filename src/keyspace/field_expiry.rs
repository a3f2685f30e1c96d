//! Removing hash fields whose deadline has passed, whether a command or the sweep met them.
//!
//! A hash's earliest field deadline is noted in the index of key deadlines, so the sweep finds it.

use super::expiry::is_expired;
use super::{Event, Key, Keyspace};
use crate::base::clock::Millis;
use crate::collections::packed::Item;
use crate::resp::Result;
use crate::types::hash::{Hash, Live};
use crate::types::{Edit, Stored, Type};

/// Fields that a big hash loses in one step.
const STEP: usize = 256;

fn has_expired_fields(stored: &Stored, now: Millis) -> bool {
    Hash::earliest_deadline(stored).is_some_and(|deadline| deadline < now)
}

impl Keyspace {
    /// A field's value, for a reader that cannot remove expired fields first. A key of another type
    /// has no fields.
    #[inline]
    pub fn read_field(&self, key: Key, field: &[u8]) -> Option<Item<'_>> {
        let stored = self.read_any(key).filter(|stored| stored.is(Hash::KIND))?;
        let hash = Hash::view(stored);
        if has_expired_fields(stored, self.horizon) && hash.is_due(field, self.horizon) {
            self.met_expired(stored);
            return None;
        }
        hash.get(field)
    }

    /// Makes sure that none of `fields` is still in the hash past its deadline. The work is bounded
    /// by their number, however many others are due.
    #[inline(always)]
    pub fn expire_fields<'f>(&mut self, key: Key, fields: impl Iterator<Item = &'f [u8]>) {
        if self.database().timed_hashes() > 0 && self.expire_some_fields(key) > 0 {
            self.expire_named_fields(key, fields);
        }
    }

    /// Removes every expired field of a hash, unless those are being kept.
    #[inline(always)]
    pub fn expire_all_fields(&mut self, key: Key) {
        while self.database().timed_hashes() > 0
            && !self.keeps_expired
            && self.expire_some_fields(key) > 0
        {}
    }

    /// A hash, for a command that reads only `fields`, or else any of them. Those that have expired
    /// are removed first, or hidden if they are being kept.
    #[inline(always)]
    pub fn read_hash(&mut self, key: Key, fields: Option<&[&[u8]]>) -> Result<Live<'_>> {
        let mut horizon = None;
        if self.database().timed_hashes() > 0 {
            match fields {
                _ if self.keeps_expired => horizon = self.hiding_horizon(key),
                Some(fields) => self.expire_fields(key, fields.iter().copied()),
                None => self.expire_all_fields(key),
            }
        }
        Ok(Live::new(self.read::<Hash>(key)?.unwrap_or_default(), horizon))
    }

    #[inline(never)]
    fn hiding_horizon(&self, key: Key) -> Option<Millis> {
        has_expired_fields(self.database().entries.get(key)?, self.horizon).then_some(self.horizon)
    }

    /// One short step through the hashes that the sweep found due. False if there are none.
    pub(super) fn sweep_fields(&mut self) -> bool {
        let mut work = 0;
        while work < STEP
            && let Some((database, key)) = self.due_hashes.pop()
        {
            let removed = self.within(database, |db| db.expire_some_fields(Key::new(&key)));
            self.due_hashes.extend((removed >= STEP).then_some((database, key)));
            work += 1 + removed;
        }
        work > 0
    }

    /// Returns how many went.
    #[inline(never)]
    fn expire_some_fields(&mut self, key: Key) -> usize {
        self.remove_expired_fields(key, |hash, now| hash.remove_due(now, STEP))
    }

    #[cold]
    fn expire_named_fields<'f>(&mut self, key: Key, fields: impl Iterator<Item = &'f [u8]>) {
        self.remove_expired_fields(key, |hash, now| {
            let removed = fields.filter(|&field| {
                hash.view().is_due(field, now) && hash.remove([field].into_iter()) > 0
            });
            removed.map(<[u8]>::to_vec).collect()
        });
    }

    /// Runs `remove`, which returns the names that it removed, if any field of `key` may be due.
    fn remove_expired_fields(
        &mut self,
        key: Key,
        remove: impl FnOnce(&mut Edit<Hash>, Millis) -> Vec<Vec<u8>>,
    ) -> usize {
        let now = self.horizon;
        let needs_work = |stored| has_expired_fields(stored, now) && !is_expired(stored, now);
        let Some(stamp) = self
            .database()
            .entries
            .get(key)
            .filter(|&stored| needs_work(stored))
            .map(Stored::stamp)
        else {
            return 0;
        };
        let edit = self.with_entry(key, |entry, limits| {
            (remove(&mut Edit::new(entry, limits), now), Hash::is_gone(entry))
        });
        let (names, is_gone) = edit.unwrap_or_default();
        let removed = names.len();
        if removed > 0 {
            self.stats.expired_fields += removed as u64;
            self.journal.record_expired_fields(self.selected, key.bytes, names);
        }
        if is_gone
            && let Some(entry) = self.databases[self.selected].remove(key, &mut self.snapshot)
        {
            self.garbage.discard_entry(entry);
            self.announce(key, Event::DELETED);
        } else if let Some(stored) = self.database().entries.get(key) {
            // Expiry is not a use of the key.
            stored.set_stamp(stamp);
        }
        removed
    }
}
