//! The base level: a doubly linked list of nodes that each hold up to 64 members in order.
//!
//! Invariants: a link points at a live node that links back; a slot's member outlives every read of
//! the slot; and slots carry the hints that their node's scale gives.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::Range;
use std::ptr::{self, NonNull};

use arrayvec::ArrayVec;

use super::boxed::Boxed;
use super::order::{Probe, Scale, Summary};
use super::{Member, prefetch_all};
use crate::base::memory::prefetch;
use crate::base::slab::Mover;

pub const CAPACITY: usize = 64;
/// About as many cache misses as a processor overlaps well.
const READ_TOGETHER: usize = 8;
const ADDRESS_BITS: u32 = 48;

/// A member's hint, above its address.
#[derive(Clone, Copy)]
pub struct Slot(u64);

impl Slot {
    /// # Safety
    /// Once `member` is freed, no node that still holds this slot is used except to drop it.
    #[inline]
    pub unsafe fn new(member: &Member) -> Self {
        let address = ptr::from_ref(member).expose_provenance() as u64;
        assert!(address >> ADDRESS_BITS == 0, "user addresses have 48 bits");
        Self(address)
    }

    #[inline]
    fn with_hint(self, hint: u16) -> Self {
        Self(u64::from(hint) << ADDRESS_BITS | self.address().addr() as u64)
    }

    #[inline]
    fn hint(self) -> u16 {
        (self.0 >> ADDRESS_BITS) as u16
    }

    #[inline]
    fn address(self) -> *const Member {
        ptr::with_exposed_provenance((self.0 % (1 << ADDRESS_BITS)) as usize)
    }

    #[inline]
    pub fn member(&self) -> &Member {
        // SAFETY: the promise made to `new`.
        unsafe { &*self.address() }
    }

    #[inline]
    pub fn prefetch(&self) {
        // The score and the name's start may lie on either side of a line's edge.
        prefetch(self.address());
        prefetch(self.address().wrapping_byte_add(23));
    }
}

type Link = Cell<Option<NonNull<Contents>>>;

#[repr(C, align(64))]
#[derive(Default)]
struct Contents {
    scale: Scale,
    previous: Link,
    next: Link,
    slots: ArrayVec<Slot, CAPACITY>,
}

const _: () = assert!(Base::FOOTPRINT == 9 * 64);

fn follow(link: &Link) -> Option<&Contents> {
    // SAFETY: links lead to live nodes of the same list, which is borrowed as a whole.
    link.get().map(|node| unsafe { node.as_ref() })
}

/// A node of the base level.
pub struct Base(Boxed<Contents>);

impl Default for Base {
    fn default() -> Self {
        Self(Boxed::new(Contents::default()))
    }
}

impl Base {
    pub const FOOTPRINT: usize = Boxed::<Contents>::FOOTPRINT;

    #[inline]
    pub fn slots(&self) -> &[Slot] {
        &self.0.slots
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch_all(self.0.address().as_ptr());
    }

    /// Where `member` is. Going by address, this reads no member, however many scores tie.
    #[inline]
    pub fn index_of(&self, member: &Member) -> usize {
        let index = self.slots().iter().position(|slot| slot.address() == member);
        index.expect("a search for a member ends at its node")
    }

    /// How many members come before `probe`.
    #[inline]
    pub fn count_before(&self, probe: &Probe) -> usize {
        let hint = self.0.scale.hint(&probe.summary);
        let mut start = self.slots().partition_point(|slot| slot.hint() < hint);
        let rest = &self.slots()[start..];
        let mut unsure = &rest[..rest.iter().take_while(|slot| slot.hint() == hint).count()];
        let is_before = |slot: &Slot| probe.compare(slot.member()).is_gt();
        if unsure.len() > READ_TOGETHER {
            // Two rounds of overlapped misses, where halving would wait for six in a row.
            let blocks = unsure.as_chunks::<READ_TOGETHER>().0;
            blocks.iter().for_each(|[.., last]| last.prefetch());
            let passed = READ_TOGETHER * blocks.partition_point(|[.., last]| is_before(last));
            unsure = &unsure[passed..unsure.len().min(passed + READ_TOGETHER - 1)];
            start += passed;
        }
        unsure.iter().for_each(Slot::prefetch);
        start + unsure.partition_point(is_before)
    }

    /// Adds a member. If the node splits, returns its new successor.
    #[inline]
    pub fn insert(&mut self, slot: Slot, probe: &Probe) -> Option<Self> {
        let index = self.count_before(probe);
        if self.0.slots.is_full() {
            return Some(self.split(index, slot));
        }
        let slot = slot.with_hint(self.0.scale.hint(&probe.summary));
        self.0.slots.insert(index, slot);
        None
    }

    #[inline]
    pub fn remove(&mut self, indices: Range<usize>) {
        let len = self.slots().len() - indices.len();
        self.0.slots.copy_within(indices.end.., indices.start);
        self.0.slots.truncate(len);
    }

    /// Puts a copy of `member` in its place.
    pub fn replace(&mut self, member: &Member, copy: Slot) {
        let index = self.index_of(member);
        self.0.slots[index] = copy.with_hint(self.0.slots[index].hint());
    }

    /// Moves the node if that helps to empty a page.
    pub fn compact(&mut self, mover: &mut Mover) {
        self.0.compact(mover);
        let address = Some(self.0.address());
        if let Some(previous) = follow(&self.0.previous) {
            previous.next.set(address);
        }
        if let Some(next) = follow(&self.0.next) {
            next.previous.set(address);
        }
    }

    #[cold]
    fn split(&mut self, index: usize, slot: Slot) -> Self {
        let mut all: ArrayVec<Slot, { CAPACITY + 1 }> = self.slots().iter().copied().collect();
        all.insert(index, slot);
        // A list that grows at one end leaves full nodes behind.
        let kept = match index {
            CAPACITY if self.0.next.get().is_none() => CAPACITY,
            0 if self.0.previous.get().is_none() => 1,
            _ => CAPACITY / 2,
        };
        self.split_at(&all, kept)
    }

    /// Puts up to a node's worth of `slots`, which are in order, before or after all the members of
    /// the list's first or last node. If the node splits, returns its new successor.
    pub fn extend(&mut self, slots: &[Slot], at_front: bool) -> Option<Self> {
        let parts = if at_front { [slots, self.slots()] } else { [self.slots(), slots] };
        let all: ArrayVec<Slot, { 2 * CAPACITY }> = parts.into_iter().flatten().copied().collect();
        if all.len() <= CAPACITY {
            self.fill(&all);
            return None;
        }
        Some(self.split_at(&all, if at_front { all.len() - CAPACITY } else { CAPACITY }))
    }

    fn split_at(&mut self, all: &[Slot], kept: usize) -> Self {
        let mut successor = Self::default();
        self.deal(&mut successor, all, kept);
        let address = Some(successor.0.address());
        if let Some(next) = follow(&self.0.next) {
            next.previous.set(address);
        }
        successor.0.next.set(self.0.next.replace(address));
        successor.0.previous.set(Some(self.0.address()));
        successor
    }

    /// Moves members to or from `successor`, so that this node has `kept` of them.
    pub fn share(&mut self, successor: &mut Self, kept: usize) {
        let all: ArrayVec<Slot, { 2 * CAPACITY }> =
            self.slots().iter().chain(successor.slots()).copied().collect();
        self.deal(successor, &all, kept);
    }

    fn deal(&mut self, successor: &mut Self, all: &[Slot], kept: usize) {
        all.iter().for_each(Slot::prefetch);
        self.fill(&all[..kept]);
        successor.fill(&all[kept..]);
    }

    fn fill(&mut self, slots: &[Slot]) {
        let summaries: ArrayVec<Summary, CAPACITY> =
            slots.iter().map(|slot| Probe::at(slot.member()).summary).collect();
        let scale = Scale::fitted(&summaries);
        let hints = summaries.iter().map(|summary| scale.hint(summary));
        self.0.slots = slots.iter().zip(hints).map(|(slot, hint)| slot.with_hint(hint)).collect();
        self.0.scale = scale;
    }

    /// Goes through `len` members from the one at `index`, which the list must have.
    #[inline]
    pub fn walk(&self, index: usize, len: usize, backward: bool) -> Walk<'_> {
        let mut walk = Walk { node: &self.0, ready: &[], beyond: len, backward };
        walk.enter(if backward { &self.slots()[..=index] } else { &self.slots()[index..] });
        walk
    }
}

impl Drop for Base {
    fn drop(&mut self) {
        if let Some(previous) = follow(&self.0.previous) {
            previous.next.set(self.0.next.get());
        }
        if let Some(next) = follow(&self.0.next) {
            next.previous.set(self.0.previous.get());
        }
    }
}

/// Names and scores along the base level, loaded a node ahead of their use.
pub struct Walk<'a> {
    node: &'a Contents,
    /// What is still to come from this node, and how many from others.
    ready: &'a [Slot],
    beyond: usize,
    backward: bool,
}

impl<'a> Walk<'a> {
    fn onward(&self) -> &'a Link {
        if self.backward { &self.node.previous } else { &self.node.next }
    }

    fn enter(&mut self, slots: &'a [Slot]) {
        let len = slots.len().min(self.beyond);
        self.ready = if self.backward { &slots[slots.len() - len..] } else { &slots[..len] };
        self.beyond -= len;
        self.ready.iter().for_each(Slot::prefetch);
        if let Some(node) = self.onward().get().filter(|_| self.beyond > 0) {
            prefetch_all(node.as_ptr());
        }
    }
}

impl<'a> Iterator for Walk<'a> {
    type Item = (&'a [u8], f64);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.ready.is_empty() && self.beyond > 0 {
            self.node = follow(self.onward())?;
            self.enter(&self.node.slots);
        }
        let slot =
            if self.backward { self.ready.split_off_last() } else { self.ready.split_off_first() };
        slot.map(|slot| (slot.member().key(), slot.member().head()))
    }
}
