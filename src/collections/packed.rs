//! The format of small collections: items one after another, with no header and no back-lengths.
//!
//! | Tag | Item |
//! |---|---|
//! | 0 to 191 | a string of that length |
//! | 192 to 245 | an integer from 0 to 53 |
//! | 246 to 253 | a signed integer in the next 1 to 8 bytes |
//! | 254, 255 | a string whose length is in the next 2 or 4 bytes |
//!
//! Numbers are little-endian. A text has exactly one encoding, so items are compared as bytes. Only
//! this module writes the format, so malformed bytes are a bug, and panic.

use std::ops::Range;

/// Room on the stack for an integer's text.
pub use itoa::Buffer;

use crate::base::bytes::{append, append_part};
use crate::base::integer;

const SMALL_INTEGER: u8 = 192;
const INTEGER: u8 = 246;
const STRING_16: u8 = 254;
const STRING_32: u8 = 255;

/// The bytes beyond which a search looks for runs of elements that are alike.
const LONG_SEARCH: usize = 256;

/// The encoding of the integer zero.
pub const ZERO: &[u8] = &[SMALL_INTEGER];

/// A text. Only items made by `new` or read from packed bytes may be compared or searched for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item<'a> {
    Bytes(&'a [u8]),
    Integer(i64),
}

impl<'a> Item<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        integer::parse(text).map_or(Self::Bytes(text), Self::Integer)
    }

    /// The item as `new` would make it.
    #[inline]
    pub fn canonical(self) -> Self {
        match self {
            Self::Bytes(text) => Self::new(text),
            integer => integer,
        }
    }

    #[inline]
    pub fn text<'b>(self, buffer: &'b mut Buffer) -> &'b [u8]
    where
        'a: 'b,
    {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Integer(number) => buffer.format(number).as_bytes(),
        }
    }

    #[inline]
    pub fn with_text<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        read(self.text(&mut Buffer::new()))
    }

    #[inline]
    pub fn text_len(self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Integer(number) => {
                let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) + 1;
                digits as usize + usize::from(number < 0)
            }
        }
    }

    /// Whether its text has at most `len` bytes.
    #[inline(always)]
    pub fn is_within(self, len: usize) -> bool {
        const LONGEST_INTEGER: usize = 20;
        match self {
            Self::Bytes(text) => text.len() <= len,
            Self::Integer(_) => len >= LONGEST_INTEGER || self.text_len() <= len,
        }
    }

    /// No less than the size of its encoding, and quicker to find.
    #[inline(always)]
    pub fn most_size(self) -> usize {
        size_of::<[u8; 9]>() + if let Self::Bytes(text) = self { text.len() } else { 0 }
    }

    #[inline(always)]
    pub fn encode(self) -> Encoded<'a> {
        let (tag, number, number_len, body) = match self {
            Self::Bytes(body) => match body.len() {
                len @ ..192 => (len as u8, 0, 0, body),
                len @ ..0x1_0000 => (STRING_16, len as i64, 2, body),
                len => (STRING_32, len as i64, 4, body),
            },
            Self::Integer(number @ 0..54) => (SMALL_INTEGER + number as u8, 0, 0, &[][..]),
            Self::Integer(number) => {
                let width = signed_width(number) as u8;
                (INTEGER - 1 + width, number, width, &[][..])
            }
        };
        let mut head = [tag; 9];
        head[1..].copy_from_slice(&number.to_le_bytes());
        Encoded { head, head_len: 1 + number_len, body }
    }

    /// Appends its encoding. Each kind gets code of its own, with nothing left to decide.
    #[inline(always)]
    pub fn append_to(self, bytes: &mut Vec<u8>) {
        match self {
            Self::Bytes(text) if text.len() < SMALL_INTEGER.into() => {
                Self::Bytes(text).encode().append_to(bytes);
            }
            Self::Integer(number) => {
                let Encoded { head, head_len, .. } = Self::Integer(number).encode();
                append_part(bytes, &head, head_len.into());
            }
            long => long.encode().append_to(bytes),
        }
    }

    /// The item at the start of `bytes`, and how many of them it takes.
    #[inline(always)]
    pub fn decode(bytes: &'a [u8]) -> (Self, usize) {
        Self::decode_with(bytes[0], bytes)
    }

    /// As `decode`, with `tag` in place of the first byte.
    #[inline(always)]
    pub fn decode_with(tag: u8, bytes: &'a [u8]) -> (Self, usize) {
        let size = size_with(tag, bytes, 0);
        let item = match tag {
            ..SMALL_INTEGER => Self::Bytes(&bytes[1..size]),
            tag @ SMALL_INTEGER..INTEGER => Self::Integer(i64::from(tag - SMALL_INTEGER)),
            INTEGER..STRING_16 => Self::Integer(signed(&bytes[1..size])),
            STRING_16 => Self::Bytes(&bytes[3..size]),
            STRING_32 => Self::Bytes(&bytes[5..size]),
        };
        (item, size)
    }
}

/// The fewest bytes that hold `number` with its sign.
#[inline]
pub fn signed_width(number: i64) -> usize {
    (64 - (number ^ number >> 63).leading_zeros() as usize) / 8 + 1
}

/// Reads a signed little-endian number of 1 to 8 bytes.
#[inline(always)]
pub fn signed(bytes: &[u8]) -> i64 {
    let Some((top, rest)) = bytes.split_last() else { return 0 };
    rest.iter().rev().fold(i64::from(top.cast_signed()), |sum, &byte| sum << 8 | i64::from(byte))
}

/// How many bytes the item at `at` takes.
#[inline(always)]
pub fn size_at(bytes: &[u8], at: usize) -> usize {
    size_with(bytes[at], bytes, at)
}

/// As `size_at`, with `tag` in place of the byte at `at`.
#[inline(always)]
pub fn size_with(tag: u8, bytes: &[u8], at: usize) -> usize {
    match tag {
        tag @ ..SMALL_INTEGER => 1 + usize::from(tag),
        SMALL_INTEGER..INTEGER => 1,
        tag @ INTEGER..STRING_16 => 2 + usize::from(tag - INTEGER),
        STRING_16 => 3 + usize::from(u16::from_le_bytes([1, 2].map(|i| bytes[at + i]))),
        STRING_32 => 5 + u32::from_le_bytes([1, 2, 3, 4].map(|i| bytes[at + i])) as usize,
    }
}

/// How many bytes after `tag` hold a string's length.
#[inline(always)]
pub fn length_width(tag: u8) -> usize {
    match tag {
        STRING_16 => 2,
        STRING_32 => 4,
        _ => 0,
    }
}

/// An item ready to be written or searched for. It borrows a string's bytes.
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    head: [u8; 9],
    head_len: u8,
    body: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Item::new(text).encode()
    }

    /// The encoding is these two, joined.
    #[inline]
    pub fn parts(&self) -> [&[u8]; 2] {
        [&self.head[..usize::from(self.head_len)], self.body]
    }

    #[inline]
    pub fn tag(&self) -> u8 {
        self.head[0]
    }

    /// For a writer that stores something else in the tag's place.
    #[inline(always)]
    pub fn with_tag(mut self, tag: u8) -> Self {
        self.head[0] = tag;
        self
    }

    #[inline]
    pub fn size(&self) -> usize {
        usize::from(self.head_len) + self.body.len()
    }

    #[inline(always)]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        let [tag, number @ ..] = &self.head;
        bytes.push(*tag);
        if self.head_len > 1 {
            append_part(bytes, number, usize::from(self.head_len) - 1);
        }
        append(bytes, self.body);
    }

    /// Where its last eight bytes start, or all if it is shorter, with a mask for those and their value.
    #[inline]
    fn ending(&self) -> (usize, u64, u64) {
        let (start, [head, body]) = (self.size().saturating_sub(8), self.parts());
        let word = match body.last_chunk() {
            Some(last) => u64::from_le_bytes(*last),
            None => {
                let last = head[start..].iter().chain(body);
                last.rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
            }
        };
        (start, u64::MAX >> (64 - 8 * (self.size() - start)), word)
    }

    /// Whether the item at `at` is this one.
    #[inline(always)]
    pub fn is_at(&self, bytes: &[u8], at: usize) -> bool {
        let [head, body] = self.parts();
        // Similar names mostly differ in their last byte, which saves a call to compare them.
        let last = body.last().unwrap_or(&head[head.len() - 1]);
        bytes[at] == head[0]
            && bytes.get(at + self.size() - 1) == Some(last)
            && head.iter().zip(&bytes[at..]).all(|(ours, theirs)| ours == theirs)
            && bytes[at + head.len()..].starts_with(body)
    }
}

/// Goes forward through items. Offsets count from the start of the bytes that it was given.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// The items of `bytes` from offset `at` on, so that a caller may keep a header before them.
    #[inline]
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at: at.min(bytes.len()) }
    }

    /// Where the next item starts.
    #[inline]
    pub fn offset(&self) -> usize {
        self.at
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    #[inline(always)]
    pub fn next_with_range(&mut self) -> Option<(Item<'a>, Range<usize>)> {
        let start = self.at;
        self.next().map(|item| (item, start..self.at))
    }

    /// Passes `count` items, or all that are left, without decoding them.
    #[inline]
    pub fn pass(&mut self, count: usize) {
        for _ in 0..count {
            if self.is_done() {
                return;
            }
            self.at += size_at(self.bytes, self.at);
        }
    }

    /// Looks for `wanted` among the next item and every `stride`th after it. Returns its range, and
    /// stops just past it.
    #[inline(always)]
    pub fn seek(&mut self, wanted: &Encoded, stride: usize) -> Option<Range<usize>> {
        if self.bytes.len() - self.at > LONG_SEARCH {
            return self.seek_far(wanted, stride);
        }
        self.seek_before(self.bytes.len(), wanted, stride)
    }

    #[inline(always)]
    fn seek_before(&mut self, end: usize, wanted: &Encoded, stride: usize) -> Option<Range<usize>> {
        while self.at < end {
            let start = self.at;
            if wanted.is_at(self.bytes, start) {
                self.at += wanted.size();
                return Some(start..self.at);
            }
            self.pass(stride);
        }
        None
    }

    /// A copy of the cursor stays in registers, and the usual strides get loops of their own.
    #[inline(never)]
    fn seek_far(&mut self, wanted: &Encoded, stride: usize) -> Option<Range<usize>> {
        let mut cursor = *self;
        let found = match stride {
            1 => cursor.seek_by_runs(wanted, 1),
            2 => cursor.seek_by_runs(wanted, 2),
            _ => cursor.seek_by_runs(wanted, stride),
        };
        *self = cursor;
        found
    }

    /// A walk must wait for each tag to know where the next one is. Where elements are alike, it need
    /// only check them, which the processor does for many at once.
    #[inline(always)]
    fn seek_by_runs(&mut self, wanted: &Encoded, stride: usize) -> Option<Range<usize>> {
        let mut plain_bytes = 1;
        while !self.is_done() {
            let start = self.at;
            self.pass_alike(wanted, stride);
            // The more often that has failed, the less often it is tried.
            plain_bytes = if self.at - start > LONG_SEARCH / 2 { 1 } else { 4 * plain_bytes + 16 };
            let end = self.bytes.len().min(self.at + plain_bytes);
            if let found @ Some(_) = self.seek_before(end, wanted, stride) {
                return found;
            }
        }
        None
    }

    /// Passes the elements of `stride` items that have the tags of the next one, up to one that may
    /// start with `wanted`. With more than three items, it passes none.
    #[inline(always)]
    fn pass_alike(&mut self, wanted: &Encoded, stride: usize) {
        let (rest, mut places, mut size) = (&self.bytes[self.at..], [0; 3], 0);
        for index in 0..stride {
            if index == places.len() || rest.get(size).is_none_or(|&tag| tag >= STRING_16) {
                return;
            }
            (places[index], size) = (size, size + size_at(rest, size));
        }
        let tags = places.map(|place| rest[place]);
        // Only an item with its tag can be the wanted one, and only if it ends in the same way.
        let (last, mask, ending) = match wanted.head[0] == tags[0] {
            true => wanted.ending(),
            false => (0, 0, 1),
        };
        let mut at = 0;
        while let Some(element) = rest.get(at..at + size.max(8))
            && (element[0] == tags[0]) & (element[places[1]] == tags[1])
            && element[places[2]] == tags[2]
            && let Some(word) = element[last..].first_chunk()
            && u64::from_le_bytes(*word) & mask != ending
        {
            at += size;
        }
        self.at += at;
    }
}

impl<'a> Iterator for Cursor<'a> {
    type Item = Item<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Item<'a>> {
        if self.is_done() {
            return None;
        }
        let (item, size) = Item::decode(&self.bytes[self.at..]);
        self.at += size;
        Some(item)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;

    fn any_text(random: &mut SmallRng) -> Vec<u8> {
        let edge = 1i64.wrapping_shl(random.random_range(0..64));
        let near_edge = edge.wrapping_add(random.random_range(-1..=1));
        match random.random_range(0..6) {
            0 => random.random_range(-3..60).to_string().into_bytes(),
            1 => near_edge.to_string().into_bytes(),
            2 => near_edge.wrapping_neg().to_string().into_bytes(),
            3 => vec![b'x'; [191, 192, 193, 448, 65_535, 65_536][random.random_range(0..6)]],
            _ => {
                (0..random.random_range(0..4)).map(|_| b"-01a"[random.random_range(0..4)]).collect()
            }
        }
    }

    #[test]
    fn walks_and_searches_match_a_vector() {
        let mut random = SmallRng::seed_from_u64(3);
        for _ in 0..500 {
            let texts: Vec<_> = (0..20).map(|_| any_text(&mut random)).collect();
            let (mut bytes, mut ranges) = (b"header".to_vec(), Vec::new());
            for text in &texts {
                ranges.push(bytes.len()..bytes.len() + Encoded::new(text).size());
                Encoded::new(text).append_to(&mut bytes);
            }
            let mut cursor = Cursor::new(&bytes, 6);
            for (text, range) in texts.iter().zip(&ranges) {
                let (item, found) = cursor.next_with_range().unwrap();
                assert_eq!((item.text(&mut Buffer::new()), &found), (&text[..], range));
                assert_eq!(item.text_len(), text.len());
            }
            assert_eq!(cursor.next(), None);
            for (wanted, stride) in texts.iter().flat_map(|text| [(text, 1), (text, 2)]) {
                let index = (0..texts.len()).step_by(stride).find(|&i| texts[i] == *wanted);
                let found = Cursor::new(&bytes, 6).seek(&Encoded::new(wanted), stride);
                assert_eq!(found, index.map(|index| ranges[index].clone()));
            }
        }
    }

    #[test]
    fn searches_through_runs_of_like_elements_match_a_vector() {
        let mut random = SmallRng::seed_from_u64(4);
        for round in 0..90 {
            let (stride, oddness) = (1 + round % 3, [0.0, 0.02, 0.3][round / 3 % 3]);
            let prefixes = ["", "-", "f", "field:", "90000000000000", "a longer name:"];
            let prefixes = [(); 3].map(|()| prefixes[random.random_range(0..prefixes.len())]);
            let mut text = |index: usize| match random.random_bool(oddness) {
                true => any_text(&mut random),
                false => {
                    format!("{}{}", prefixes[index % stride], random.random_range(0..300)).into()
                }
            };
            let texts = Vec::from_iter((0..120 * stride).map(&mut text));
            let (mut bytes, mut starts) = (Vec::new(), Vec::new());
            for text in &texts {
                starts.push(bytes.len());
                Encoded::new(text).append_to(&mut bytes);
            }
            for wanted in (0..100).map(text) {
                let index = (0..texts.len()).step_by(stride).find(|&i| texts[i] == wanted);
                let found = Cursor::new(&bytes, 0).seek(&Encoded::new(&wanted), stride);
                assert_eq!(found.map(|range| range.start), index.map(|index| starts[index]));
            }
        }
    }

    #[test]
    fn items_are_compact() {
        let sizes = [("", 1), ("name", 5), ("53", 1), ("127", 2), ("-128", 2), ("1798761600", 5)];
        for (text, size) in sizes {
            assert_eq!(Encoded::new(text.as_bytes()).size(), size, "{text}");
        }
    }
}
