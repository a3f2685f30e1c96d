//! A row in a block of its own, with room to grow at one end.

use std::ops::Range;

use super::End;
use super::row::{Framed, Row};
use crate::base::slab::Mover;
use crate::collections::record::SharedBytes;

/// What a record can hold in the slab's largest block. Bigger blocks pack less tightly.
pub const MOST_ROOM: usize = 4082;

/// A clone shares its block until either changes it.
#[derive(Clone)]
pub struct Chunk {
    block: SharedBytes,
    capacity: u32,
    /// The row lies between these offsets of the block.
    start: u32,
    end: u32,
    len: u32,
}

impl From<Row<'_>> for Chunk {
    fn from(row: Row) -> Self {
        Self::joining(&[row.bytes], row.len)
    }
}

impl Chunk {
    /// A chunk with no spare room, of the `len` items in `parts`.
    pub fn joining(parts: &[&[u8]], len: usize) -> Self {
        let block = SharedBytes::joining(parts);
        let size = block.bytes().len() as u32;
        Self { block, capacity: size, start: 0, end: size, len: len as u32 }
    }

    pub fn compact(&mut self, mover: &mut Mover) {
        self.block.compact(mover);
    }

    /// A chunk of `item`, with up to `MOST_ROOM` bytes for pushing more at `end`.
    pub fn starting_with(item: &Framed, end: End, room: usize) -> Self {
        static ZEROS: [u8; MOST_ROOM] = [0; MOST_ROOM];
        let ([head, body, trailer], zeros) = (item.parts(), &ZEROS[..room]);
        match end {
            End::Front => {
                Self { start: room as u32, ..Self::joining(&[zeros, head, body, trailer], 1) }
            }
            End::Back => {
                Self { end: item.size() as u32, ..Self::joining(&[head, body, trailer, zeros], 1) }
            }
        }
    }

    #[inline]
    pub fn row(&self) -> Row<'_> {
        Row { bytes: &self.block.bytes()[self.start as usize..self.end as usize], len: self.len() }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.block.bytes_mut()[self.start as usize..self.end as usize]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn size(&self) -> usize {
        (self.end - self.start) as usize
    }

    /// The bytes that it takes beyond its row.
    pub fn overhead(&self) -> usize {
        self.block.footprint() - self.size()
    }

    #[inline]
    pub fn room(&self, end: End) -> usize {
        (if end == End::Front { self.start } else { self.capacity - self.end }) as usize
    }

    /// There must be room at that end.
    #[inline]
    pub fn push(&mut self, end: End, item: &Framed) {
        match end {
            End::Front => self.start -= item.size() as u32,
            End::Back => self.end += item.size() as u32,
        }
        self.write(end.indexes(item.size(), self.size()).start, item);
        self.len += 1;
    }

    #[inline(always)]
    fn write(&mut self, mut at: usize, item: &Framed) {
        let bytes = self.bytes_mut();
        for part in item.parts() {
            bytes[at..at + part.len()].copy_from_slice(part);
            at += part.len();
        }
    }

    /// Cuts out `span` of the row, and `count` items with it. At either end no byte moves.
    #[inline]
    pub fn cut(&mut self, span: Range<usize>, count: usize) {
        if span.start == 0 {
            self.start += span.len() as u32;
        } else {
            self.bytes_mut().copy_within(span.end.., span.start);
            self.end -= span.len() as u32;
        }
        self.len -= count as u32;
    }

    /// Puts `item` in place of `span` of the row, which holds `count` items.
    pub fn replace(&mut self, span: Range<usize>, count: usize, item: &Framed) {
        if item.size() == span.len() {
            return self.write(span.start, item);
        }
        let (bytes, [head, body, trailer]) = (self.row().bytes, item.parts());
        let parts = [&bytes[..span.start], head, body, trailer, &bytes[span.end..]];
        *self = Self::joining(&parts, self.len() + 1 - count);
    }

    pub fn append(&mut self, row: Row) {
        *self = Self::joining(&[self.row().bytes, row.bytes], self.len() + row.len);
    }

    /// Gives back its spare room, if that is worth a copy.
    pub fn shrink(&mut self) {
        if self.capacity as usize > self.size() + self.size() / 16 {
            *self = self.row().into();
        }
    }
}
