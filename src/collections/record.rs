//! A fixed head, a key and an optional value in one allocation, owned through one thin pointer.
//!
//! Layout: the head, a length byte for the key, one for the value, then their bytes. When either is
//! too long for a byte, the first length byte is `WIDE` and each length follows as a `u32`.
//! Invariant: the allocation came from the slab for exactly the size that those lengths give.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::slice;

use super::table::Element;
use crate::base::memory::prefetch;
use crate::base::slab::{self, Mover};

const WIDE: u8 = u8::MAX;

/// An owned record with head `H`. It has a value only if `PAIR`.
#[repr(transparent)]
pub struct Record<H: Copy, const PAIR: bool>(NonNull<View<H, PAIR>>);

/// A borrowed record. The type is empty: its address is that of the allocation.
pub struct View<H, const PAIR: bool>(UnsafeCell<()>, PhantomData<*mut H>);

#[derive(Clone, Copy)]
struct Shape {
    key_at: usize,
    key_len: usize,
    value_len: usize,
}

impl Shape {
    #[inline]
    fn value_at(self) -> usize {
        self.key_at + self.key_len
    }

    #[inline]
    fn size(self) -> usize {
        self.value_at() + self.value_len
    }
}

impl<H: Copy, const PAIR: bool> View<H, PAIR> {
    const LENGTHS: usize = 1 + PAIR as usize;
    const NARROW_KEY_AT: usize = size_of::<H>() + Self::LENGTHS;
    const WIDE_KEY_AT: usize = Self::NARROW_KEY_AT + 4 * Self::LENGTHS;

    #[inline]
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.get().cast::<u8>().wrapping_add(offset)
    }

    #[inline]
    fn shape(&self) -> Shape {
        // SAFETY: the length bytes are always there, and the wide lengths when the first says so.
        unsafe {
            let lengths = self.at(size_of::<H>());
            if *lengths != WIDE {
                let value_len = if PAIR { *lengths.add(1) as usize } else { 0 };
                return Shape {
                    key_at: Self::NARROW_KEY_AT,
                    key_len: *lengths as usize,
                    value_len,
                };
            }
            let wide = self.at(Self::NARROW_KEY_AT).cast::<u32>();
            let value_len = if PAIR { wide.add(1).read_unaligned() as usize } else { 0 };
            Shape { key_at: Self::WIDE_KEY_AT, key_len: wide.read_unaligned() as usize, value_len }
        }
    }

    #[inline]
    fn shape_for(key_len: usize, value_len: usize) -> Shape {
        if key_len < WIDE as usize && value_len <= u8::MAX as usize {
            return Shape { key_at: Self::NARROW_KEY_AT, key_len, value_len };
        }
        assert!(u32::try_from(key_len | value_len).is_ok(), "a record's parts are under 4 GB");
        Shape { key_at: Self::WIDE_KEY_AT, key_len, value_len }
    }

    /// # Safety
    /// The allocation has the footprint of `shape`, and no part of it is borrowed.
    #[inline]
    unsafe fn set_shape(&self, shape: Shape) {
        let lengths = [shape.key_len, shape.value_len];
        for (index, length) in lengths.into_iter().enumerate().take(Self::LENGTHS) {
            // SAFETY: both places lie before `key_at`.
            unsafe {
                if shape.key_at == Self::NARROW_KEY_AT {
                    *self.at(size_of::<H>() + index) = length as u8;
                } else {
                    *self.at(size_of::<H>() + index) = WIDE;
                    let wide = self.at(Self::NARROW_KEY_AT).cast::<u32>();
                    wide.add(index).write_unaligned(length as u32);
                }
            }
        }
    }

    /// Copies `parts` in from `offset` on, and returns where they end.
    ///
    /// # Safety
    /// They fit in the allocation, and that stretch of it is not borrowed.
    #[inline(always)]
    unsafe fn fill(&self, mut offset: usize, parts: &[&[u8]]) -> usize {
        for part in parts {
            // SAFETY: the caller's promise.
            unsafe { self.at(offset).copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            offset += part.len();
        }
        offset
    }

    #[inline]
    pub fn head(&self) -> H {
        // SAFETY: the allocation starts with the head.
        unsafe { self.at(0).cast::<H>().read_unaligned() }
    }

    /// The head acts as a `Cell`.
    #[inline]
    pub fn set_head(&self, head: H) {
        // SAFETY: the head is only ever copied, never borrowed, and a view stays on its thread.
        unsafe { self.at(0).cast::<H>().write_unaligned(head) }
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: the shape describes the allocation.
        unsafe { slice::from_raw_parts(self.at(shape.key_at), shape.key_len) }
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        let shape = self.shape();
        // SAFETY: the shape describes the allocation.
        unsafe { slice::from_raw_parts(self.at(shape.value_at()), shape.value_len) }
    }

    /// The bytes of memory that the record takes.
    pub fn footprint(&self) -> usize {
        slab::footprint(self.shape().size())
    }

    /// Starts to load all of the record, or the first few cache lines of a long one.
    #[inline]
    pub fn prefetch_whole(&self) {
        let size = self.shape().size().min(512);
        (64..size).step_by(64).chain([size - 1]).for_each(|offset| prefetch(self.at(offset)));
    }

    /// Appends the record's bytes, for `take_copy`.
    #[inline]
    pub fn copy_to(&self, out: &mut Vec<u8>) {
        // SAFETY: the shape describes the allocation, and the head is not set during this borrow.
        out.extend_from_slice(unsafe { slice::from_raw_parts(self.at(0), self.shape().size()) });
    }

    pub fn duplicate(&self) -> Record<H, PAIR> {
        Record::new(self.head(), self.key(), &[self.value()])
    }
}

impl View<u32, true> {
    /// Takes the copy of a record off the front of `bytes`. Panics if there is no whole one.
    #[inline]
    pub fn take_copy<'a>(bytes: &mut &'a mut [u8]) -> &'a Self {
        let is_wide = bytes[size_of::<u32>()] == WIDE;
        assert!(bytes.len() >= if is_wide { Self::WIDE_KEY_AT } else { Self::NARROW_KEY_AT });
        // SAFETY: the lengths are there to read.
        let size = unsafe { &*bytes.as_mut_ptr().cast::<Self>() }.shape().size();
        let copy = bytes.split_off_mut(..size).expect("the copy is whole");
        // SAFETY: all that the shape describes is borrowed exclusively, and any bytes make a head.
        unsafe { &*copy.as_mut_ptr().cast() }
    }
}

/// Bytes with any number of owners, which are copied when one of several changes them.
/// The head counts the owners.
pub struct SharedBytes(ManuallyDrop<Record<u32, true>>);

impl SharedBytes {
    pub fn joining(parts: &[&[u8]]) -> Self {
        Self(ManuallyDrop::new(Record::new(1, &[], parts)))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        self.0.value()
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if self.0.head() > 1 {
            self.unshare();
        }
        self.0.value_mut()
    }

    /// As [`Record::compact`], unless the bytes are shared.
    pub fn compact(&mut self, mover: &mut Mover) {
        if self.0.head() == 1 {
            self.0.compact(mover);
        } else {
            mover.spend(1);
        }
    }

    #[cold]
    fn unshare(&mut self) {
        *self = Self::joining(&[self.bytes()]);
    }

    pub fn footprint(&self) -> usize {
        self.0.footprint()
    }
}

impl Clone for SharedBytes {
    fn clone(&self) -> Self {
        let Some(owners) = self.0.head().checked_add(1) else {
            return Self::joining(&[self.bytes()]);
        };
        self.0.set_head(owners);
        Self(ManuallyDrop::new(Record(self.0.0)))
    }
}

impl Drop for SharedBytes {
    #[inline]
    fn drop(&mut self) {
        self.0.set_head(self.0.head() - 1);
        if self.0.head() == 0 {
            // SAFETY: this was the last owner.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

#[inline(always)]
fn total_len(parts: &[&[u8]]) -> usize {
    parts.iter().map(|part| part.len()).sum()
}

impl<H: Copy, const PAIR: bool> Record<H, PAIR> {
    /// The value is the concatenation of `value`.
    #[inline]
    pub fn new(head: H, key: &[u8], value: &[&[u8]]) -> Self {
        Self::assemble(head, key, [value])
    }

    /// Moves the record if that helps to empty a page.
    #[inline]
    pub fn compact(&mut self, mover: &mut Mover) {
        // SAFETY: the shape gives the allocated footprint, and the record is borrowed exclusively.
        self.0 = unsafe { mover.block(self.0.cast(), self.shape().size()) }.cast();
    }

    #[inline]
    pub fn should_move(&self, mover: &mut Mover) -> bool {
        // SAFETY: the shape gives the allocated footprint.
        unsafe { mover.wants_block(self.0.cast(), self.shape().size()) }
    }

    #[inline(always)]
    fn assemble<const N: usize>(head: H, key: &[u8], value: [&[&[u8]]; N]) -> Self {
        let value_len = value.iter().map(|parts| total_len(parts)).sum();
        assert!(PAIR || value_len == 0, "this kind of record has no value");
        let shape = View::<H, PAIR>::shape_for(key.len(), value_len);
        let record = Self(slab::allocate(shape.size()).cast());
        record.set_head(head);
        // SAFETY: the new allocation has room for the shape, which these parts fill exactly.
        unsafe {
            record.set_shape(shape);
            let mut offset = record.fill(shape.key_at, &[key]);
            for parts in value {
                offset = record.fill(offset, parts);
            }
        }
        record
    }
}

impl<H: Copy> Record<H, true> {
    #[inline]
    pub fn value_mut(&mut self) -> &mut [u8] {
        let shape = self.shape();
        // SAFETY: the shape describes the allocation, which is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.at(shape.value_at()), shape.value_len) }
    }

    /// Replaces `range` of the value by the concatenation of `parts`. The record may move.
    #[inline(always)]
    pub fn splice(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        let old = self.shape();
        assert!(range.start <= range.end && range.end <= old.value_len);
        let (inserted, tail) = (total_len(parts), old.value_len - range.end);
        let start = old.value_at() + range.start;
        if inserted != range.len() {
            let new = View::<H, true>::shape_for(old.key_len, range.start + inserted + tail);
            if new.key_at != old.key_at
                || slab::footprint(new.size()) != slab::footprint(old.size())
            {
                return self.splice_elsewhere(range, parts);
            }
            // SAFETY: the new shape has the same footprint, and the record is borrowed exclusively.
            unsafe {
                self.at(start + inserted).copy_from(self.at(start + range.len()), tail);
                self.set_shape(new);
            }
        }
        // SAFETY: the gap at `start` is now exactly as long as the parts.
        unsafe { self.fill(start, parts) };
    }

    fn splice_elsewhere(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        let (before, after) = (&self.value()[..range.start], &self.value()[range.end..]);
        *self = Self::assemble(self.head(), self.key(), [&[before], parts, &[after]]);
    }
}

impl<H: Copy, const PAIR: bool> Deref for Record<H, PAIR> {
    type Target = View<H, PAIR>;

    #[inline]
    fn deref(&self) -> &View<H, PAIR> {
        // SAFETY: the pointer is to the live allocation.
        unsafe { self.0.as_ref() }
    }
}

impl<H: Copy, const PAIR: bool> Drop for Record<H, PAIR> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the shape gives the allocated footprint, and a record cannot leave its thread.
        unsafe { slab::free(self.0.cast(), self.shape().size()) }
    }
}

// SAFETY: a record is a transparent, owning pointer to its view.
unsafe impl<H: Copy, const PAIR: bool> Element for Record<H, PAIR> {
    #[inline]
    fn key(view: &View<H, PAIR>) -> &[u8] {
        view.key()
    }

    fn duplicate(view: &View<H, PAIR>) -> Self {
        view.duplicate()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn splices_match_a_vector() {
        let mut random = SmallRng::seed_from_u64(2);
        let before = slab::used();
        for key_len in [0, 1, 14, 254, 255, 5000] {
            let key = vec![b'k'; key_len];
            let mut record = Record::<u32, true>::new(7, &key, &[]);
            let mut model: Vec<u8> = Vec::new();
            for _ in 0..3000 {
                let start = random.random_range(0..=model.len());
                let range = start..random.random_range(start..=model.len());
                let most = [3, 3, 100, 100, 100, 9000][random.random_range(0..6)];
                let parts = [(); 2].map(|()| vec![random.random(); random.random_range(0..most)]);
                record.splice(range.clone(), &[&parts[0], &parts[1]]);
                model = [&model[..start], &parts[0], &parts[1], &model[range.end..]].concat();
                assert_eq!(
                    (record.head(), record.key(), record.value()),
                    (7, &key[..], &model[..])
                );
            }
            assert_eq!(Record::<(), false>::new((), &key, &[]).duplicate().key(), key);
        }
        assert_eq!(slab::used(), before);
    }

    #[test]
    fn a_small_member_costs_one_byte_more_than_its_text() {
        assert_eq!(Record::<(), false>::new((), &[0; 15], &[]).footprint(), 16);
    }
}
