//! Reading the lengths, numbers and strings of which values are made.

use super::writer::{COMPRESSED, INTEGER_8, INTEGER_16, INTEGER_32, LENGTH_32, LENGTH_64};
use super::{Error, Result, lzf, require};
use crate::base::float;
use crate::collections::packed::{Buffer, Item, signed};

/// Entries and packed items keep their lengths in 32 bits.
const LONGEST_STRING: u64 = u32::MAX as u64 - 1024;

pub(super) const NO_ROOM: Error =
    Error::Corrupt("a value is too large for the memory that is left");

/// A string, borrowed from the input unless it was compressed.
pub enum Blob<'a> {
    Plain(Item<'a>),
    Inflated(Vec<u8>),
}

impl Blob<'_> {
    #[inline(always)]
    pub fn item(&self) -> Item<'_> {
        match self {
            Self::Plain(item) => item.canonical(),
            Self::Inflated(text) => Item::new(text),
        }
    }

    #[inline]
    pub fn with_text<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        match self {
            Self::Plain(item) => item.with_text(read),
            Self::Inflated(text) => read(text),
        }
    }

    #[inline]
    pub fn text<'b>(&'b self, digits: &'b mut Buffer) -> &'b [u8] {
        match self {
            Self::Plain(item) => item.text(digits),
            Self::Inflated(text) => text,
        }
    }

    pub fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Plain(item) => item.with_text(<[u8]>::to_vec),
            Self::Inflated(text) => text,
        }
    }
}

/// What stands before the bytes of a string, or in place of them.
#[derive(Clone, Copy)]
pub enum StringHead {
    Integer(i64),
    Plain(usize),
    Compressed { packed_len: usize, len: usize },
}

pub struct Reader<'a> {
    rest: &'a [u8],
    shortage: Shortage,
    /// The bytes that compressed strings may yet come to.
    pub(super) room: usize,
}

/// What it means that the bytes run out.
#[derive(Clone, Copy)]
enum Shortage {
    Truncation,
    Corruption,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(input: &'a [u8]) -> Self {
        Self { rest: input, shortage: Shortage::Truncation, room: usize::MAX }
    }

    /// For the inside of a string that has been read whole.
    #[inline]
    pub(super) fn nested(string: &'a [u8]) -> Self {
        Self { rest: string, shortage: Shortage::Corruption, room: usize::MAX }
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        match (self.rest.split_off(..len), self.shortage) {
            (Some(bytes), _) => Ok(bytes),
            (None, Shortage::Truncation) => Err(Error::Truncated),
            (None, Shortage::Corruption) => {
                Err(Error::Corrupt("an element overruns its container"))
            }
        }
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.try_into().expect("that many were taken"))
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// A signed little-endian integer of one to eight bytes.
    #[inline]
    pub fn signed(&mut self, width: usize) -> Result<i64> {
        self.take(width).map(signed)
    }

    /// A little-endian size of four bytes.
    #[inline]
    pub(super) fn size(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    #[inline]
    pub fn double(&mut self) -> Result<f64> {
        self.array().map(f64::from_le_bytes)
    }

    /// A score as versions before 8 have it.
    pub(super) fn text_double(&mut self) -> Result<f64> {
        match self.byte()? {
            253 => Ok(f64::NAN),
            254 => Ok(f64::INFINITY),
            255 => Ok(f64::NEG_INFINITY),
            len => parse_double(Item::Bytes(self.take(len.into())?)),
        }
    }

    /// Any unsigned number, in the encoding made for lengths.
    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        let first = self.byte()?;
        self.length_from(first)
    }

    #[inline(always)]
    fn length_from(&mut self, first: u8) -> Result<u64> {
        match first {
            ..0x40 => Ok(first.into()),
            0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            LENGTH_32 => Ok(u32::from_be_bytes(self.array()?).into()),
            LENGTH_64 => self.array().map(u64::from_be_bytes),
            _ => Err(Error::Corrupt("unknown encoding of a length")),
        }
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<Blob<'a>> {
        let head = self.string_head()?;
        self.string_from(head)
    }

    /// The next string, if it is plain and its length takes one byte, as with most elements.
    #[inline(always)]
    pub(super) fn short_string(&mut self) -> Option<&'a [u8]> {
        let (&len @ ..0x40, rest) = self.rest.split_first()? else { return None };
        let text;
        (text, self.rest) = rest.split_at_checked(len.into())?;
        Some(text)
    }

    #[inline(always)]
    pub(super) fn string_head(&mut self) -> Result<StringHead> {
        Ok(match self.byte()? {
            INTEGER_8 => StringHead::Integer(i8::from_le_bytes(self.array()?).into()),
            INTEGER_16 => StringHead::Integer(i16::from_le_bytes(self.array()?).into()),
            INTEGER_32 => StringHead::Integer(i32::from_le_bytes(self.array()?).into()),
            COMPRESSED => StringHead::Compressed {
                packed_len: string_len(self.length()?)?,
                len: string_len(self.length()?)?,
            },
            first => StringHead::Plain(string_len(self.length_from(first)?)?),
        })
    }

    #[inline(always)]
    pub(super) fn string_from(&mut self, head: StringHead) -> Result<Blob<'a>> {
        Ok(match head {
            StringHead::Integer(number) => Blob::Plain(Item::Integer(number)),
            StringHead::Plain(len) => Blob::Plain(Item::Bytes(self.take(len)?)),
            StringHead::Compressed { packed_len, len } => {
                let packed = self.take(packed_len)?;
                // A length that the bytes cannot come to is damage, whatever room there is.
                let inflated = len.min(packed_len.saturating_mul(lzf::BEST_RATIO));
                self.room = self.room.checked_sub(inflated).ok_or(NO_ROOM)?;
                Blob::Inflated(lzf::decompress(packed, len).ok_or(lzf::MALFORMED)?)
            }
        })
    }
}

#[inline]
fn string_len(len: u64) -> Result<usize> {
    require(len <= LONGEST_STRING, "a string is too long").map(|()| len as usize)
}

pub(super) fn parse_double(item: Item) -> Result<f64> {
    match item {
        Item::Integer(number) => Ok(number as f64),
        Item::Bytes(text) => float::parse(text).ok_or(Error::Corrupt("a score is not a number")),
    }
}
