//! Copies a value from a file into blocks, knowing only enough of each format to find its end.
//!
//! A block may end only where the decoder starts a read of its `Source`.

use std::io::Read;
use std::ops::Range;

use super::Input;
use super::read::{FileReader, Result};
use crate::collections::packed::Item;
use crate::rdb::lzf::{self, Inflater};
use crate::rdb::reader::StringHead;
use crate::rdb::{self, Error, Format, Reader, Writer, bloom};

const DOUBLE_LEN: usize = 8;
const TIME_LEN: usize = 8;
const ID_LEN: usize = 16;

impl<R: Read> FileReader<'_, R> {
    #[inline(always)]
    fn copy<T>(&mut self, read: impl Fn(&mut Reader) -> rdb::Result<T>) -> Result<T> {
        let (value, bytes) = self.input.parse(read)?;
        match *bytes {
            [byte] => self.block.bytes.push(byte),
            _ => self.block.bytes.extend_from_slice(bytes),
        }
        Ok(value)
    }

    #[inline]
    fn bytes(&mut self, len: usize) -> Result {
        self.block.bytes.extend_from_slice(self.input.take(len)?);
        Ok(())
    }

    fn numbers(&mut self, count: usize) -> Result {
        self.copy(|input| (0..count).try_for_each(|_| input.length().map(drop)))
    }

    /// A count, and that many elements.
    #[inline]
    fn each(&mut self, mut element: impl FnMut(&mut Self) -> Result) -> Result {
        (0..self.copy(|input| input.length())?).try_for_each(|_| {
            self.may_pause()?;
            element(self)
        })
    }

    /// A string's text alone, and where that is in the block.
    #[inline]
    pub(super) fn text(&mut self) -> Result<Range<usize>> {
        let start = self.block.bytes.len();
        let head = self.parse(|input| input.string_head())?;
        self.body(head, false).map(|()| start..self.block.bytes.len())
    }

    #[inline]
    fn string(&mut self) -> Result {
        self.any_string(false)
    }

    #[inline(always)]
    fn any_string(&mut self, is_divisible: bool) -> Result {
        let head = self.parse(|input| input.string_head())?;
        let mut out = Writer::new(&mut self.block.bytes);
        match head {
            StringHead::Integer(number) => {
                out.item(Item::Integer(number));
                return Ok(());
            }
            StringHead::Plain(len) | StringHead::Compressed { len, .. } => out.count(len),
        }
        self.body(head, is_divisible)
    }

    #[inline(always)]
    fn body(&mut self, head: StringHead, is_divisible: bool) -> Result {
        match head {
            StringHead::Integer(number) => {
                Item::Integer(number).with_text(|text| self.block.bytes.extend_from_slice(text));
                Ok(())
            }
            StringHead::Plain(len) if len <= Input::<R>::MOST => self.bytes(len),
            StringHead::Plain(len) => self.long_body(len, is_divisible),
            StringHead::Compressed { packed_len, len }
                if packed_len.max(len / 8) <= Input::<R>::MOST =>
            {
                let packed = self.input.take(packed_len)?;
                Ok(lzf::decompress_onto(packed, len, &mut self.block.bytes)
                    .ok_or(lzf::MALFORMED)?)
            }
            StringHead::Compressed { packed_len, len } => {
                self.long_compressed_body(packed_len, len, is_divisible)
            }
        }
    }

    #[inline(never)]
    fn long_body(&mut self, len: usize, is_divisible: bool) -> Result {
        (0..len).step_by(Input::<R>::MOST).try_for_each(|done| {
            if is_divisible {
                self.may_pause()?;
            }
            self.bytes(Input::<R>::MOST.min(len - done))
        })
    }

    #[inline(never)]
    fn long_compressed_body(
        &mut self,
        mut packed_left: usize,
        mut left: usize,
        is_divisible: bool,
    ) -> Result {
        let mut inflater = Inflater::new();
        while packed_left > 0 && left > 0 {
            if is_divisible {
                self.may_pause()?;
            }
            let step = packed_left.min(Inflater::STEP);
            let mut packed = self.input.peek(step)?.get(..step).ok_or(Error::Truncated)?;
            let text = inflater.step(&mut packed, step == packed_left).ok_or(lzf::MALFORMED)?;
            left = left.checked_sub(text.len()).ok_or(lzf::MALFORMED)?;
            self.block.bytes.extend_from_slice(text);
            let taken = step - packed.len();
            packed_left -= self.input.take(taken)?.len();
        }
        if packed_left == 0 && left == 0 { Ok(()) } else { Err(lzf::MALFORMED.into()) }
    }

    #[inline]
    pub(super) fn value(&mut self, format: Format) -> Result {
        if format == Format::String { self.any_string(true) } else { self.collection(format) }
    }

    #[inline(never)]
    fn collection(&mut self, format: Format) -> Result {
        use Format::*;
        let pair = |this: &mut Self| this.string().and_then(|()| this.string());
        if matches!(format, TimedHash | TimedHashListpack) {
            self.bytes(TIME_LEN)?;
        }
        match format {
            String
            | ListZiplist
            | SetIntset
            | SetListpack
            | SortedSetZiplist
            | SortedSetListpack
            | HashZipmap
            | HashZiplist
            | HashListpack
            | TimedHashListpack
            | DraftTimedHashListpack => self.string(),
            List | ListOfZiplists | Set => self.each(Self::string),
            ListOfListpacks => self.each(|this| this.numbers(1).and_then(|()| this.string())),
            SortedSet => self.each(|this| this.string().and_then(|()| this.bytes(DOUBLE_LEN))),
            SortedSetTextScores => self.each(|this| {
                this.string()?;
                this.copy(|input| input.text_double().map(drop))
            }),
            Hash => self.each(pair),
            TimedHash | DraftTimedHash => {
                self.each(|this| this.numbers(1).and_then(|()| pair(this)))
            }
            ValkeyTimedHash => self.each(|this| pair(this).and_then(|()| this.bytes(TIME_LEN))),
            Stream(revision) => {
                self.each(pair)?;
                self.after_stream_entries(revision)
            }
            Module => {
                bloom::require_own(self.copy(|input| input.length())?)?;
                while self.module_part(true)? {}
                Ok(())
            }
        }
    }

    fn after_stream_entries(&mut self, revision: u8) -> Result {
        self.numbers(if revision >= 2 { 8 } else { 3 })?;
        self.each(|group| {
            group.string()?;
            group.numbers(if revision >= 2 { 3 } else { 2 })?;
            group.each(|pending| {
                pending.bytes(ID_LEN + TIME_LEN).and_then(|()| pending.numbers(1))
            })?;
            group.each(|consumer| {
                consumer.string()?;
                consumer.bytes(if revision >= 3 { 2 * TIME_LEN } else { TIME_LEN })?;
                consumer.each(|held| held.bytes(ID_LEN))
            })?;
            if revision >= 5 { group.each(|released| released.bytes(ID_LEN)) } else { Ok(()) }
        })?;
        if revision < 4 {
            return Ok(());
        }
        self.numbers(2)?;
        self.each(|producer| {
            producer.string()?;
            producer.each(|added| added.string().and_then(|()| added.numbers(2)))
        })?;
        self.numbers(2)
    }

    /// One part of a module's data. False if it is the end mark.
    pub(super) fn module_part(&mut self, is_divisible: bool) -> Result<bool> {
        match self.copy(|input| input.length())? {
            bloom::END => return Ok(false),
            bloom::SIGNED | bloom::UNSIGNED => self.numbers(1),
            bloom::FLOAT => self.bytes(size_of::<f32>()),
            bloom::DOUBLE => self.bytes(DOUBLE_LEN),
            bloom::STRING => self.any_string(is_divisible),
            _ => Err(Error::Corrupt("unknown kind of part in a module's data").into()),
        }
        .map(|()| true)
    }
}
