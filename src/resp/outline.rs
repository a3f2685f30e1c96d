//! Requests that one thread has parsed for another, as places in the bytes that go with them.

use std::ops::Range;

use super::{Parsed, Parser, RequestLimits};

/// Any client that has logged in may send this much.
const LIMITS: RequestLimits = RequestLimits { longest_argument: 1 << 20, authenticated: true };

#[derive(Default)]
pub struct Outlines {
    words: Vec<Range<u32>>,
    /// Each one's words, and its length on the wire.
    requests: Vec<(Range<u32>, u32)>,
}

impl Outlines {
    /// Adds the whole arrays with which `bytes[part]` starts, and returns their numbers. They mean
    /// something only if a request does start there. `bytes` is shorter than 4 GB.
    pub fn add<'a>(
        &mut self,
        bytes: &'a [u8],
        part: Range<usize>,
        scratch: &mut Vec<&'a [u8]>,
    ) -> Range<usize> {
        let (first, mut rest) = (self.requests.len(), &bytes[part]);
        scratch.clear();
        while rest.first() == Some(&b'*')
            && let Ok(Parsed::Array { len }) = Parser::default().parse(rest, LIMITS, scratch)
        {
            let first_word = self.words.len() as u32;
            self.words.extend(scratch.drain(..).map(|word| {
                let start = word.as_ptr().addr() - bytes.as_ptr().addr();
                start as u32..(start + word.len()) as u32
            }));
            self.requests.push((first_word..self.words.len() as u32, len as u32));
            rest = &rest[len..];
        }
        first..self.requests.len()
    }

    /// Appends the words of a request, and returns its length on the wire.
    #[inline]
    pub fn read<'a>(&self, number: usize, bytes: &'a [u8], words: &mut Vec<&'a [u8]>) -> usize {
        let widen = |range: &Range<u32>| range.start as usize..range.end as usize;
        let (places, len) = &self.requests[number];
        words.extend(self.words[widen(places)].iter().map(|place| &bytes[widen(place)]));
        *len as usize
    }
}
