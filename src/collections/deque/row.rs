//! Packed items that can be walked from either end: each is followed by its size.
//!
//! The size is read backwards, seven bits a byte and low bits first. A byte's top bit says that
//! more come.

use std::ops::Range;

use super::End;
use crate::base::bytes::append_part;
use crate::collections::packed::{self, Encoded, Item};

#[inline(always)]
fn trailer_len(item_size: usize) -> usize {
    if item_size < 0x80 { 1 } else { item_size.ilog2() as usize / 7 + 1 }
}

fn long_trailer(item_size: usize) -> [u8; 5] {
    let mut trailer = [0; 5];
    for (index, byte) in trailer[..trailer_len(item_size)].iter_mut().rev().enumerate() {
        *byte = (item_size >> (7 * index)) as u8 | 0x80;
    }
    trailer[0] &= 0x7f;
    trailer
}

/// The size, trailer included, of the item at `at`.
#[inline(always)]
fn size_from(bytes: &[u8], at: usize) -> usize {
    let size = packed::size_at(bytes, at);
    size + trailer_len(size)
}

/// The size, trailer included, of the item that ends at `end`.
#[inline(always)]
fn size_before(bytes: &[u8], end: usize) -> usize {
    let (mut size, mut read) = (0, 0);
    loop {
        let byte = bytes[end - read - 1];
        size |= usize::from(byte & 0x7f) << (7 * read);
        read += 1;
        if byte < 0x80 {
            return size + read;
        }
    }
}

/// An item with its trailer, ready to be written.
pub struct Framed<'a> {
    encoded: Encoded<'a>,
    trailer: [u8; 5],
    trailer_len: usize,
}

impl<'a> Framed<'a> {
    #[inline(always)]
    pub fn new(item: Item<'a>) -> Self {
        let encoded = item.encode();
        let (size, trailer_len) = (encoded.size(), trailer_len(encoded.size()));
        let trailer = if trailer_len == 1 { [size as u8, 0, 0, 0, 0] } else { long_trailer(size) };
        Self { encoded, trailer, trailer_len }
    }

    #[inline]
    pub fn parts(&self) -> [&[u8]; 3] {
        let [head, body] = self.encoded.parts();
        [head, body, &self.trailer[..self.trailer_len]]
    }

    #[inline(always)]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        self.encoded.append_to(bytes);
        match self.trailer_len {
            1 => bytes.push(self.trailer[0]),
            len => append_part(bytes, &self.trailer, len),
        }
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.encoded.size() + self.trailer_len
    }
}

/// `len` items that fill `bytes`.
#[derive(Clone, Copy, Default)]
pub struct Row<'a> {
    pub bytes: &'a [u8],
    pub len: usize,
}

impl<'a> Row<'a> {
    /// Where the item at `index` starts, found from the nearer end. `index` may be `len`.
    #[inline]
    pub fn offset_of(self, index: usize) -> usize {
        if index <= self.len - index {
            return (0..index).fold(0, |at, _| at + size_from(self.bytes, at));
        }
        (index..self.len).fold(self.bytes.len(), |end, _| end - size_before(self.bytes, end))
    }

    /// The items before `index`, and the others.
    #[inline]
    pub fn split_at(self, index: usize) -> (Self, Self) {
        let (before, after) = self.bytes.split_at(self.offset_of(index));
        (Self { bytes: before, len: index }, Self { bytes: after, len: self.len - index })
    }

    /// As many items as fit in `size` bytes, but at least one, and the others.
    pub fn split_within(self, size: usize) -> (Self, Self) {
        let mut end = 0;
        let fitting = (0..self.len).take_while(|_| {
            end += size_from(self.bytes, end);
            end <= size
        });
        self.split_at(fitting.count().max(1))
    }

    /// The bytes of the items at `indexes`.
    #[inline]
    pub fn span_of(self, indexes: Range<usize>) -> Range<usize> {
        let (before, rest) = self.split_at(indexes.start);
        before.bytes.len()..before.bytes.len() + rest.offset_of(indexes.len())
    }

    #[inline(always)]
    pub fn pop(&mut self, end: End) -> Option<Item<'a>> {
        self.len = self.len.checked_sub(1)?;
        Some(match end {
            End::Front => {
                let (item, size) = Item::decode(self.bytes);
                self.bytes = &self.bytes[size + trailer_len(size)..];
                item
            }
            End::Back => {
                let at = self.bytes.len() - size_before(self.bytes, self.bytes.len());
                let (rest, last) = self.bytes.split_at(at);
                self.bytes = rest;
                Item::decode(last).0
            }
        })
    }

    /// The first `most` copies of `item` that a walk from `end` meets, if it meets any.
    pub fn copies(self, item: Item, most: usize, end: End) -> Option<Copies> {
        let (mut rest, mut count, mut near, mut far) = (self, 0, 0, 0);
        while count < most {
            let passed = self.bytes.len() - rest.bytes.len();
            let Some(next) = rest.pop(end) else { break };
            if next == item {
                near = if count == 0 { passed } else { near };
                (count, far) = (count + 1, self.bytes.len() - rest.bytes.len());
            }
        }
        let span = match end {
            End::Front => near..far,
            End::Back => self.bytes.len() - far..self.bytes.len() - near,
        };
        (count > 0).then_some(Copies { span, count })
    }
}

/// All the copies of one item in a stretch of a row.
pub struct Copies {
    span: Range<usize>,
    pub count: usize,
}

impl Copies {
    /// Moves the other items of the stretch together, and returns the bytes to cut out of the row.
    pub fn gather(&self, item: Item, bytes: &mut [u8]) -> Range<usize> {
        let encoded = item.encode();
        let (mut kept, mut at) = (self.span.start, self.span.start);
        while at < self.span.end {
            let size = size_from(bytes, at);
            if !encoded.is_at(bytes, at) {
                bytes.copy_within(at..at + size, kept);
                kept += size;
            }
            at += size;
        }
        kept..at
    }
}
