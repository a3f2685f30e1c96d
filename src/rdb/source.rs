//! Where a value's bytes come from: all at once from a payload, or in pieces from a file.
//!
//! A piece ends only between elements, or inside a string that is read by [`Source::long_text`].

use std::cell::OnceCell;

use super::reader::StringHead;
use super::{Blob, Error, Reader, Result};
use crate::collections::packed::Item;

/// Elements that are read in one go, after which a file's source may do other work.
const LONGEST_RUN: u64 = 1024;
/// A run also ends once it holds this many decompressed bytes.
const MOST_INFLATED: usize = 256 << 10;

pub trait Source: Sized {
    /// Runs `read` on the rest of the present piece, or on the next if that one is used up.
    fn read<R>(&mut self, read: impl FnOnce(&mut Reader) -> Result<R>) -> Result<R>;

    /// As much of a stated count as the input has room for, and so as much as is safe to plan for.
    fn believable(&self, count: u64) -> usize;

    #[inline]
    fn number(&mut self) -> Result<u64> {
        self.read(|input| input.length())
    }

    /// Reads a count, and then calls `read` that many times.
    #[inline]
    fn each(&mut self, mut read: impl FnMut(&mut Reader) -> Result<()>) -> Result<()> {
        (0..self.number()?).try_for_each(|_| self.read(&mut read))
    }

    /// Hands `count` elements to `take`, a run at a time. It must read each run to its end.
    #[inline]
    fn runs(&mut self, mut count: u64, mut take: impl FnMut(Run) -> Result<()>) -> Result<()> {
        while count > 0 {
            let texts = Texts::default();
            self.read(|input| take(Run { input, left: &mut count, texts: &texts, inflated: 0 }))?;
        }
        Ok(())
    }

    /// The string that `head` began, which may lie in many pieces.
    fn long_text(&mut self, head: StringHead) -> Result<Vec<u8>> {
        let StringHead::Plain(len) = head else {
            return self.read(|input| input.string_from(head).map(Blob::into_vec));
        };
        let mut text = Vec::new();
        while text.len() < len {
            self.read(|input| {
                let chunk = input.take(input.rest().len().clamp(1, len - text.len()))?;
                // The length may be untrue, so room grows with what has arrived.
                if chunk.len() > text.capacity() - text.len() {
                    let room = (4 * (text.len() + chunk.len())).min(len) - text.len();
                    text.try_reserve_exact(room)
                        .map_err(|_| Error::Corrupt("a string is too long"))?;
                }
                text.extend_from_slice(chunk);
                Ok(())
            })?;
        }
        Ok(text)
    }
}

/// A chain of the strings that a run has decompressed, so that its elements can all be borrowed.
#[derive(Default)]
struct Texts(OnceCell<Box<(Vec<u8>, Texts)>>);

/// As `iter::from_fn`, but always inlined: passing an element through memory costs more than reading it.
pub(super) struct Inlined<F>(pub F);

impl<T, F: FnMut() -> Option<T>> Iterator for Inlined<F> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.0()
    }
}

/// Some elements of a collection: one at least, and no more than their piece holds.
pub struct Run<'r, 'a> {
    pub input: &'r mut Reader<'a>,
    left: &'r mut u64,
    /// The chain's empty end.
    texts: &'r Texts,
    inflated: usize,
}

impl<'r> Run<'r, '_> {
    #[inline(always)]
    pub fn of<T>(
        mut self,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let (first, last) = (*self.left, self.left.saturating_sub(LONGEST_RUN));
        Inlined(
            #[inline(always)]
            move || {
                let has_more = !self.input.rest().is_empty() && self.inflated < MOST_INFLATED;
                if *self.left == last || *self.left != first && !has_more {
                    return None;
                }
                *self.left -= 1;
                Some(read(&mut self))
            },
        )
    }

    #[inline(always)]
    pub fn items(self) -> impl Iterator<Item = Result<Item<'r>>> {
        self.of(
            #[inline(always)]
            |run| run.item(),
        )
    }

    /// The next string, as a canonical item.
    #[inline(always)]
    pub fn item(&mut self) -> Result<Item<'r>> {
        if let Some(text) = self.input.short_string() {
            return Ok(Item::new(text));
        }
        Ok(Item::new(match self.input.string_head()? {
            StringHead::Integer(number) => return Ok(Item::Integer(number)),
            StringHead::Plain(len) => self.input.take(len)?,
            StringHead::Compressed { packed_len, len } => self.inflate(packed_len, len)?,
        }))
    }

    fn inflate(&mut self, packed_len: usize, len: usize) -> Result<&'r [u8]> {
        let text = self.input.string_from(StringHead::Compressed { packed_len, len })?.into_vec();
        let (text, end) = &**self.texts.0.get_or_init(|| Box::new((text, Texts::default())));
        (self.texts, self.inflated) = (end, self.inflated + text.len());
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::memory;

    /// Gives one short piece, and notes how much memory is in use when asked for the next.
    struct CutShort(Option<&'static [u8]>, usize);

    impl Source for CutShort {
        fn read<R>(&mut self, read: impl FnOnce(&mut Reader) -> Result<R>) -> Result<R> {
            self.1 = memory::used();
            read(&mut Reader::new(self.0.take().unwrap_or_default()))
        }

        fn believable(&self, _: u64) -> usize {
            0
        }
    }

    #[test]
    fn a_length_that_is_only_claimed_takes_no_memory() {
        let mut source = CutShort(Some(b"start"), 0);
        assert_eq!(source.long_text(StringHead::Plain(3 << 30)), Err(Error::Truncated));
        assert!(source.1 < 2 << 30);
    }
}
