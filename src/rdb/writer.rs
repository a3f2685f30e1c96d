//! Writing the lengths, numbers and strings of which values are made.

use super::lzf;
use crate::base::bytes::append;
use crate::collections::packed::{Item, signed_width};

pub(super) const LENGTH_32: u8 = 0x80;
pub(super) const LENGTH_64: u8 = 0x81;
pub(super) const INTEGER_8: u8 = 0xc0;
pub(super) const INTEGER_16: u8 = 0xc1;
pub(super) const INTEGER_32: u8 = 0xc2;
pub(super) const COMPRESSED: u8 = 0xc3;

/// Shorter strings seldom shrink by enough to pay for trying.
const SHORTEST_COMPRESSED: usize = 128;

/// What is left for another thread to write, each at its offset.
pub(super) type Gaps = Vec<(usize, Gap)>;

#[derive(Clone, Copy)]
pub(super) enum Gap {
    /// The choice of this database, unless it is already chosen.
    Select(usize),
    /// This many bytes are the bare text of a string.
    String(usize),
}

pub(super) enum Compression<'a> {
    Now,
    Never,
    Later(&'a mut Gaps),
}

pub struct Writer<'a> {
    pub(super) bytes: &'a mut Vec<u8>,
    compression: Compression<'a>,
}

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>) -> Self {
        Self::with(bytes, Compression::Now)
    }

    #[inline]
    pub(super) fn with(bytes: &'a mut Vec<u8>, compression: Compression<'a>) -> Self {
        Self { bytes, compression }
    }

    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        append(self.bytes, bytes);
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline(always)]
    pub(super) fn tagged(&mut self, tag: u8, bytes: &[u8]) {
        self.byte(tag);
        self.raw(bytes);
    }

    /// Any unsigned number, in the encoding made for lengths.
    #[inline]
    pub fn length(&mut self, length: u64) {
        match length {
            ..0x40 => self.byte(length as u8),
            0x40..0x4000 => self.raw(&(length as u16 | 0x4000).to_be_bytes()),
            0x4000..=0xffff_ffff => self.tagged(LENGTH_32, &(length as u32).to_be_bytes()),
            _ => self.tagged(LENGTH_64, &length.to_be_bytes()),
        }
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.length(count as u64);
    }

    #[inline]
    pub fn string(&mut self, text: &[u8]) {
        if text.len() >= SHORTEST_COMPRESSED {
            if let Compression::Later(gaps) = &mut self.compression {
                gaps.push((self.bytes.len(), Gap::String(text.len())));
                return self.raw(text);
            }
            if matches!(self.compression, Compression::Now) && self.compressed(text) {
                return;
            }
        }
        self.count(text.len());
        self.raw(text);
    }

    #[inline]
    pub fn item(&mut self, item: Item) {
        match item {
            Item::Bytes(text) => self.string(text),
            Item::Integer(number) => match signed_width(number) {
                1 => self.tagged(INTEGER_8, &number.to_le_bytes()[..1]),
                2 => self.tagged(INTEGER_16, &number.to_le_bytes()[..2]),
                3 | 4 => self.tagged(INTEGER_32, &number.to_le_bytes()[..4]),
                _ => item.with_text(|text| self.string(text)),
            },
        }
    }

    /// Writes nothing, and returns false, if compression would gain too little.
    fn compressed(&mut self, text: &[u8]) -> bool {
        let start = self.bytes.len();
        lzf::compress(text, self.bytes);
        let packed_len = self.bytes.len() - start;
        if packed_len + 8 > text.len() {
            self.bytes.truncate(start);
            return false;
        }
        self.byte(COMPRESSED);
        self.count(packed_len);
        self.count(text.len());
        self.bytes[start..].rotate_left(packed_len);
        true
    }
}
