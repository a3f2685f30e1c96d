//! The one hash table, for the keyspace and for big hashes, sets and sorted sets.
//!
//! A directory, indexed by the leading bits of the hash, points at segments of at most 832 elements.
//! A segment grows by a block at a time, then splits, and merges again when it empties, so no
//! operation moves more than one segment's elements. Elements lie in hash order, which no resize
//! changes: a position in that order is a stable cursor.
//!
//! Invariants: a segment of depth `d` fills an aligned run of `2^(depth - d)` directory cells and is
//! owned by that run. Each address in a segment is an element that the table owns.
#![allow(unsafe_code)]

mod compaction;
mod frozen;
mod key;
mod lookahead;
mod plan;
mod prefetch;
mod segment;
#[cfg(test)]
mod tests;
mod walk;

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};

pub use frozen::Frozen;
pub use key::Key;
pub use lookahead::Lookahead;
use segment::{Place, Segment};
pub use walk::POSITIONS;

use crate::base::memory::prefetch;

/// What a table can hold.
///
/// # Safety
/// `Self` is nothing but an owning pointer to its `Target`, which `deref` returns.
pub unsafe trait Element: Deref<Target: Sized> + Sized {
    fn key(view: &Self::Target) -> &[u8];
    fn duplicate(view: &Self::Target) -> Self;
}

fn address_of<T: Element>(element: &T) -> usize {
    ptr::from_ref::<T::Target>(element).expose_provenance()
}

/// # Safety
/// `address` is that of an element which outlives `'a`.
#[inline]
unsafe fn view<'a, T: Element>(address: usize) -> &'a T::Target {
    // SAFETY: the caller's promise.
    unsafe { &*ptr::with_exposed_provenance(address) }
}

/// # Safety
/// `address` is that of an element, and only one owner will drop it.
#[inline]
unsafe fn own<T: Element>(address: usize) -> T {
    // SAFETY: an element is just this pointer.
    unsafe { mem::transmute_copy(&ptr::with_exposed_provenance_mut::<T::Target>(address)) }
}

#[inline]
fn prefetch_at(address: usize) {
    prefetch(ptr::without_provenance::<u8>(address));
}

#[inline]
fn new_version() -> u64 {
    thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
    LAST.set(LAST.get() + 1);
    LAST.get()
}

pub struct Table<T: Element> {
    directory: Vec<NonNull<Segment>>,
    len: usize,
    /// Gives each table its own order. Filling one in the order of another would crowd its buckets.
    salt: u64,
    /// Changes whenever an element leaves its address. No other table on the thread has it.
    version: u64,
    depth: u32,
    /// Segments as deep as the directory. When there is none, the directory halves.
    deepest: u32,
    /// The elements for which a segment makes room when it next grows.
    planned: u16,
    reader: frozen::Link<T>,
    elements: PhantomData<T>,
}

impl<T: Element> Default for Table<T> {
    fn default() -> Self {
        let version = new_version();
        let salt = Key::new(&version.to_le_bytes()).hash | 1;
        let (directory, reader, elements) = Default::default();
        Self {
            directory,
            len: 0,
            salt,
            version,
            depth: 0,
            deepest: 1,
            planned: 0,
            reader,
            elements,
        }
    }
}

impl<T: Element> Table<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that the table takes, without its elements.
    pub fn footprint(&self) -> usize {
        size_of_val(&self.directory[..]) + self.segments().map(Segment::footprint).sum::<usize>()
    }

    #[inline]
    fn hash(&self, key: Key) -> u64 {
        key.hash.wrapping_mul(self.salt)
    }

    #[inline]
    fn cell(&self, hash: u64) -> usize {
        (hash >> 32 >> (32 - self.depth)) as usize
    }

    #[inline]
    fn segment(&self, cell: usize) -> Option<&Segment> {
        // SAFETY: the directory owns its segments.
        self.directory.get(cell).map(|segment| unsafe { segment.as_ref() })
    }

    #[inline]
    fn segment_mut(&mut self, cell: usize) -> &mut Segment {
        // SAFETY: the directory owns its segments, and is borrowed exclusively.
        unsafe { self.directory[cell].as_mut() }
    }

    /// How many directory cells a segment of this depth fills.
    fn run(&self, depth: u32) -> usize {
        1 << (self.depth - depth)
    }

    #[inline(always)]
    fn find(&self, key: Key) -> Option<usize> {
        // SAFETY: the address is in a segment, or was when the table last had this version.
        let is_key = |address| key.is(T::key(unsafe { view::<T>(address) }));
        if key.sighting.version == self.version && is_key(key.sighting.address) {
            return Some(key.sighting.address);
        }
        let hash = self.hash(key);
        let segment = self.segment(self.cell(hash))?;
        segment.find(segment.tag(hash), is_key).map(|(_, address)| address)
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> Option<&T::Target> {
        // SAFETY: the element lives as long as the table is borrowed.
        self.find(key).map(|address| unsafe { view::<T>(address) })
    }

    /// The element under `key`, to change or remove. Its key must stay the same.
    #[inline(always)]
    pub fn get_mut(&mut self, key: Key) -> Option<Occupied<'_, T>> {
        let (address, hash) = (self.find(key)?, self.hash(key));
        self.begin_change(key);
        // SAFETY: the guard never drops the element.
        let element = ManuallyDrop::new(unsafe { own(address) });
        Some(Occupied { table: self, hash, address, element })
    }

    /// The segment and slot of an element that is leaving `address`.
    #[inline]
    fn vacate(&mut self, hash: u64, address: usize) -> (&mut Segment, Place) {
        self.version = new_version();
        let segment = self.segment_mut(self.cell(hash));
        let found = segment.find(segment.tag(hash), |other| other == address);
        (segment, found.expect("the element is in the table").0)
    }

    #[inline(never)]
    fn follow(&mut self, hash: u64, from: usize, to: usize) {
        let (segment, place) = self.vacate(hash, from);
        segment.set_address(place, to);
    }

    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.get_mut(key).map(Occupied::remove)
    }

    /// Adds an element whose key, `key`, is not in the table.
    #[inline]
    pub fn insert_new(&mut self, key: Key, element: T) {
        debug_assert!(T::key(&element) == key.bytes && self.get(key).is_none());
        self.begin_change(key);
        let hash = self.hash(key);
        while self
            .segment(self.cell(hash))
            .is_none_or(|segment| segment.len() == segment.capacity())
        {
            self.grow(self.cell(hash));
        }
        let segment = self.segment_mut(self.cell(hash));
        segment.insert(segment.tag(hash), address_of(&*ManuallyDrop::new(element)));
        self.len += 1;
        self.end_change();
    }

    /// Frees one segment of a table that is being thrown away, and is good for nothing else after
    /// this. Returns the work done, in elements, or zero when nothing is left.
    pub fn release_some(&mut self) -> usize {
        self.release_some_to(drop)
    }

    /// As `release_some`, but hands the elements to `dispose`.
    pub fn release_some_to(&mut self, mut dispose: impl FnMut(T)) -> usize {
        self.bequeath();
        let Some(last) = self.directory.last() else { return 0 };
        // SAFETY: the segment's whole run leaves the directory, so this is its only owner.
        let segment = unsafe { Box::from_raw(last.as_ptr()) };
        self.directory.truncate(self.directory.len() - self.run(segment.depth));
        self.len -= segment.len();
        self.version = new_version();
        segment.iter().for_each(|(_, address)| prefetch_at(address));
        // SAFETY: the elements go with their segment.
        segment.iter().for_each(|(_, address)| dispose(unsafe { own::<T>(address) }));
        segment.len() + 1
    }

    /// Points the run around `cell` at `segment`. The segments that were there are not freed.
    fn install(&mut self, cell: usize, segment: Segment) {
        let run = self.run(segment.depth);
        self.directory[cell & !(run - 1)..][..run].fill(Box::leak(Box::new(segment)).into());
    }

    #[cold]
    fn grow(&mut self, cell: usize) {
        match self.segment(cell) {
            None => {
                assert!(self.depth == 0, "a table is not used after its release began");
                self.directory = vec![Box::leak(Box::new(Segment::new(0, 1))).into()];
            }
            Some(segment) if segment.len() < segment::MOST_ELEMENTS => {
                let elements = (segment.len() + 1).max(self.planned.into());
                *self.segment_mut(cell) = segment.resized(elements);
            }
            Some(_) => self.split(cell),
        }
    }

    fn split(&mut self, mut cell: usize) {
        let old = self.directory[cell];
        // SAFETY: the segment stays in the directory until it is freed below.
        let segment = unsafe { old.as_ref() };
        let depth = segment.depth + 1;
        if depth > self.depth {
            assert!(depth <= 32, "a keyed hash spreads elements evenly");
            self.directory = self.directory.iter().flat_map(|&segment| [segment; 2]).collect();
            (self.depth, self.deepest, cell) = (depth, 0, cell * 2);
        }
        segment.iter().for_each(|(_, address)| prefetch_at(address));
        let upper = segment.iter().filter(|(tag, _)| tag >> 15 == 1).count();
        let mut halves =
            [segment.len() - upper, upper].map(|len| Segment::new(depth, len + len / 8));
        for (tag, address) in segment.iter() {
            // SAFETY: the address comes from one of our segments.
            let hash = self.hash(Key::new(T::key(unsafe { view::<T>(address) })));
            let half = &mut halves[usize::from(tag >> 15)];
            half.insert(half.tag(hash), address);
        }
        let run = self.run(depth);
        let [lower, upper] = halves;
        self.install(cell & !run, lower);
        self.install(cell | run, upper);
        self.deepest += 2 * u32::from(depth == self.depth);
        // SAFETY: the halves have replaced it in every cell.
        drop(unsafe { Box::from_raw(old.as_ptr()) });
    }

    /// Merges a sparse segment with its other half, as often as that fits, or else resizes it.
    #[cold]
    fn shrink(&mut self, mut cell: usize) {
        self.planned = 0;
        while let Some(depth) = self.segment(cell).map(|segment| segment.depth).filter(|&d| d > 0) {
            let run = self.run(depth);
            let old = [self.directory[cell & !run], self.directory[cell | run]];
            // SAFETY: both stay in the directory until they are freed below.
            let halves = old.map(|segment| unsafe { segment.as_ref() });
            if halves[0].depth != halves[1].depth
                || halves[0].len() + halves[1].len() > segment::MOST_ELEMENTS / 2
            {
                break;
            }
            self.install(cell, Segment::merged(halves));
            // SAFETY: the merged segment has replaced both in every cell.
            drop(old.map(|segment| unsafe { Box::from_raw(segment.as_ptr()) }));
            self.deepest -= 2 * u32::from(depth == self.depth);
            if self.deepest == 0 {
                self.directory = self.directory.iter().copied().step_by(2).collect();
                let distinct = self.directory.chunks(2).filter(|pair| pair.first() != pair.last());
                self.deepest = (2 * distinct.count() as u32).max(1);
                (self.depth, cell) = (self.depth - 1, cell / 2);
            }
        }
        let segment = self.segment_mut(cell);
        if is_sparse(segment) {
            *segment = segment.resized(2 * segment.len());
        }
    }
}

fn is_sparse(segment: &Segment) -> bool {
    segment.slots() > 2 * segment::LANES && segment.len() < segment.capacity() / 4
}

impl<T: Element> Clone for Table<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        self.iter().for_each(|view| copy.insert_new(Key::new(T::key(view)), T::duplicate(view)));
        copy
    }
}

impl<T: Element> Drop for Table<T> {
    fn drop(&mut self) {
        while self.release_some() > 0 {}
    }
}

/// An element in its table. It may move in memory; the table follows when the guard is dropped,
/// so the guard must not be leaked.
pub struct Occupied<'a, T: Element> {
    table: &'a mut Table<T>,
    hash: u64,
    address: usize,
    element: ManuallyDrop<T>,
}

impl<T: Element> Occupied<'_, T> {
    pub fn remove(self) -> T {
        let mut this = ManuallyDrop::new(self);
        let (hash, address, cell) = (this.hash, this.address, this.table.cell(this.hash));
        this.table.len -= 1;
        let (segment, place) = this.table.vacate(hash, address);
        segment.remove(place);
        if is_sparse(segment) || segment.len() == 0 {
            this.table.shrink(cell);
        }
        this.table.end_change();
        // SAFETY: the table has let go of the element, and the guard is not dropped.
        unsafe { ManuallyDrop::take(&mut this.element) }
    }
}

impl<T: Element> Deref for Occupied<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.element
    }
}

impl<T: Element> DerefMut for Occupied<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.element
    }
}

impl<T: Element> Drop for Occupied<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let address = address_of::<T>(&self.element);
        if address != self.address {
            self.table.follow(self.hash, self.address, address);
        }
        self.table.end_change();
    }
}
