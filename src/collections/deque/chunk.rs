//! A row in a block of its own, with room to grow at one end.

use super::End;
use super::row::{Framed, Place, Row};
use crate::base::slab::Mover;
use crate::collections::record::SharedBytes;

/// The size of a row that fills the slab's largest block. Bigger blocks pack less tightly.
pub const MOST_ROOM: usize = 4081;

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
        let mut chunk = Self::joining(&[row.bytes], row.len);
        row.unlink(chunk.bytes_mut());
        chunk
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
                let chunk = Self::joining(&[head, body, trailer, zeros], 1);
                Self { end: chunk.end - room as u32, ..chunk }
            }
        }
    }

    #[inline]
    pub fn row(&self) -> Row<'_> {
        Row::whole(&self.block.bytes()[self.start as usize..self.end as usize], self.len())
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
        (self.end - self.start - 1) as usize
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
        // The link at an end is the outermost tag.
        let (block, size) = (self.block.bytes_mut(), item.size() as u32);
        match end {
            End::Front => {
                let item = item.between(0, block[self.start as usize]);
                self.start -= size;
                item.write_to(&mut block[self.start as usize..]);
            }
            End::Back => {
                let room = &mut block[self.end as usize - 1..];
                item.between(room[0], 0).write_to(room);
                self.end += size;
            }
        }
        self.len += 1;
    }

    /// Removes the items at `place`. At either end no byte moves.
    #[inline]
    pub fn cut(&mut self, place: &Place) {
        let span = &place.span;
        if span.start == 0 {
            self.start += place.size() as u32;
        } else {
            self.bytes_mut().copy_within(span.end.., span.start + 1);
            self.end -= place.size() as u32;
        }
        self.bytes_mut()[span.start] = place.link();
        self.len -= place.count as u32;
    }

    /// Puts `item` in place of the items at `place`.
    pub fn replace(&mut self, place: &Place, item: &Framed) {
        let (span, item) = (&place.span, place.holding(item));
        if item.size() == place.size() {
            return item.write_to(&mut self.bytes_mut()[span.start..]);
        }
        let (bytes, [head, body, trailer]) = (self.row().bytes, item.parts());
        let parts = [&bytes[..span.start], head, body, trailer, &bytes[span.end..]];
        *self = Self::joining(&parts, self.len() + 1 - place.count);
    }

    /// Moves all the items of `next` to its back.
    pub fn take_from(&mut self, next: &mut Self) {
        let mut bytes = Vec::with_capacity(self.size() + next.size() + 1);
        bytes.extend_from_slice(self.row().bytes);
        next.row().append_to(&mut bytes);
        *self = Self::joining(&[&bytes], self.len() + next.len());
        *next = Row::default().into();
    }

    /// Gives back its spare room, if that is worth a copy.
    pub fn shrink(&mut self) {
        if self.room(End::Front) + self.room(End::Back) > self.size() / 16 {
            *self = self.row().into();
        }
    }
}
