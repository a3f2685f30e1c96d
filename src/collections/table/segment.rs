//! A small open-addressed table of tagged addresses: the unit in which a [`super::Table`] resizes.
//!
//! A tag is the 16 hash bits after the segment's prefix. It picks the home bucket, in order, so a
//! segment can be resized without reading or hashing any element.
//!
//! Invariants: every bucket from an element's home up to its own is full; some bucket is not full;
//! and `blocks` points at `buckets` initialised buckets.
#![allow(unsafe_code)]

use std::ops::RangeInclusive;
use std::ptr::{self, NonNull};

use crate::base::slab::{self, Mover};

pub const LANES: usize = 8;
/// Buckets come in blocks of one size, so that growing leaves no holes of odd sizes behind.
const BLOCK: usize = 16;
const MOST_BUCKETS: usize = 8 * BLOCK;
pub const MOST_SLOTS: usize = MOST_BUCKETS * LANES;
pub const MOST_ELEMENTS: usize = capacity(MOST_BUCKETS);
const EMPTY: u16 = 0;

/// Beyond 13/16, searches for a missing key grow long.
const fn capacity(buckets: usize) -> usize {
    buckets * LANES * 13 / 16
}

/// One cache line: eight tags, and eight 48-bit addresses.
#[repr(C, align(64))]
pub struct Bucket {
    tags: [u16; LANES],
    high: [u16; LANES],
    low: [u32; LANES],
}

/// A set of lanes in a bucket.
#[derive(Clone, Copy)]
pub struct Lanes(u32);

impl Iterator for Lanes {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % LANES)?;
        self.0 &= self.0 - 1;
        Some(lane)
    }
}

impl Bucket {
    #[inline]
    pub fn tagged(&self, tag: u16) -> Lanes {
        let tags = wide::i16x8::from(self.tags.map(u16::cast_signed));
        Lanes(tags.simd_eq(wide::i16x8::splat(tag.cast_signed())).to_bitmask())
    }

    #[inline]
    fn occupied(&self) -> Lanes {
        Lanes(self.tagged(EMPTY).0 ^ 0xff)
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.tagged(EMPTY).0 == 0
    }

    #[inline]
    pub fn address(&self, lane: usize) -> usize {
        (self.high[lane] as usize) << 32 | self.low[lane] as usize
    }

    #[inline]
    fn set_address(&mut self, lane: usize, address: usize) {
        assert!(address >> 48 == 0, "user addresses have 48 bits");
        (self.high[lane], self.low[lane]) = ((address >> 32) as u16, address as u32);
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    bucket: usize,
    lane: usize,
}

#[repr(C)]
pub struct Segment {
    buckets: u16,
    len: u16,
    /// How many leading hash bits all its elements share.
    pub depth: u32,
    blocks: [*mut Bucket; MOST_BUCKETS / BLOCK],
}

impl Segment {
    /// The smallest segment with room for `elements`, or else the largest.
    pub fn new(depth: u32, elements: usize) -> Self {
        let needed = (elements * 16).div_ceil(13 * LANES).clamp(1, MOST_BUCKETS);
        let buckets = if needed < BLOCK {
            needed.next_power_of_two()
        } else {
            needed.next_multiple_of(BLOCK)
        };
        let mut blocks = [ptr::null_mut(); MOST_BUCKETS / BLOCK];
        for block in &mut blocks[..buckets.div_ceil(BLOCK)] {
            let count = buckets.min(BLOCK);
            *block = slab::allocate(count * size_of::<Bucket>()).cast::<Bucket>().as_ptr();
            // SAFETY: the block holds `count` buckets, aligned as its size is a multiple of theirs.
            unsafe { block.write_bytes(0, count) };
        }
        Self { buckets: buckets as u16, len: 0, depth, blocks }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len.into()
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        capacity(self.buckets.into())
    }

    pub fn slots(&self) -> usize {
        usize::from(self.buckets) * LANES
    }

    pub fn footprint(&self) -> usize {
        size_of::<Self>() + usize::from(self.buckets) * size_of::<Bucket>()
    }

    #[inline]
    pub fn tag(&self, hash: u64) -> u16 {
        ((hash << self.depth >> 48) as u16).max(EMPTY + 1)
    }

    #[inline]
    pub fn home(&self, tag: u16) -> usize {
        (usize::from(tag) * usize::from(self.buckets)) >> 16
    }

    #[inline]
    pub fn after(&self, index: usize) -> usize {
        if index + 1 == usize::from(self.buckets) { 0 } else { index + 1 }
    }

    #[inline]
    fn bucket_at(&self, index: usize) -> *mut Bucket {
        assert!(index < self.buckets.into());
        self.blocks[index / BLOCK % self.blocks.len()].wrapping_add(index % BLOCK)
    }

    #[inline]
    pub fn bucket(&self, index: usize) -> &Bucket {
        // SAFETY: `bucket_at` checks the index.
        unsafe { &*self.bucket_at(index) }
    }

    #[inline]
    fn bucket_mut(&mut self, index: usize) -> &mut Bucket {
        // SAFETY: `bucket_at` checks the index, and the segment owns its blocks.
        unsafe { &mut *self.bucket_at(index) }
    }

    /// The first address under `tag`. Nearly all are at home or next door, and looking at both at
    /// once spares a branch that cannot be predicted.
    #[inline(always)]
    pub fn first(&self, tag: u16) -> Option<usize> {
        let home = self.home(tag);
        let buckets = [self.bucket(home), self.bucket(self.after(home))];
        let lanes = buckets[0].tagged(tag).0 | buckets[1].tagged(tag).0 << LANES;
        if lanes == 0 {
            let may_be_further = buckets[0].is_full() & buckets[1].is_full();
            return may_be_further.then(|| self.find(tag, |_| true))?.map(|(_, address)| address);
        }
        let lane = lanes.trailing_zeros() as usize;
        let bucket = std::hint::select_unpredictable(lane < LANES, buckets[0], buckets[1]);
        Some(bucket.address(lane % LANES))
    }

    /// The first address under `tag` that `accept` takes.
    #[inline(always)]
    pub fn find(&self, tag: u16, accept: impl Fn(usize) -> bool) -> Option<(Place, usize)> {
        let mut index = self.home(tag);
        loop {
            let bucket = self.bucket(index);
            for lane in bucket.tagged(tag) {
                let address = bucket.address(lane);
                if accept(address) {
                    return Some((Place { bucket: index, lane }, address));
                }
            }
            if !bucket.is_full() {
                return None;
            }
            index = self.after(index);
        }
    }

    #[inline]
    pub fn insert(&mut self, tag: u16, address: usize) {
        assert!(self.len() < self.capacity());
        self.len += 1;
        let mut index = self.home(tag);
        loop {
            let bucket = self.bucket_mut(index);
            if let Some(lane) = bucket.tagged(EMPTY).next() {
                bucket.tags[lane] = tag;
                return bucket.set_address(lane, address);
            }
            index = self.after(index);
        }
    }

    #[inline]
    pub fn set_address(&mut self, place: Place, address: usize) {
        self.bucket_mut(place.bucket).set_address(place.lane, address);
    }

    /// Empties a slot, and pulls back the elements that had overflowed past it.
    pub fn remove(&mut self, mut hole: Place) {
        self.len -= 1;
        let count = usize::from(self.buckets);
        let distance =
            |from: usize, to: usize| if to >= from { to - from } else { to + count - from };
        let mut index = hole.bucket;
        while self.bucket(index).is_full() {
            index = self.after(index);
            let bucket = self.bucket(index);
            let gap = distance(hole.bucket, index);
            let passed_hole = |&lane: &usize| distance(self.home(bucket.tags[lane]), index) >= gap;
            if let Some(lane) = bucket.occupied().find(passed_hole) {
                let (tag, address) = (bucket.tags[lane], bucket.address(lane));
                self.bucket_mut(hole.bucket).tags[hole.lane] = tag;
                self.set_address(hole, address);
                hole = Place { bucket: index, lane };
            }
        }
        self.bucket_mut(hole.bucket).tags[hole.lane] = EMPTY;
    }

    /// The address in slot number `slot`, if there is such a slot and it is taken.
    #[inline]
    pub fn slot(&self, slot: usize) -> Option<usize> {
        let bucket = (slot < self.slots()).then(|| self.bucket(slot / LANES))?;
        (bucket.tags[slot % LANES] != EMPTY).then(|| bucket.address(slot % LANES))
    }

    #[inline]
    pub fn set_slot(&mut self, slot: usize, address: usize) {
        self.set_address(Place { bucket: slot / LANES, lane: slot % LANES }, address);
    }

    fn block_size(&self) -> usize {
        usize::from(self.buckets).min(BLOCK) * size_of::<Bucket>()
    }

    /// Moves those of its blocks that help to empty a page.
    pub fn compact(&mut self, mover: &mut Mover) {
        let size = self.block_size();
        for block in &mut self.blocks {
            let Some(old) = NonNull::new(*block) else { return };
            // SAFETY: `new` allocated each block with this size, and only the segment points at it.
            *block = unsafe { mover.block(old.cast(), size) }.cast().as_ptr();
        }
    }

    /// Every tag and address.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (u16, usize)> {
        (0..self.buckets.into()).flat_map(|index| {
            let bucket = self.bucket(index);
            bucket.occupied().map(|lane| (bucket.tags[lane], bucket.address(lane)))
        })
    }

    /// Visits each address whose tag is in `tags`.
    #[inline]
    pub fn visit(&self, tags: RangeInclusive<u16>, mut visit: impl FnMut(usize)) {
        let mut index = self.home(*tags.start());
        let homes = self.home(*tags.end()) - index + 1;
        for visited in 1..=self.buckets.into() {
            let bucket = self.bucket(index);
            for lane in bucket.occupied().filter(|&lane| tags.contains(&bucket.tags[lane])) {
                visit(bucket.address(lane));
            }
            if homes <= visited && !bucket.is_full() {
                return;
            }
            index = self.after(index);
        }
    }

    /// The same elements in a segment with room for `elements`.
    pub fn resized(&self, elements: usize) -> Self {
        let mut resized = Self::new(self.depth, elements);
        self.iter().for_each(|(tag, address)| resized.insert(tag, address));
        resized
    }

    /// The two halves of one prefix as one segment.
    pub fn merged(halves: [&Self; 2]) -> Self {
        let mut merged = Self::new(halves[0].depth - 1, 2 * (halves[0].len() + halves[1].len()));
        for (bit, half) in [0, 1 << 15].into_iter().zip(halves) {
            for (tag, address) in half.iter() {
                merged.insert((bit | tag >> 1).max(EMPTY + 1), address);
            }
        }
        merged
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        let size = self.block_size();
        for block in self.blocks.into_iter().filter_map(NonNull::new) {
            // SAFETY: `new` allocated each block with this size.
            unsafe { slab::free(block.cast(), size) };
        }
    }
}
