//! Packed items that can be walked from either end, in no more bytes than a walk one way needs.
//!
//! In place of its tag, an item has a **link**: its tag XOR that of the item before. One more link
//! ends the row, and beyond its ends the tags are zero. So a walk that knows the tag behind it gets the
//! next, in either direction. A long string also repeats its length after its text.

use std::ops::Range;

use super::End;
use crate::base::bytes::append_part;
use crate::collections::packed::{self, Encoded, Item};

/// The size of the item that has `tag`, and whose link starts `bytes`.
#[inline(always)]
fn size_from(tag: u8, bytes: &[u8]) -> usize {
    packed::size_with(tag, bytes, 0) + packed::length_width(tag)
}

/// The size of the item that has `tag`, and whose next link ends `bytes`.
#[inline(always)]
fn size_before(tag: u8, bytes: &[u8]) -> usize {
    let width = packed::length_width(tag);
    packed::size_with(tag, bytes, bytes.len() - 2 - width) + width
}

/// An item with the links on both its sides, ready to be written.
#[derive(Clone, Copy)]
pub struct Framed<'a> {
    encoded: Encoded<'a>,
    /// Ends with the link.
    trailer: [u8; 5],
    trailer_len: usize,
}

impl<'a> Framed<'a> {
    /// A row of one item.
    #[inline(always)]
    pub fn new(item: Item<'a>) -> Self {
        let encoded = item.encode();
        let ([head, _], mut trailer) = (encoded.parts(), [encoded.tag(); 5]);
        let width = packed::length_width(encoded.tag());
        if width > 0 {
            trailer[..width].copy_from_slice(&head[1..]);
        }
        Self { encoded, trailer, trailer_len: width + 1 }
    }

    /// Links one that is alone to neighbours with these tags.
    #[inline(always)]
    pub fn between(mut self, before: u8, after: u8) -> Self {
        let tag = self.encoded.tag();
        self.encoded = self.encoded.with_tag(before ^ tag);
        self.trailer[self.trailer_len - 1] = tag ^ after;
        self
    }

    #[inline]
    pub fn parts(&self) -> [&[u8]; 3] {
        let [head, body] = self.encoded.parts();
        [head, body, &self.trailer[..self.trailer_len]]
    }

    /// Writes over the start of `room`.
    #[inline(always)]
    pub fn write_to(&self, mut room: &mut [u8]) {
        for part in self.parts() {
            let own = room.split_off_mut(..part.len()).expect("there is room");
            match part {
                [byte] => own[0] = *byte,
                _ => own.copy_from_slice(part),
            }
        }
    }

    /// `bytes` end with a whole row.
    #[inline(always)]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let last = bytes.pop().expect("a row ends with a link");
        self.encoded.with_tag(last ^ self.encoded.tag()).append_to(bytes);
        match self.trailer_len {
            1 => bytes.push(self.trailer[0]),
            len => append_part(bytes, &self.trailer, len),
        }
    }

    /// What it adds to a row.
    #[inline]
    pub fn size(&self) -> usize {
        self.encoded.size() + self.trailer_len - 1
    }
}

/// Items side by side, with the links at both ends: a whole row, or a part of one.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub bytes: &'a [u8],
    pub len: usize,
    /// The tags just outside it.
    before: u8,
    after: u8,
}

impl Default for Row<'_> {
    fn default() -> Self {
        Self::whole(&[0], 0)
    }
}

impl<'a> Row<'a> {
    #[inline]
    pub fn whole(bytes: &'a [u8], len: usize) -> Self {
        Self { bytes, len, before: 0, after: 0 }
    }

    /// The bytes of its items, which are all but one.
    #[inline]
    pub fn size(self) -> usize {
        self.bytes.len() - 1
    }

    /// The first tag that a walk from `end` meets.
    #[inline(always)]
    fn tag(self, end: End) -> u8 {
        match end {
            End::Front => self.bytes[0] ^ self.before,
            End::Back => self.bytes[self.size()] ^ self.after,
        }
    }

    /// Makes a whole row of a copy of its bytes.
    pub fn unlink(self, copy: &mut [u8]) {
        copy[0] ^= self.before;
        copy[self.size()] ^= self.after;
    }

    /// It is whole, and `bytes` end with another.
    pub fn append_to(self, bytes: &mut Vec<u8>) {
        *bytes.last_mut().expect("a row ends with a link") ^= self.bytes[0];
        bytes.extend_from_slice(&self.bytes[1..]);
    }

    /// Drops the item at `end`, which must be there. Returns its tag, and bytes that start at its link.
    #[inline(always)]
    fn pass(&mut self, end: End) -> (u8, &'a [u8]) {
        let (tag, bytes) = (self.tag(end), self.bytes);
        self.len -= 1;
        match end {
            End::Front => {
                (self.bytes, self.before) = (&bytes[size_from(tag, bytes)..], tag);
                (tag, bytes)
            }
            End::Back => {
                let at = self.size() - size_before(tag, bytes);
                (self.bytes, self.after) = (&bytes[..=at], tag);
                (tag, &bytes[at..])
            }
        }
    }

    #[inline(always)]
    pub fn pop(&mut self, end: End) -> Option<Item<'a>> {
        if self.len == 0 {
            return None;
        }
        let (tag, bytes) = self.pass(end);
        Some(Item::decode_with(tag, bytes).0)
    }

    /// The items that it has at `end` beyond those of `rest`.
    #[inline(always)]
    fn beyond(self, rest: Self, end: End) -> Self {
        let (len, tag) = (self.len - rest.len, rest.tag(end));
        match end {
            End::Front => {
                Self { bytes: &self.bytes[..=self.size() - rest.size()], len, after: tag, ..self }
            }
            End::Back => Self { bytes: &self.bytes[rest.size()..], len, before: tag, ..self },
        }
    }

    /// The items before `index`, and the others. The place is found from the nearer end.
    #[inline(always)]
    pub fn split_at(self, index: usize) -> (Self, Self) {
        let mut rest = self;
        if index <= self.len - index {
            (0..index).for_each(|_| _ = rest.pass(End::Front));
            return (self.beyond(rest, End::Front), rest);
        }
        (index..self.len).for_each(|_| _ = rest.pass(End::Back));
        (rest, self.beyond(rest, End::Back))
    }

    /// As many items as fit in `size` bytes, but at least one, and the others.
    pub fn split_within(self, size: usize) -> (Self, Self) {
        let mut rest = self;
        let fitting = (0..self.len).take_while(|_| {
            rest.pass(End::Front);
            self.size() - rest.size() <= size
        });
        self.split_at(fitting.count().max(1))
    }

    /// The place of the items at `indexes`.
    #[inline]
    pub fn place_of(self, indexes: Range<usize>) -> Place {
        let (before, rest) = self.split_at(indexes.start);
        rest.split_at(indexes.len()).0.placed_at(before.size())
    }

    /// The place of the `count` items at `end`.
    #[inline(always)]
    pub fn place_at(self, end: End, count: usize) -> Place {
        if count > 1 {
            return self.place_of(end.indexes(count, self.len));
        }
        let mut rest = self;
        (0..count).for_each(|_| _ = rest.pass(end));
        self.beyond(rest, end).placed_at(if end == End::Front { 0 } else { rest.size() })
    }

    #[inline(always)]
    fn placed_at(self, start: usize) -> Place {
        let Self { bytes, len, before, after } = self;
        Place { span: start..start + bytes.len(), count: len, before, after }
    }

    /// The first `most` copies of `item` that a walk from `end` meets, if it meets any.
    pub fn copies(self, item: Item, most: usize, end: End) -> Option<Copies> {
        let (mut rest, mut count, mut from_first, mut past_last) = (self, 0, self, self);
        while count < most {
            let from_next = rest;
            let Some(next) = rest.pop(end) else { break };
            if next == item {
                from_first = if count == 0 { from_next } else { from_first };
                (count, past_last) = (count + 1, rest);
            }
        }
        let start = match end {
            End::Front => self.size() - from_first.size(),
            End::Back => past_last.size(),
        };
        (count > 0)
            .then(|| Copies { stretch: from_first.beyond(past_last, end).placed_at(start), count })
    }
}

/// Where `count` items lie in a row, with the links at both ends, and the tags around them.
pub struct Place {
    pub span: Range<usize>,
    pub count: usize,
    before: u8,
    after: u8,
}

impl Place {
    /// What its items add to the row.
    #[inline]
    pub fn size(&self) -> usize {
        self.span.len() - 1
    }

    /// The one byte that is left of it once its items are removed.
    #[inline]
    pub fn link(&self) -> u8 {
        self.before ^ self.after
    }

    /// What to write over it, for `item` to replace its items.
    #[inline]
    pub fn holding<'a>(&self, item: &Framed<'a>) -> Framed<'a> {
        item.between(self.before, self.after)
    }
}

/// All the copies of one item in a stretch of a row.
pub struct Copies {
    stretch: Place,
    pub count: usize,
}

impl Copies {
    /// Moves the other items of the stretch together, and returns the place to remove from the row.
    pub fn gather(&self, item: Item, bytes: &mut [u8]) -> Place {
        let Place { ref span, count, before, after } = self.stretch;
        let (mut kept, mut kept_tag, mut at, mut tag) = (span.start, before, span.start, before);
        for _ in 0..count {
            tag ^= bytes[at];
            let size = size_from(tag, &bytes[at..]);
            if Item::decode_with(tag, &bytes[at..]).0 != item {
                bytes.copy_within(at..at + size, kept);
                bytes[kept] = kept_tag ^ tag;
                (kept, kept_tag) = (kept + size, tag);
            }
            at += size;
        }
        Place { span: kept..span.end, count: self.count, before: kept_tag, after }
    }
}
