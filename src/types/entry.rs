//! A key with its deadline and value, in one allocation.
//!
//! The record's value is the deadline, if there is one, and then the payload. A small value is the
//! payload itself; a big one is an [`Object`], and the payload is the pointer to it.
//! Invariant: while `BOXED` is set, the payload is an owning `*mut dyn Object`, and is never exposed.
#![allow(unsafe_code)]

use std::any::Any;
use std::ops::{Deref, Range};
use std::{ptr, slice};

use crate::base::clock::Millis;
use crate::base::slab::Mover;
use crate::collections::record::{Record, View};
use crate::collections::table::Element;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    String,
    List,
    Set,
    SortedSet,
    Hash,
    Stream,
    Bloom,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::String,
        Self::List,
        Self::Set,
        Self::SortedSet,
        Self::Hash,
        Self::Stream,
        Self::Bloom,
    ];

    /// What TYPE calls it.
    pub fn name(self) -> &'static str {
        ["string", "list", "set", "zset", "hash", "stream", "MBbloom--"][self as usize]
    }
}

/// Lets an object of any type be moved.
pub trait Rebox {
    fn reboxed(self: Box<Self>) -> Box<dyn Object>;
}

impl<O: Object> Rebox for O {
    fn reboxed(self: Box<Self>) -> Box<dyn Object> {
        Box::new(*self)
    }
}

/// A value too big or too intricate to lie in its entry.
pub trait Object: Any + Rebox {
    /// What OBJECT ENCODING calls it.
    fn encoding(&self) -> &'static str;

    fn duplicate(&self) -> Box<dyn Object>;

    /// The bytes that it takes, estimated from at most `samples` of its elements.
    fn footprint(&self, samples: usize) -> usize;

    /// How many allocations dropping it would free.
    fn parts(&self) -> usize;

    /// Frees up to about a thousand parts of a value that is being thrown away. Returns how many,
    /// or zero once dropping the rest is quick.
    fn release_some(&mut self) -> usize;

    /// Moves its parts out of sparse pages, from `cursor` until the mover is spent. Returns where to
    /// go on, or `None` at the end. The first cursor is 0, and any other is harmless.
    fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128>;

    /// Starts to load the members with these names, if it finds members by name.
    fn prefetch(&self, _names: &mut dyn Iterator<Item = &[u8]>) {}
}

// The head: three bits of kind, these flags, and the access stamp in the upper 25 bits.
const KIND: u32 = 0b111;
const BOXED: u32 = 1 << 3;
const EXPIRES: u32 = 1 << 4;
const VARIANT: u32 = 1 << 5;
const MARK: u32 = 1 << 6;
const STAMP_SHIFT: u32 = 7;

const DEADLINE_LEN: usize = size_of::<Millis>();
type Pointer = *mut dyn Object;

#[repr(transparent)]
pub struct Entry(Record<u32, true>);

/// A borrowed entry.
#[repr(transparent)]
pub struct Stored(View<u32, true>);

impl Stored {
    #[inline]
    fn has(&self, flag: u32) -> bool {
        self.0.head() & flag != 0
    }

    #[inline]
    fn set_flag(&self, flag: u32, on: bool) {
        self.0.set_head(self.0.head() & !flag | if on { flag } else { 0 });
    }

    #[inline]
    fn payload_at(&self) -> usize {
        if self.has(EXPIRES) { DEADLINE_LEN } else { 0 }
    }

    #[inline]
    fn payload(&self) -> &[u8] {
        &self.0.value()[self.payload_at()..]
    }

    #[inline]
    fn pointer(&self) -> Option<Pointer> {
        // SAFETY: the flag says that the payload is a pointer.
        self.has(BOXED)
            .then(|| unsafe { self.payload().as_ptr().cast::<Pointer>().read_unaligned() })
    }

    #[inline]
    pub fn key(&self) -> &[u8] {
        self.0.key()
    }

    #[inline]
    pub fn is(&self, kind: Kind) -> bool {
        self.0.head() & KIND == kind as u32
    }

    pub fn kind(&self) -> Kind {
        Kind::ALL[(self.0.head() & KIND) as usize]
    }

    #[inline]
    pub fn deadline(&self) -> Option<Millis> {
        let bytes = self.has(EXPIRES).then(|| self.0.value().first_chunk())??;
        Some(Millis::from_ne_bytes(*bytes))
    }

    /// Twenty-five bits that record when, or how often, the key was used.
    #[inline]
    pub fn stamp(&self) -> u32 {
        self.0.head() >> STAMP_SHIFT
    }

    #[inline]
    pub fn set_stamp(&self, stamp: u32) {
        let head = self.0.head() & ((1 << STAMP_SHIFT) - 1) | stamp << STAMP_SHIFT;
        // An unchanged cache line need not be written back.
        if head != self.0.head() {
            self.0.set_head(head);
        }
    }

    /// One bit by which a snapshot tells the entries that it has yet to collect.
    #[inline]
    pub fn mark(&self) -> bool {
        self.has(MARK)
    }

    #[inline]
    pub fn set_mark(&self, mark: bool) {
        self.set_flag(MARK, mark);
    }

    #[inline]
    pub fn prefetch_whole(&self) {
        self.0.prefetch_whole();
    }

    /// Appends a copy for `take_copy`, unless the value is an object.
    #[inline]
    pub fn copy_small(&self, out: &mut Vec<u8>) -> bool {
        (!self.has(BOXED)).then(|| self.0.copy_to(out)).is_some()
    }

    /// Takes a copy off the front of `copies`.
    #[inline]
    pub fn take_copy<'a>(copies: &mut &'a mut [u8]) -> &'a Self {
        let view = View::take_copy(copies);
        assert!(view.head() & BOXED == 0);
        // SAFETY: `Stored` is a transparent wrapper of the view, and this one holds no pointer.
        unsafe { &*ptr::from_ref(view).cast() }
    }

    /// One bit for a type that has two small forms, such as a set of integers.
    #[inline]
    pub fn variant(&self) -> bool {
        self.has(VARIANT)
    }

    /// The bytes of a small value. They are empty if the value is an object.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if self.has(BOXED) { &[] } else { self.payload() }
    }

    #[inline]
    pub fn any_object(&self) -> Option<&dyn Object> {
        // SAFETY: the entry owns the object.
        self.pointer().map(|object| unsafe { &*object })
    }

    #[inline]
    pub fn object<O: Object>(&self) -> Option<&O> {
        (self.any_object()? as &dyn Any).downcast_ref()
    }

    /// The bytes that it takes, estimated from at most `samples` elements of a big value.
    pub fn footprint(&self, samples: usize) -> usize {
        self.0.footprint() + self.any_object().map_or(0, |object| object.footprint(samples))
    }

    /// A copy of the value and deadline, under `key`.
    pub fn copy_as(&self, key: &[u8]) -> Entry {
        let mut copy = Entry::new(key, self.kind(), self.deadline(), self.bytes());
        copy.set_variant(self.variant());
        if let Some(object) = self.any_object() {
            copy.set_object(object.duplicate());
        }
        copy
    }
}

impl Entry {
    /// An entry with a small value. Empty bytes are the empty value of every kind.
    #[inline]
    pub fn new(key: &[u8], kind: Kind, deadline: Option<Millis>, bytes: &[u8]) -> Self {
        Self(match deadline {
            Some(deadline) => {
                Record::new(kind as u32 | EXPIRES, key, &[&deadline.to_ne_bytes(), bytes])
            }
            None => Record::new(kind as u32, key, &[bytes]),
        })
    }

    /// Makes this the entry that `new` would, in place if it fits. Returns the old object.
    #[inline]
    #[must_use]
    pub fn reset(
        &mut self,
        kind: Kind,
        deadline: Option<Millis>,
        bytes: &[u8],
    ) -> Option<Box<dyn Object>> {
        let old = self.take_object();
        let all = 0..self.0.value().len();
        match deadline {
            Some(deadline) => self.0.splice(all, &[&deadline.to_ne_bytes(), bytes]),
            None => self.0.splice(all, &[bytes]),
        }
        self.0.set_head(self.0.head() & !(KIND | VARIANT) | kind as u32);
        self.set_flag(EXPIRES, deadline.is_some());
        old
    }

    /// The same value and deadline under another key. An object is moved, not copied.
    pub fn renamed(self, key: &[u8]) -> Self {
        let renamed = Self(Record::new(self.0.head(), key, &[self.0.value()]));
        self.set_flag(BOXED, false);
        renamed
    }

    #[inline]
    pub fn set_deadline(&mut self, deadline: Option<Millis>) {
        let old = 0..self.payload_at();
        match deadline {
            Some(deadline) => self.0.splice(old, &[&deadline.to_ne_bytes()]),
            None => self.0.splice(old, &[]),
        }
        self.set_flag(EXPIRES, deadline.is_some());
    }

    /// As [`Object::compact`], for the entry and its object.
    #[inline]
    pub fn compact(&mut self, cursor: u128, mover: &mut Mover) -> Option<u128> {
        self.0.compact(mover);
        if mover.wants(self.any_object()?) {
            let object = self.disown_object()?;
            self.set_object(object.reboxed());
        }
        // SAFETY: the entry owns the object, and is borrowed exclusively.
        unsafe { &mut *self.pointer()? }.compact(cursor, mover)
    }

    pub(super) fn set_variant(&mut self, variant: bool) {
        self.set_flag(VARIANT, variant);
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(!self.has(BOXED));
        let start = self.payload_at();
        &mut self.0.value_mut()[start..]
    }

    #[inline]
    pub(super) fn splice(&mut self, range: Range<usize>, parts: &[&[u8]]) {
        assert!(!self.has(BOXED) && range.start <= range.end && range.end <= self.payload().len());
        let start = self.payload_at();
        self.0.splice(start + range.start..start + range.end, parts);
    }

    #[inline]
    pub(super) fn object_mut<O: Object>(&mut self) -> Option<&mut O> {
        // SAFETY: the entry owns the object, and is borrowed exclusively.
        (unsafe { &mut *self.pointer()? } as &mut dyn Any).downcast_mut()
    }

    /// Replaces the value, whatever its form, by `object`.
    pub(super) fn set_object(&mut self, object: Box<dyn Object>) {
        drop(self.take_object());
        let pointer: Pointer = Box::into_raw(object);
        // SAFETY: a pointer has no padding, so all its bytes are initialised.
        let bytes =
            unsafe { slice::from_raw_parts(ptr::from_ref(&pointer).cast(), size_of::<Pointer>()) };
        self.splice(0..self.payload().len(), &[bytes]);
        self.set_flag(BOXED, true);
    }

    /// Takes the object out, if there is one, and leaves an empty value.
    #[inline]
    pub fn take_object(&mut self) -> Option<Box<dyn Object>> {
        let object = self.disown_object()?;
        self.splice(0..size_of::<Pointer>(), &[]);
        Some(object)
    }

    #[inline]
    fn disown_object(&mut self) -> Option<Box<dyn Object>> {
        let pointer = self.pointer()?;
        self.set_flag(BOXED, false);
        // SAFETY: with the flag cleared, the entry no longer owns the object.
        Some(unsafe { Box::from_raw(pointer) })
    }
}

impl Deref for Entry {
    type Target = Stored;

    #[inline]
    fn deref(&self) -> &Stored {
        // SAFETY: `Stored` is a transparent wrapper of the view.
        unsafe { &*ptr::from_ref::<View<u32, true>>(&self.0).cast() }
    }
}

impl Drop for Entry {
    #[inline]
    fn drop(&mut self) {
        drop(self.disown_object());
    }
}

// SAFETY: an entry is a transparent wrapper of a record, and `Stored` of its view.
unsafe impl Element for Entry {
    #[inline]
    fn key(view: &Stored) -> &[u8] {
        view.key()
    }

    fn duplicate(view: &Stored) -> Self {
        view.copy_as(view.key())
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    struct Counted(Rc<()>);

    impl Object for Counted {
        fn encoding(&self) -> &'static str {
            "counted"
        }
        fn duplicate(&self) -> Box<dyn Object> {
            Box::new(Self(self.0.clone()))
        }
        fn footprint(&self, _: usize) -> usize {
            0
        }
        fn compact(&mut self, _: u128, _: &mut Mover) -> Option<u128> {
            None
        }
        fn parts(&self) -> usize {
            1
        }
        fn release_some(&mut self) -> usize {
            0
        }
    }

    #[test]
    fn matches_a_plain_model_and_owns_its_object_once() {
        let mut random = SmallRng::seed_from_u64(6);
        let owners = Rc::new(());
        let (mut key, mut deadline, mut bytes) = (Vec::new(), None, Some(Vec::new()));
        let mut entry = Entry::new(&key, Kind::Hash, None, &[]);
        for _ in 0..20_000 {
            let text = vec![random.random(); random.random_range(0..400)];
            let time = random.random_bool(0.5).then(|| random.random());
            match random.random_range(0..6) {
                0 => (entry, key) = (entry.renamed(&text), text),
                1 => (entry, key) = (entry.copy_as(&text), text),
                2 => {
                    entry.set_deadline(time);
                    deadline = time;
                }
                3 => {
                    assert_eq!(entry.reset(Kind::Hash, time, &text).is_some(), bytes.is_none());
                    (deadline, bytes) = (time, Some(text));
                }
                4 => {
                    entry.set_object(Box::new(Counted(owners.clone())));
                    bytes = None;
                }
                _ => entry.set_stamp(random.random()),
            }
            assert_eq!(
                (entry.key(), entry.deadline(), entry.kind()),
                (&key[..], deadline, Kind::Hash)
            );
            assert_eq!(entry.bytes(), bytes.as_deref().unwrap_or_default());
            assert_eq!(entry.object::<Counted>().is_some(), bytes.is_none());
            assert_eq!(Rc::strong_count(&owners), 1 + usize::from(bytes.is_none()));
        }
    }
}
