//! One numbered database: its entries, and what is known of their deadlines.

use super::Key;
use super::deadlines::{DeadlineIndex, noted};
use super::slots::SlotIndex;
use super::snapshot::{Snapshot, Walk};
use crate::base::clock::Millis;
use crate::collections::table::Table;
use crate::types::Entry;
use crate::types::hash::Hash;

/// How much of an entry is fetched ahead: enough for a usual key with a small value.
const ENTRY_BYTES: usize = 112;

#[derive(Default)]
pub struct Database {
    pub(super) entries: Table<Entry>,
    pub(super) deadlines: DeadlineIndex,
    pub(super) walk: Option<Walk>,
    pub(super) slots: Option<Box<SlotIndex>>,
    /// How far eviction has come in hash order.
    pub(super) hand: u64,
    expiring: usize,
    deadline_sum: i128,
    timed_hashes: usize,
}

impl Database {
    /// Every entry, expired or not.
    #[inline]
    pub fn entries(&self) -> &Table<Entry> {
        &self.entries
    }

    /// The first of two hints that let the cache misses of many lookups overlap.
    pub fn prefetch_buckets(&self, keys: &[Key]) {
        self.entries.prefetch_buckets(keys);
    }

    pub fn prefetch_entries(&self, keys: &mut [Key]) {
        self.entries.prefetch_elements(keys, ENTRY_BYTES);
    }

    pub fn prefetch_members(&self, key: Key, names: &mut dyn Iterator<Item = &[u8]>) {
        if let Some(object) = self.entries.get(key).and_then(|stored| stored.any_object()) {
            object.prefetch(names);
        }
    }

    /// How many keys have a deadline.
    pub fn expiring(&self) -> usize {
        self.expiring
    }

    /// How many hashes have a field with a deadline.
    #[inline]
    pub fn timed_hashes(&self) -> usize {
        self.timed_hashes
    }

    pub fn average_ttl(&self, now: Millis) -> Millis {
        let average = self.deadline_sum.checked_div(self.expiring as i128).unwrap_or(0) as Millis;
        average.saturating_sub(now).max(0)
    }

    #[inline]
    pub(super) fn deadline_changed(&mut self, key: Key, old: Option<Millis>, new: Option<Millis>) {
        if let Some(old) = old {
            self.expiring -= 1;
            self.deadline_sum -= i128::from(old);
        }
        if let Some(new) = new {
            self.expiring += 1;
            self.deadline_sum += i128::from(new);
            // The sweep is already due by the old deadline, and will then see the new one.
            if old.is_none_or(|old| new < old) {
                self.deadlines.note(self.entries.position(key), noted(new), self.entries.len());
            }
        }
    }

    /// Follows a change to a key that was or is a timed hash, whose fields are due from `earliest`.
    #[inline(never)]
    pub(super) fn timed_hash_changed(
        &mut self,
        key: Key,
        was: bool,
        is: bool,
        earliest: Option<Millis>,
    ) {
        self.timed_hashes = self.timed_hashes + usize::from(is) - usize::from(was);
        if let Some(earliest) = earliest {
            self.deadlines.note(self.entries.position(key), earliest, self.entries.len());
        }
    }

    #[inline]
    pub(super) fn insert_new(&mut self, key: Key, entry: Entry) {
        self.deadline_changed(key, None, entry.deadline());
        if Hash::is_timed(&entry) {
            self.timed_hash_changed(key, false, true, Hash::earliest_deadline(&entry));
        }
        self.entries.insert_new(key, entry);
        if self.slots.is_some() {
            self.index_added(key);
        }
    }

    pub(super) fn remove(&mut self, key: Key, snapshot: &mut Snapshot) -> Option<Entry> {
        let mut entry = self.entries.remove(key)?;
        snapshot.preserve(&self.walk, &mut entry);
        self.deadline_changed(key, entry.deadline(), None);
        self.timed_hashes -= usize::from(Hash::is_timed(&entry));
        if self.slots.is_some() {
            self.index_removed(key);
        }
        Some(entry)
    }
}
