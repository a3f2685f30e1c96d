//! Keys by cluster slot: an index of database 0 that exists only once somebody has asked.
//!
//! For each slot it has the number of keys, and a mark for each: the leading bits of its position in
//! hash order, from which the table finds it again. A removal leaves its mark behind, for the next
//! listing to drop.

use std::collections::HashSet;

use super::{Database, Key, Keyspace};
use crate::base::slot::{SLOTS, Slot, slot_of};
use crate::collections::table::{POSITIONS, Table};
use crate::types::Entry;

/// The bits of a position that a mark leaves out.
const BELOW_MARK: u32 = POSITIONS.ilog2() - u32::BITS;
const KEYS_PER_SLICE: usize = 3000;

#[derive(Clone, Default)]
struct Members {
    count: usize,
    marks: Vec<u32>,
}

pub(super) struct SlotIndex {
    slots: Vec<Members>,
    /// The index has the keys at positions before this, and no others.
    built_to: u64,
    keys: usize,
    marks: usize,
}

impl SlotIndex {
    fn new() -> Box<Self> {
        Box::new(Self { slots: vec![Members::default(); SLOTS], built_to: 0, keys: 0, marks: 0 })
    }

    fn is_complete(&self) -> bool {
        self.built_to == POSITIONS
    }

    fn build_some(&mut self, entries: &Table<Entry>) {
        let (from, mut met) = (self.built_to, Vec::new());
        let next = entries.scan(from, KEYS_PER_SLICE, |stored| {
            met.push((entries.position(Key::new(stored.key())), slot_of(stored.key())));
        });
        self.built_to = if next == 0 { POSITIONS } else { next };
        met.into_iter().filter(|met| met.0 >= from).for_each(|(at, slot)| self.add(at, slot));
    }

    fn add(&mut self, position: u64, slot: Slot) {
        if position < self.built_to {
            let members = &mut self.slots[usize::from(slot)];
            members.count += 1;
            members.marks.push((position >> BELOW_MARK) as u32);
            self.keys += 1;
            self.marks += 1;
        }
    }

    fn remove(&mut self, position: u64, slot: Slot) {
        if position < self.built_to {
            let members = &mut self.slots[usize::from(slot)];
            members.count -= 1;
            self.keys -= 1;
            if members.count == 0 {
                self.marks -= std::mem::take(&mut members.marks).len();
            }
        }
    }

    /// Whether the marks left behind outnumber the keys by two to one, and are worth a rebuild.
    fn is_mostly_stale(&self) -> bool {
        self.marks > (3 * self.keys).max(SLOTS)
    }

    fn list(&mut self, entries: &Table<Entry>, slot: Slot, most: usize) -> Vec<Box<[u8]>> {
        let Members { count, marks } = &mut self.slots[usize::from(slot)];
        let most = most.min(*count);
        // A key that went and came back has its mark twice, and two keys may share one.
        let (mut keys, mut seen) = (Vec::with_capacity(most), HashSet::with_capacity(most));
        let mut at = marks.len();
        while keys.len() < most {
            at -= 1;
            let (mark, found_before) = (u64::from(marks[at]), keys.len());
            if !seen.contains(&mark) {
                entries.visit(mark << BELOW_MARK, (mark + 1) << BELOW_MARK, |stored| {
                    let key = stored.key();
                    if slot_of(key) == slot && entries.position(Key::new(key)) >> BELOW_MARK == mark
                    {
                        keys.push(key.into());
                    }
                });
            }
            if keys.len() > found_before {
                seen.insert(mark);
            } else {
                marks.swap_remove(at);
                self.marks -= 1;
            }
        }
        keys.truncate(most);
        keys
    }
}

impl Database {
    #[cold]
    pub(super) fn index_added(&mut self, key: Key) {
        if let Some(index) = &mut self.slots {
            index.add(self.entries.position(key), slot_of(key.bytes));
        }
    }

    #[cold]
    pub(super) fn index_removed(&mut self, key: Key) {
        self.slots.take_if(|index| {
            index.remove(self.entries.position(key), slot_of(key.bytes));
            index.is_mostly_stale()
        });
    }

    /// The index, built to the end, and the table that it is of.
    fn indexed(&mut self) -> (&mut SlotIndex, &Table<Entry>) {
        let index = self.slots.get_or_insert_with(SlotIndex::new);
        while !index.is_complete() {
            index.build_some(&self.entries);
        }
        (index, &self.entries)
    }
}

impl Keyspace {
    /// Adds a few thousand keys to the index of slots. True once it is complete.
    pub fn index_slots_some(&mut self) -> bool {
        let database = &mut self.databases[0];
        let index = database.slots.get_or_insert_with(SlotIndex::new);
        if !index.is_complete() {
            index.build_some(&database.entries);
        }
        index.is_complete()
    }

    /// Whether the index is complete. It may go at any removal, and goes with a flush.
    pub fn has_slot_index(&self) -> bool {
        self.databases[0].slots.as_ref().is_some_and(|index| index.is_complete())
    }

    /// Counts expired keys too, until they are removed. Completes the index first.
    pub fn count_in_slot(&mut self, slot: Slot) -> usize {
        self.databases[0].indexed().0.slots[usize::from(slot)].count
    }

    /// Up to `most` of the keys that `count_in_slot` counts, in amortised time linear in `most`.
    pub fn keys_in_slot(&mut self, slot: Slot, most: usize) -> Vec<Box<[u8]>> {
        let (index, entries) = self.databases[0].indexed();
        index.list(entries, slot, most)
    }

    pub fn drop_slot_index(&mut self) {
        self.databases[0].slots = None;
    }
}

#[cfg(test)]
#[path = "slots_tests.rs"]
mod tests;
