//! Deleting keys whose deadline has passed, whether a command met them or the sweep did.

use super::deadlines::noted;
use super::{Event, Key, Keyspace};
use crate::base::clock::Millis;
use crate::types::Stored;
use crate::types::hash::Hash;

/// Keys, zones and databases that one step of the sweep looks at.
const SWEEP_STEP: usize = 512;

#[inline]
pub(super) fn is_expired(stored: &Stored, now: Millis) -> bool {
    stored.deadline().is_some_and(|deadline| deadline < now)
}

impl Keyspace {
    /// Deletes the expired keys that reads have met.
    #[inline]
    pub fn settle(&mut self) {
        if !self.stale.get_mut().is_empty() {
            self.expire_stale();
        }
    }

    #[cold]
    fn expire_stale(&mut self) {
        for (database, key) in self.stale.take() {
            let key = Key::new(&key);
            if self.databases[database]
                .entries
                .get(key)
                .is_some_and(|stored| is_expired(stored, self.horizon))
            {
                self.within(database, |keyspace| keyspace.expire(key));
            } else {
                self.within(database, |keyspace| keyspace.expire_all_fields(key));
            }
        }
    }

    /// Deletes a key if it has expired, even while those are kept. True if it has yet to expire.
    pub fn expire_if_due(&mut self, key: Key) -> bool {
        let deadline = self.database().entries.get(key).and_then(|stored| stored.deadline());
        if deadline.is_some_and(|deadline| deadline < self.horizon) {
            self.expire(key);
        }
        deadline.is_some_and(|deadline| deadline >= self.horizon)
    }

    pub(super) fn expire(&mut self, key: Key) {
        self.stats.expired_keys += u64::from(self.give_up(key, Event::EXPIRED));
    }

    /// Deletes a key that no command asked to delete. False if it was missing.
    pub(super) fn give_up(&mut self, key: Key, event: Event) -> bool {
        let Some(entry) = self.databases[self.selected].remove(key, &mut self.snapshot) else {
            return false;
        };
        self.garbage.discard_entry(entry);
        self.journal.record_removal(self.selected, key.bytes, event);
        true
    }

    /// One short step of the sweep. False when it ends a pass over all the databases.
    pub fn expire_some(&mut self) -> bool {
        if self.keeps_expired {
            return false;
        }
        if self.sweep_fields() {
            return true;
        }
        let (mut looked_at, mut keys, mut ends) = (0, Vec::new(), Vec::new());
        let now = self.horizon;
        while let Some(database) = self.databases.get_mut(self.sweeping) {
            if looked_at >= SWEEP_STEP || !self.due_hashes.is_empty() {
                return true;
            }
            let len = database.entries.len();
            looked_at += 1;
            let Some(zone) = database.deadlines.take_due(now, len) else {
                self.sweeping += 1;
                continue;
            };
            let mut earliest = Millis::MAX;
            database.entries.visit(zone.start, zone.end, |stored| {
                looked_at += 1;
                if is_expired(stored, now) {
                    keys.extend_from_slice(stored.key());
                    ends.push(keys.len());
                    return;
                }
                earliest = earliest.min(stored.deadline().map_or(Millis::MAX, noted));
                if let Some(deadline) = Hash::earliest_deadline(stored) {
                    earliest = earliest.min(deadline);
                    self.due_hashes
                        .extend((deadline < now).then(|| (self.sweeping, stored.key().into())));
                }
            });
            database.deadlines.note(zone.start, earliest, len);
            self.within(self.sweeping, |keyspace| {
                let mut start = 0;
                for end in ends.drain(..) {
                    keyspace.expire(Key::new(&keys[start..end]));
                    start = end;
                }
            });
            keys.clear();
        }
        self.sweeping = 0;
        false
    }
}
