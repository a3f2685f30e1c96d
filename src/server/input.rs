//! A connection's input buffer. An idle connection has none: it borrows one to read.

const USUAL_SIZE: usize = 32 << 10;
/// The most that one read takes, so that a huge request does not hold others up.
const LARGEST_READ: usize = 1 << 20;
const MOST_SPARE: usize = 64;

#[derive(Default)]
pub struct SpareBuffers(Vec<Vec<u8>>);

impl SpareBuffers {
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
}

impl Input {
    #[inline]
    pub fn unprocessed(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.buffer.len()
    }

    /// Room to read into. It grows with what has arrived, never with what was announced.
    #[inline]
    pub fn room(&mut self, spare: &mut SpareBuffers) -> &mut [u8] {
        if self.buffer.is_empty() {
            self.buffer = spare.0.pop().unwrap_or_else(|| vec![0; USUAL_SIZE]);
        }
        if self.start >= self.end - self.start && self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.buffer.len() - self.end < USUAL_SIZE / 4 {
            self.buffer.resize(self.end + (3 * self.end).min(LARGEST_READ), 0);
        }
        let end = self.buffer.len().min(self.end + LARGEST_READ);
        &mut self.buffer[self.end..end]
    }

    #[inline]
    pub fn filled(&mut self, count: usize) {
        self.end += count;
    }

    #[inline]
    pub fn consume(&mut self, count: usize, spare: &mut SpareBuffers) {
        self.start += count;
        if self.start == self.end {
            let buffer = std::mem::take(self).buffer;
            if (1..=2 * LARGEST_READ).contains(&buffer.capacity()) && spare.0.len() < MOST_SPARE {
                spare.0.push(buffer);
            }
        }
    }
}
