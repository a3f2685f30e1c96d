//! A run of consecutive entries in one allocation.
//!
//! The bytes start with the field names of the chunk's first entry, as packed items. Then, for each
//! entry, come:
//!
//! 1. three varints: the body's length with two flags, and the ID as an offset from the chunk's base;
//! 2. the body: the values alone, or if the names differ, their number and then names and values;
//! 3. the length of all that as a varint in reverse, to walk backwards.
//!
//! A deleted entry keeps its place, flagged, until the whole chunk goes.

use std::{iter, mem};

use super::Id;
use crate::base::slab::Mover;
use crate::collections::packed::{Cursor, Encoded, Item};
use crate::config::Config;

const DELETED: u64 = 1;
const OWN_NAMES: u64 = 2;
const FLAG_BITS: u32 = 2;

/// The most bytes of names and values in one entry, and about the most in one chunk.
pub const LARGEST_ENTRY: usize = 1 << 30;
/// The largest buffer that a full chunk hands on to the next.
const LARGEST_REUSED: usize = 8 << 10;

/// When a chunk is full. Zero is no limit.
#[derive(Clone, Copy, Debug)]
pub struct ChunkLimits {
    pub bytes: usize,
    pub entries: usize,
}

impl From<&Config> for ChunkLimits {
    fn from(config: &Config) -> Self {
        Self { bytes: config.stream_node_max_bytes, entries: config.stream_node_max_entries }
    }
}

#[derive(Clone)]
pub(super) struct Chunk {
    bytes: Vec<u8>,
    /// The IDs of the first and last entries that were added, deleted or not.
    pub base: Id,
    pub last: Id,
    names: u32,
    names_end: u32,
    /// Where the first live entry starts.
    start: u32,
    live: u32,
    deleted: u32,
    /// The size of the names and entries in Redis's format. Chunks end where its nodes would, so
    /// that an approximate trim removes the same entries.
    listpack_size: u32,
}

/// An entry as it lies in its chunk.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub id: Id,
    pub start: usize,
    pub end: usize,
    flags: u64,
    body: (usize, usize),
}

impl Slot {
    #[inline]
    pub fn is_live(&self) -> bool {
        self.flags & DELETED == 0
    }
}

/// An entry of a stream.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub id: Id,
    /// How many fields it has.
    pub width: usize,
    shared_names: Option<Cursor<'a>>,
    body: Cursor<'a>,
}

impl<'a> Message<'a> {
    /// A quick way to know that two entries of one chunk have the same names. False proves nothing.
    #[inline]
    pub fn shares_names_with(&self, other: &Self) -> bool {
        self.shared_names.is_some() && other.shared_names.is_some()
    }

    #[inline]
    pub fn values(mut self) -> impl Iterator<Item = Item<'a>> {
        iter::from_fn(
            #[inline(always)]
            move || {
                self.body.pass(usize::from(self.shared_names.is_none()));
                self.body.next()
            },
        )
    }

    /// Each name with its value.
    #[inline]
    pub fn fields(mut self) -> impl Iterator<Item = [Item<'a>; 2]> {
        iter::from_fn(move || {
            let name = self.shared_names.as_mut().unwrap_or(&mut self.body).next()?;
            Some([name, self.body.next()?])
        })
    }
}

/// The live entries of one chunk.
#[derive(Clone)]
pub struct Messages<'a> {
    chunk: &'a Chunk,
    at: usize,
    left: usize,
}

impl<'a> Iterator for Messages<'a> {
    type Item = Message<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Message<'a>> {
        loop {
            let slot = self.chunk.slot_at(self.at)?;
            self.at = slot.end;
            if slot.is_live() {
                self.left -= 1;
                return Some(self.chunk.message(slot));
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Messages<'_> {}

impl Chunk {
    pub fn messages(&self) -> Messages<'_> {
        Messages { chunk: self, at: self.bounds().0, left: self.len() }
    }

    pub fn compact(&mut self, mover: &mut Mover) {
        mover.vector(&mut self.bytes);
    }

    /// An empty chunk for entries like this one, which must be pushed next.
    pub fn new(base: Id, fields: &[[&[u8]; 2]], mut bytes: Vec<u8>) -> Self {
        let mut listpack_size = listpack_integer(fields.len() as i64);
        for [name, _] in fields {
            let name = Item::new(name);
            name.encode().append_to(&mut bytes);
            listpack_size += listpack_item(name);
        }
        let (names, names_end) = (fields.len() as u32, bytes.len() as u32);
        let (start, last) = (names_end, base);
        Self { bytes, base, last, names, names_end, start, live: 0, deleted: 0, listpack_size }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.live as usize
    }

    pub fn footprint(&self) -> usize {
        self.bytes.capacity()
    }

    /// Whether it takes a further entry with `size` bytes of names and values.
    #[inline]
    pub fn has_room(&self, size: usize, limits: ChunkLimits) -> bool {
        const FRAME: u32 = 9;
        let counters = listpack_integer(self.live.into()) + listpack_integer(self.deleted.into());
        let most = if limits.bytes == 0 { LARGEST_ENTRY } else { limits.bytes.min(LARGEST_ENTRY) };
        (FRAME + counters + self.listpack_size) as usize + size < most
            && (limits.entries == 0 || ((self.live + self.deleted) as usize) < limits.entries)
    }

    /// Gives up spare room, and returns an empty buffer for the next chunk.
    pub fn seal(&mut self) -> Vec<u8> {
        if self.bytes.len() > LARGEST_REUSED && self.bytes.len() >= self.bytes.capacity() / 16 * 15
        {
            return Vec::new();
        }
        // Shrinking in place would leave the allocator's block as large as it was.
        let exact = self.bytes.clone();
        let mut spare = mem::replace(&mut self.bytes, exact);
        spare.clear();
        if spare.capacity() <= LARGEST_REUSED { spare } else { Vec::new() }
    }

    #[inline]
    fn has_names_of(&self, fields: &[[&[u8]; 2]]) -> bool {
        let names = Cursor::new(&self.bytes[..self.names_end as usize], 0);
        fields.len() == self.names as usize
            && names.zip(fields).all(|(ours, [theirs, _])| ours == Item::new(theirs))
    }

    /// Adds an entry whose ID is above all live ones.
    pub fn push(&mut self, id: Id, fields: &[[&[u8]; 2]]) {
        let own_names = !self.has_names_of(fields);
        let texts = || fields.iter().flat_map(|field| &field[usize::from(!own_names)..]);
        let width = own_names.then_some(Item::Integer(fields.len() as i64));
        let (mut body_len, mut items) = (0, 3);
        for item in width.into_iter().chain(texts().map(|text| Item::new(text))) {
            body_len += item.encode().size();
            self.listpack_size += listpack_item(item);
            items += 1;
        }
        let (ms, seq) = (id.ms - self.base.ms, id.seq.wrapping_sub(self.base.seq));
        self.listpack_size +=
            [0, ms as i64, seq as i64, items].into_iter().map(listpack_integer).sum::<u32>();

        let bytes = &mut self.bytes;
        let start = bytes.len();
        bytes.reserve(body_len + 30);
        push_varint(bytes, (body_len as u64) << FLAG_BITS | if own_names { OWN_NAMES } else { 0 });
        push_varint(bytes, ms);
        push_varint(bytes, if ms == 0 { seq } else { id.seq });
        width.iter().for_each(|width| width.encode().append_to(bytes));
        texts().for_each(|text| Encoded::new(text).append_to(bytes));
        let end = bytes.len();
        push_varint(bytes, (end - start) as u64);
        bytes[end..].reverse();
        self.live += 1;
        self.last = id;
    }

    /// Forgets the deleted entries from `id` on. There is a live entry below it.
    pub fn cut(&mut self, id: Id) {
        self.bytes.truncate(self.seek(id));
        self.last = self.slot_before(self.bytes.len()).expect("a live entry is left").id;
    }

    /// Where the entries start and end.
    #[inline]
    pub fn bounds(&self) -> (usize, usize) {
        (self.start as usize, self.bytes.len())
    }

    #[inline(always)]
    pub fn slot_at(&self, start: usize) -> Option<Slot> {
        let mut rest = self.bytes.get(start..).filter(|rest| !rest.is_empty())?.iter();
        let (head, ms, seq) = (varint(&mut rest), varint(&mut rest), varint(&mut rest));
        let id = Id { ms: self.base.ms + ms, seq: if ms == 0 { self.base.seq + seq } else { seq } };
        let body_start = self.bytes.len() - rest.len();
        let body_end = body_start + (head >> FLAG_BITS) as usize;
        let end = body_end + (body_end - start).ilog2() as usize / 7 + 1;
        Some(Slot { id, start, end, flags: head, body: (body_start, body_end) })
    }

    #[inline(always)]
    pub fn slot_before(&self, end: usize) -> Option<Slot> {
        let mut rest = (end > self.start as usize).then(|| self.bytes[..end].iter().rev())?;
        let len = varint(&mut rest) as usize;
        self.slot_at(rest.len() - len)
    }

    /// Where the entries below `id` end and the others start. It searches from the nearer end.
    #[inline]
    pub fn seek(&self, id: Id) -> usize {
        let (mut start, mut end) = self.bounds();
        if id > self.last {
            return end;
        }
        let [base, wanted, last] = [self.base, id, self.last].map(u128::from);
        if wanted.saturating_sub(base) <= last - wanted {
            while let Some(slot) = self.slot_at(start).filter(|slot| slot.id < id) {
                start = slot.end;
            }
            start
        } else {
            while let Some(slot) = self.slot_before(end).filter(|slot| slot.id >= id) {
                end = slot.start;
            }
            end
        }
    }

    #[inline]
    pub fn find(&self, id: Id) -> Option<Slot> {
        self.slot_at(self.seek(id)).filter(|slot| slot.id == id && slot.is_live())
    }

    #[inline(always)]
    pub fn message(&self, slot: Slot) -> Message<'_> {
        let mut body = Cursor::new(&self.bytes[..slot.body.1], slot.body.0);
        if slot.flags & OWN_NAMES == 0 {
            let shared_names = Some(Cursor::new(&self.bytes[..self.names_end as usize], 0));
            return Message { id: slot.id, width: self.names as usize, shared_names, body };
        }
        let Some(Item::Integer(width)) = body.next() else { unreachable!("it starts the body") };
        Message { id: slot.id, width: width as usize, shared_names: None, body }
    }

    /// Deletes a live entry.
    pub fn delete(&mut self, slot: Slot) {
        self.bytes[slot.start] |= DELETED as u8;
        self.live -= 1;
        self.deleted += 1;
        while let Some(first) = self.slot_at(self.start as usize).filter(|slot| !slot.is_live()) {
            self.start = first.end as u32;
        }
    }
}

#[inline]
fn push_varint(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline(always)]
fn varint<'a>(bytes: &mut impl Iterator<Item = &'a u8>) -> u64 {
    let (mut number, mut shift) = (0, 0);
    for &byte in bytes {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            break;
        }
        shift += 7;
    }
    number
}

#[inline]
fn listpack_integer(number: i64) -> u32 {
    match number {
        0..0x80 => 2,
        -0x1000..0x1000 => 3,
        -0x8000..0x8000 => 4,
        -0x80_0000..0x80_0000 => 5,
        -0x8000_0000..0x8000_0000 => 6,
        _ => 10,
    }
}

#[inline]
fn listpack_item(item: Item) -> u32 {
    let size = match item {
        Item::Integer(number) => return listpack_integer(number),
        Item::Bytes(bytes) => match bytes.len() as u32 {
            len @ ..64 => 1 + len,
            len @ ..4096 => 2 + len,
            len => 5 + len,
        },
    };
    size + size.ilog2() / 7 + 1
}
