//! Listpacks: a size and a count, then items that are each followed by their own size, then an end mark.

use super::source::Inlined;
use super::{Error, Reader, Result, Writer, require};
use crate::collections::packed::{Item, signed_width};

pub const END: u8 = 0xff;
/// In place of a count that does not fit.
const UNCOUNTED: u16 = u16::MAX;

const STRING_32: u8 = 0xf0;
const INTEGER_16: u8 = 0xf1;
const INTEGER_24: u8 = 0xf2;
const INTEGER_32: u8 = 0xf3;
const INTEGER_64: u8 = 0xf4;

/// A reader of what lies between the size that opens `container` and its end mark.
pub fn framed(container: &[u8]) -> Result<Reader<'_>> {
    let inside = container.strip_suffix(&[END]).ok_or(Error::Corrupt("no end mark"))?;
    let mut reader = Reader::nested(inside);
    require(reader.size()? == container.len(), "a container is not of the size that it states")?;
    Ok(reader)
}

/// Takes a count of two bytes, and gives the items that `read` finds in the rest.
#[inline]
pub fn counted<'a>(
    mut reader: Reader<'a>,
    mut read: impl FnMut(&mut Reader<'a>) -> Result<Item<'a>>,
) -> Result<impl Iterator<Item = Result<Item<'a>>>> {
    let mut left = Some(u16::from_le_bytes(reader.array()?)).filter(|&count| count != UNCOUNTED);
    Ok(Inlined(
        #[inline(always)]
        move || {
            match (reader.rest().is_empty(), &mut left) {
                (true, None | Some(0)) => return None,
                (false, Some(left @ 1..)) => *left -= 1,
                (false, None) => {}
                _ => return Some(Err(Error::Corrupt("a container's count is wrong"))),
            }
            Some(read(&mut reader))
        },
    ))
}

#[inline]
pub fn items(listpack: &[u8]) -> Result<impl Iterator<Item = Result<Item<'_>>>> {
    counted(framed(listpack)?, read_item)
}

#[inline(always)]
fn read_item<'a>(reader: &mut Reader<'a>) -> Result<Item<'a>> {
    let before = reader.rest().len();
    let item = match reader.byte()? {
        small @ ..0x80 => Item::Integer(small.into()),
        tag @ 0x80..0xc0 => Item::Bytes(reader.take(usize::from(tag & 0x3f))?),
        tag @ 0xc0..0xe0 => {
            Item::Integer((i16::from_be_bytes([tag, reader.byte()?]) << 3 >> 3).into())
        }
        tag @ 0xe0..0xf0 => {
            let len = u16::from_be_bytes([tag & 0x0f, reader.byte()?]);
            Item::Bytes(reader.take(len.into())?)
        }
        STRING_32 => Item::Bytes(reader.size().and_then(|len| reader.take(len))?),
        INTEGER_16 => Item::Integer(reader.signed(2)?),
        INTEGER_24 => Item::Integer(reader.signed(3)?),
        INTEGER_32 => Item::Integer(reader.signed(4)?),
        INTEGER_64 => Item::Integer(reader.signed(8)?),
        _ => return Err(Error::Corrupt("unknown encoding in a listpack")),
    };
    // Seven bits a byte. Its width is not derived from the size, as the peers' versions differ on it.
    let (size, mut stated) = (before - reader.rest().len(), usize::from(reader.byte()?));
    while stated < size {
        stated = stated << 7 | usize::from(reader.byte()? & 0x7f);
    }
    require(stated == size, "an item is not of the size that it states").map(|()| item)
}

/// Makes a listpack in a buffer that can be used again.
pub struct Builder<'a> {
    bytes: &'a mut Vec<u8>,
    count: u16,
}

impl<'a> Builder<'a> {
    pub fn new(bytes: &'a mut Vec<u8>) -> Self {
        bytes.clear();
        bytes.extend_from_slice(&[0; 6]);
        Self { bytes, count: 0 }
    }

    #[inline(always)]
    pub fn integers<const N: usize>(&mut self, numbers: [i64; N]) {
        for number in numbers {
            self.push(Item::Integer(number));
        }
    }

    /// `item` is canonical.
    #[inline(always)]
    pub fn push(&mut self, item: Item) {
        self.count = self.count.saturating_add(1);
        let (start, mut out) = (self.bytes.len(), Writer::new(self.bytes));
        match item {
            Item::Integer(small @ 0..0x80) => return out.raw(&[small as u8, 1]),
            Item::Integer(short @ -0x1000..0x1000) => {
                out.raw(&(short as u16 & 0x1fff | 0xc000).to_be_bytes());
            }
            Item::Integer(number) => match signed_width(number) {
                2 => out.tagged(INTEGER_16, &number.to_le_bytes()[..2]),
                3 => out.tagged(INTEGER_24, &number.to_le_bytes()[..3]),
                4 => out.tagged(INTEGER_32, &number.to_le_bytes()[..4]),
                _ => out.tagged(INTEGER_64, &number.to_le_bytes()),
            },
            Item::Bytes(text) => {
                match text.len() {
                    len @ ..0x40 => out.byte(0x80 | len as u8),
                    len @ ..0x1000 => out.raw(&(0xe000 | len as u16).to_be_bytes()),
                    len => out.tagged(STRING_32, &(len as u32).to_le_bytes()),
                }
                out.raw(text);
            }
        }
        let size = self.bytes.len() - start;
        if size < 0x80 {
            return self.bytes.push(size as u8);
        }
        let top = size.ilog2() / 7;
        self.bytes.push((size >> (7 * top)) as u8);
        (0..top).rev().for_each(|group| self.bytes.push((size >> (7 * group)) as u8 | 0x80));
    }

    pub fn finish(self) -> &'a [u8] {
        self.bytes.push(END);
        let size = self.bytes.len() as u32;
        self.bytes[..4].copy_from_slice(&size.to_le_bytes());
        self.bytes[4..6].copy_from_slice(&self.count.to_le_bytes());
        self.bytes
    }
}
