//! Where a value's bytes come from: all at once from a payload, or in pieces from a file.
//!
//! A piece ends only between elements, or inside a string that is read by [`Source::long_text`].

use super::reader::StringHead;
use super::{Blob, Error, Reader, Result};

/// Elements that are read in one go, after which a file's source may do other work.
const LONGEST_RUN: u64 = 1024;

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
            self.read(|input| take(Run { input, left: &mut count }))?;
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

/// Some elements of a collection: one at least, and no more than their piece holds.
pub struct Run<'r, 'a> {
    input: &'r mut Reader<'a>,
    left: &'r mut u64,
}

impl<'a> Run<'_, 'a> {
    #[inline]
    pub fn of<T>(
        self,
        mut read: impl FnMut(&mut Reader<'a>) -> Result<T>,
    ) -> impl Iterator<Item = Result<T>> {
        let (first, last) = (*self.left, self.left.saturating_sub(LONGEST_RUN));
        std::iter::from_fn(move || {
            let goes_on =
                *self.left > last && (*self.left == first || !self.input.rest().is_empty());
            goes_on.then(|| {
                *self.left -= 1;
                read(self.input)
            })
        })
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
