//! Adding many members at once. Those that come in order, either way, fill whole nodes at one end
//! of the list, with no search.
#![allow(unsafe_code)]

use arrayvec::ArrayVec;

use super::SkipList;
use super::base::{self, Slot};
use super::order::Probe;
use crate::collections::record::Record;
use crate::collections::table::Key;

/// The most members that are added in one call.
pub const BATCH: usize = base::CAPACITY;

fn is_before(first: &Slot, second: &Slot) -> bool {
    let (first, second) = (first.member(), second.member());
    (first.head(), first.key()) < (second.head(), second.key())
}

impl SkipList {
    /// Readies a new list for `len` members.
    pub fn plan_for(&mut self, len: usize) {
        self.members.plan_for(len);
    }

    /// Adds those of `members` whose names are new, and returns how many.
    pub fn add_new(&mut self, members: &[(&[u8], f64)]) -> usize {
        let before = self.len();
        assert!(before + BATCH < u32::MAX as usize, "a span counts up to 2^32 members");
        assert!(members.iter().all(|(_, score)| !score.is_nan()));
        let names: ArrayVec<Key, BATCH> = members.iter().map(|(name, _)| Key::new(name)).collect();
        self.members.prefetch_buckets(&names);
        let mut slots = ArrayVec::<Slot, BATCH>::new();
        for (&name, &(_, score)) in names.iter().zip(members) {
            if self.members.get(name).is_none() {
                let record = Record::new(score, name.bytes, &[]);
                // SAFETY: as in `add`.
                slots.push(unsafe { Slot::new(&record) });
                self.members.insert_new(name, record);
            }
        }
        if !slots.is_sorted_by(is_before) {
            slots.reverse();
        }
        if !(slots.is_sorted_by(is_before) && self.list_at_an_end(&slots, before)) {
            self.list_anywhere(&slots);
        }
        slots.len()
    }

    /// False unless `slots`, which are in order, all go before or after the `listed` members.
    fn list_at_an_end(&mut self, slots: &[Slot], listed: usize) -> bool {
        let (Some(lowest), Some(highest)) = (slots.first(), slots.last()) else { return true };
        let (first, last) = (self.top.find_rank(0), self.top.find_rank(listed));
        let at_front = first.base.slots().first().is_some_and(|first| is_before(highest, first));
        if !at_front && last.base.slots().last().is_some_and(|last| is_before(lowest, last)) {
            return false;
        }
        let route = if at_front { first.route } else { last.route };
        self.top.add(route, slots.len(), |base| base.extend(slots, at_front));
        true
    }

    fn list_anywhere(&mut self, slots: &[Slot]) {
        for group in slots.chunks(8) {
            let probes = group.iter().map(|slot| Probe::at(slot.member()));
            // A search asks for its base node, so these cache misses overlap.
            probes.clone().for_each(|probe| _ = self.top.find(&probe));
            for (&slot, probe) in group.iter().zip(probes) {
                self.top.insert(self.top.find(&probe).route, slot, &probe);
            }
        }
    }
}
