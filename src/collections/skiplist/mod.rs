//! Names with scores, in order of score and then of name, with ranks in O(log n).
//!
//! A hash table owns the members and finds them by name. A skiplist of their addresses keeps the
//! order. It is the deterministic kind, with many entries a node: the base level is a linked list
//! of arrays, and a node gets a stop on the level above when it splits, not by the toss of a coin.
//! That bounds every gap, so a search reads one node a level, four in a million members, and only
//! the base level needs sideways links. The levels above have the shape of a counted B-tree.
//!
//! Invariant: the list holds exactly the table's members, and a score changes only while its member
//! is out of the list. No score is NaN, and -0 sorts as 0.
#![allow(unsafe_code)]

mod base;
mod boxed;
mod bulk;
mod compaction;
mod express;
mod order;
#[cfg(test)]
mod tests;

use std::ops::Range;

use arrayvec::ArrayVec;
use base::Slot;
pub use base::Walk;
pub use bulk::BATCH;
use express::{Node, Route};
use order::Probe;

use super::record::{Record, View};
use super::table::{Frozen, Key, Table};
use crate::base::memory::prefetch;

/// The head is the score, and the key is the name.
type Member = View<f64, false>;

#[inline(always)]
fn prefetch_all<T>(value: *const T) {
    (0..size_of::<T>()).step_by(64).for_each(|offset| prefetch(value.wrapping_byte_add(offset)));
}

#[derive(Default)]
pub struct SkipList {
    top: Node,
    members: Table<Record<f64, false>>,
}

impl SkipList {
    #[inline]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    #[inline]
    pub fn score(&self, name: Key) -> Option<f64> {
        self.members.get(name).map(Member::head)
    }

    pub fn prefetch<'n>(&self, names: impl Iterator<Item = &'n [u8]>) {
        self.members.prefetch_all(names);
    }

    /// How many members come before `name`, and its score.
    #[inline]
    pub fn rank(&self, name: Key) -> Option<(usize, f64)> {
        let member = self.members.get(name)?;
        let found = self.top.find(&Probe::new(member.head(), name.bytes));
        Some((found.passed + found.base.index_of(member), member.head()))
    }

    /// How many members come before this score and name.
    pub fn count_before(&self, score: f64, name: &[u8]) -> usize {
        let probe = Probe::new(score, name);
        let found = self.top.find(&probe);
        found.passed + found.base.count_before(&probe)
    }

    /// The members at `ranks`, from the last if `backward`.
    #[inline]
    pub fn walk(&self, ranks: Range<usize>, backward: bool) -> Option<Walk<'_>> {
        assert!(ranks.end <= self.len());
        let first = if backward { ranks.clone().next_back() } else { ranks.clone().next() }?;
        let found = self.top.find_rank(first);
        Some(found.base.walk(first - found.passed, ranks.len(), backward))
    }

    /// Visits about `count` members in hash order, as [`Table::scan`] does.
    pub fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(&'a [u8], f64),
    ) -> u64 {
        self.members.scan(cursor, count, |member| visit(member.key(), member.head()))
    }

    /// Gives `name` the score that `decide` makes of its present one, unless that is `None`.
    #[inline]
    pub fn update(&mut self, name: Key, decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        let member = self.members.get(name);
        let Some(score) = decide(member.map(Member::head)) else { return };
        assert!(!score.is_nan());
        let probe = Probe::new(score, name.bytes);
        // Both searches come first, so that the two base nodes load together.
        let mut route = self.top.find(&probe).route;
        let Some(member) = member else { return self.add(name, score, route, &probe) };
        if Self::unlist(&mut self.top, member) {
            route = self.top.find(&probe).route;
        }
        self.members.preserve(name);
        member.set_head(score);
        // SAFETY: a member is unlisted before it is freed, except while the whole list is dropped.
        self.top.insert(route, unsafe { Slot::new(member) }, &probe);
    }

    fn add(&mut self, name: Key, score: f64, route: Route, probe: &Probe) {
        assert!(self.len() < u32::MAX as usize, "a span counts up to 2^32 members");
        let record = Record::new(score, name.bytes, &[]);
        // SAFETY: as in `update`; moving a record into the table does not move its member.
        let slot = unsafe { Slot::new(&record) };
        self.members.insert_new(name, record);
        self.top.insert(route, slot, probe);
    }

    /// Returns whether nodes were rearranged.
    #[inline]
    fn unlist(top: &mut Node, member: &Member) -> bool {
        top.remove(top.find(&Probe::at(member)).route, 1, |base| {
            let index = base.index_of(member);
            base.remove(index..index + 1);
        })
    }

    pub fn remove(&mut self, name: Key) -> bool {
        let record = self.members.remove(name);
        record.map(|record| Self::unlist(&mut self.top, &record)).is_some()
    }

    pub fn remove_ranks(&mut self, mut ranks: Range<usize>) {
        assert!(ranks.end <= self.len());
        while !ranks.is_empty() {
            let found = self.top.find_rank(ranks.start);
            let start = ranks.start - found.passed;
            let indices = start..found.base.slots().len().min(start + ranks.len());
            ranks.end -= indices.len();
            self.top.remove(found.route, indices.len(), |base| {
                let slots: ArrayVec<Slot, { base::CAPACITY }> =
                    base.slots()[indices.clone()].iter().copied().inspect(Slot::prefetch).collect();
                base.remove(indices);
                let names: ArrayVec<Key, { base::CAPACITY }> =
                    slots.iter().map(|slot| Key::new(slot.member().key())).collect();
                self.members.prefetch_buckets(&names);
                // The names borrow from the records, which therefore go last.
                let _records: ArrayVec<_, { base::CAPACITY }> =
                    names.into_iter().map(|name| self.members.remove(name)).collect();
            });
        }
    }

    /// The members as they are now, in no order, with their scores as heads.
    pub fn freeze(&mut self) -> Frozen<Record<f64, false>> {
        self.members.freeze()
    }

    /// The bytes that it takes, estimated from at most `samples` members.
    pub fn footprint(&self, samples: usize) -> usize {
        let sampled = samples.max(1).min(self.len());
        let members: usize = self.members.iter().take(sampled).map(Member::footprint).sum();
        let members = (members as u128 * self.len() as u128).checked_div(sampled as u128);
        self.top.footprint(samples) + self.members.footprint() + members.unwrap_or(0) as usize
    }

    /// Frees a piece of a list that is being thrown away, and is good for nothing else after this.
    /// Returns the work done, in allocations, or zero when next to nothing is left.
    pub fn release_some(&mut self) -> usize {
        match self.top.release_some() {
            0 => {
                // No slot may outlive its member.
                self.top = Node::default();
                self.members.release_some()
            }
            released => released,
        }
    }
}

impl Clone for SkipList {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.plan_for(self.len());
        let mut members = self.walk(0..self.len(), false).into_iter().flatten();
        while copy.len() < self.len() {
            copy.add_new(&members.by_ref().take(BATCH).collect::<ArrayVec<_, BATCH>>());
        }
        copy
    }
}
