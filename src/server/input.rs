//! A connection's input buffer. An idle connection has none: it borrows one to read.
//!
//! A request that is nearly all one long argument gets a buffer fitted to it, which the store can
//! keep as the value rather than copy.

use std::mem;
use std::ops::Range;
use std::rc::Rc;

use crate::collections::long_bytes::offering;

const USUAL_SIZE: usize = 32 << 10;
/// The most that one read takes, so that a huge request does not hold others up.
const LARGEST_READ: usize = 1 << 20;
const MOST_SPARE: usize = 64;
/// A buffer that a read has filled doubles up to this size, so that a pipeline needs few reads.
const ROOMY_SIZE: usize = 128 << 10;
/// Copying a shorter argument costs less than the further read.
const SHORTEST_FITTED: usize = 48 << 10;
/// Room in a fitted buffer for what follows the argument, such as SET's options.
const TAIL: usize = 128;

#[derive(Default)]
pub struct SpareBuffers(Vec<Vec<u8>>);

impl SpareBuffers {
    #[inline]
    fn take(&mut self) -> Vec<u8> {
        self.0.pop().unwrap_or_else(|| vec![0; USUAL_SIZE])
    }

    #[inline]
    fn put(&mut self, buffer: Vec<u8>) {
        if (1..=2 * LARGEST_READ).contains(&buffer.capacity()) && self.0.len() < MOST_SPARE {
            self.0.push(buffer);
        }
    }

    /// Frees those that big requests have grown.
    pub fn trim(&mut self) {
        self.0.retain(|buffer| buffer.capacity() <= USUAL_SIZE);
        self.0.truncate(MOST_SPARE / 4);
    }
}

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    fitting: Fitting,
}

#[derive(Default)]
enum Fitting {
    #[default]
    None,
    /// The buffer's length is `end`, and reads go to its spare capacity.
    Filling,
    /// The store has kept the buffer, and this stands for it until the input is consumed.
    Kept(Rc<Vec<u8>>),
}

impl Input {
    #[inline]
    pub fn unprocessed(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn size(&self) -> usize {
        if self.is_fitted() { self.buffer.capacity() } else { self.buffer.len() }
    }

    #[inline]
    fn is_fitted(&self) -> bool {
        !matches!(self.fitting, Fitting::None)
    }

    /// Room to read into. It grows with what has arrived.
    #[inline]
    pub fn room(&mut self, spare: &mut SpareBuffers) -> &mut [u8] {
        if self.buffer.is_empty() {
            self.buffer = spare.take();
        } else {
            self.make_room();
        }
        let end = self.buffer.len().min(self.end + LARGEST_READ);
        &mut self.buffer[self.end..end]
    }

    fn make_room(&mut self) {
        self.fitting = Fitting::None;
        if self.end == self.buffer.len() && self.end < ROOMY_SIZE {
            self.buffer.resize((2 * self.end).max(USUAL_SIZE), 0);
        }
        if self.start >= self.end - self.start && self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() - self.end < USUAL_SIZE / 4 {
            self.buffer.resize(self.end + (3 * self.end).min(LARGEST_READ), 0);
        }
    }

    /// Moves an unfinished request to a buffer of its own size, if it is nearly all `argument`.
    pub fn fit(&mut self, argument: Range<usize>, spare: &mut SpareBuffers) {
        let arrived = self.end - self.start;
        // An announced length is believed only in proportion to what has arrived.
        let believable = (4 * arrived).max((64 * arrived).min(4 * LARGEST_READ));
        if !self.is_fitted()
            && (SHORTEST_FITTED..=believable).contains(&argument.len())
            && argument.start + TAIL <= argument.len() / 16
        {
            let mut buffer = Vec::with_capacity(argument.end + TAIL);
            buffer.extend_from_slice(self.unprocessed());
            let fitted = Self { buffer, start: 0, end: arrived, fitting: Fitting::Filling };
            spare.put(mem::replace(self, fitted).buffer);
        }
    }

    /// A fitted buffer that is not full, and the most to append to it.
    pub fn fitted_room(&mut self) -> Option<(&mut Vec<u8>, usize)> {
        let most = (self.buffer.capacity() - self.end).min(LARGEST_READ);
        (self.is_fitted() && most > 0).then_some((&mut self.buffer, most))
    }

    /// Gives `run` the unprocessed input. The next call must be to `consume`.
    #[inline]
    pub fn lend<R>(&mut self, run: impl FnOnce(&[u8]) -> R) -> R {
        if self.is_fitted() { self.lend_fitted(run) } else { run(self.unprocessed()) }
    }

    #[cold]
    fn lend_fitted<R>(&mut self, run: impl FnOnce(&[u8]) -> R) -> R {
        let buffer = Rc::new(mem::take(&mut self.buffer));
        let result = offering(&buffer, || run(&buffer[self.start..]));
        match Rc::try_unwrap(buffer) {
            Ok(buffer) => self.buffer = buffer,
            Err(kept) => self.fitting = Fitting::Kept(kept),
        }
        result
    }

    #[inline]
    pub fn filled(&mut self, count: usize) {
        self.end += count;
    }

    #[inline]
    pub fn consume(&mut self, count: usize, spare: &mut SpareBuffers) {
        self.start += count;
        if self.is_fitted() {
            self.leave_fitted(spare);
        } else if self.start == self.end {
            spare.put(mem::take(self).buffer);
        }
    }

    /// Once its request has run, what came after that goes back to a usual buffer.
    #[cold]
    fn leave_fitted(&mut self, spare: &mut SpareBuffers) {
        if self.start == 0 && matches!(self.fitting, Fitting::Filling) {
            return;
        }
        let Self { buffer, start, fitting, .. } = mem::take(self);
        let rest =
            if let Fitting::Kept(kept) = &fitting { &kept[start..] } else { &buffer[start..] };
        if !rest.is_empty() {
            (self.buffer, self.end) = (spare.take(), rest.len());
            self.buffer.resize(self.buffer.len().max(rest.len()), 0);
            self.buffer[..rest.len()].copy_from_slice(rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::SmallRng};

    use super::*;
    use crate::collections::long_bytes::LongBytes;
    use crate::resp::{Parsed, Parser, Reply, RequestLimits};

    const LIMITS: RequestLimits = RequestLimits { longest_argument: 1 << 30, authenticated: true };

    /// Reads as a connection does, and returns how much of `wire` it took.
    fn read(input: &mut Input, parser: &Parser, wire: &[u8], spare: &mut SpareBuffers) -> usize {
        if let Some(argument) = parser.awaited(input.unprocessed()) {
            input.fit(argument, spare);
        }
        let count = if let Some((buffer, most)) = input.fitted_room() {
            buffer.extend(wire.iter().take(most));
            most.min(wire.len())
        } else {
            std::io::Write::write(&mut input.room(spare), wire).unwrap()
        };
        input.filled(count);
        count
    }

    #[test]
    fn values_arrive_whole_however_they_are_cut_and_long_ones_are_kept() {
        let (mut random, mut spare) = (SmallRng::seed_from_u64(6), SpareBuffers::default());
        let (mut wire, mut sent, mut stored) = (Reply::default(), Vec::new(), Vec::new());
        for round in 0..150 {
            let len = random.random_range(0..[50, 60_000, 400_000][round % 3]);
            let mut value = vec![0u8; len];
            random.fill(&mut value[..]);
            let tail = vec![b't'; [0, 20, 3000, 70_000][random.random_range(0..4)]];
            wire.bulks(&[b"SET", &value[..], &tail]);
            sent.push(value);
        }
        let (mut input, mut parser, mut wire) =
            (Input::default(), Parser::default(), &wire.buffer[..]);
        while stored.len() < sent.len() {
            let most = random.random_range(0..[100, 40_000, 300_000][stored.len() % 7 % 3]);
            wire = &wire[read(&mut input, &parser, &wire[..most.min(wire.len())], &mut spare)..];
            let consumed = input.lend(|input| {
                let (mut consumed, mut words) = (0, Vec::new());
                while let Ok(Parsed::Array { len }) =
                    parser.parse(&input[consumed..], LIMITS, &mut words)
                {
                    stored.push(LongBytes::keeping(words[words.len() - 2]));
                    consumed += len;
                }
                consumed
            });
            input.consume(consumed, &mut spare);
        }
        assert!(stored.iter().map(|value| &**value).eq(&sent) && input.size() == 0);
        assert!(stored.iter().all(|value| value.capacity() <= value.len() + value.len() / 16));
        assert!(stored.iter().filter(|value| value.capacity() > value.len()).count() > 10);
    }

    #[test]
    fn a_length_that_is_only_announced_takes_no_memory() {
        let (mut input, mut parser, mut spare) = <(Input, Parser, SpareBuffers)>::default();
        read(&mut input, &parser, b"*1\r\n$1000000\r\nstart", &mut spare);
        assert_eq!(
            parser.parse(input.unprocessed(), LIMITS, &mut Vec::new()),
            Ok(Parsed::Incomplete)
        );
        read(&mut input, &parser, b"more", &mut spare);
        assert_eq!(input.size(), USUAL_SIZE);
    }
}
