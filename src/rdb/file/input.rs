//! A window that moves over a file, and keeps the checksum of what has passed.

use std::io::{ErrorKind, Read};

use crc_fast::{CrcAlgorithm::Crc64Redis, Digest};

use super::Cause;
use crate::rdb::{self, Error, Reader};

const WINDOW: usize = 128 << 10;

pub struct Input<R> {
    source: R,
    window: Box<[u8]>,
    /// What has been read into the window and not yet taken.
    at: usize,
    end: usize,
    /// The offset of the window's start.
    passed: u64,
    /// Covers all that is before the window.
    digest: Digest,
}

impl<R: Read> Input<R> {
    /// The most that can be asked for at once.
    pub(super) const MOST: usize = WINDOW / 4;

    pub fn new(source: R) -> Self {
        let (window, digest) = (vec![0; WINDOW].into(), Digest::new(Crc64Redis));
        Self { source, window, at: 0, end: 0, passed: 0, digest }
    }

    /// How many bytes have been taken.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.passed + self.at as u64
    }

    pub(super) fn checksum(&self) -> u64 {
        let mut digest = self.digest;
        digest.update(&self.window[..self.at]);
        digest.finalize()
    }

    /// What comes next: at least `least` bytes, unless the file ends first.
    #[inline]
    pub fn peek(&mut self, least: usize) -> Result<&[u8], Cause> {
        if self.end - self.at < least {
            self.refill(least)?;
        }
        Ok(&self.window[self.at..self.end])
    }

    #[inline(never)]
    fn refill(&mut self, least: usize) -> Result<(), Cause> {
        self.digest.update(&self.window[..self.at]);
        self.window.copy_within(self.at..self.end, 0);
        (self.passed, self.end, self.at) = (self.offset(), self.end - self.at, 0);
        while self.end < least {
            match self.source.read(&mut self.window[self.end..]) {
                Ok(0) => break,
                Ok(count) => self.end += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Cause::Unreadable(error)),
            }
        }
        Ok(())
    }

    /// Takes what `read` reads, and returns that with its bytes.
    #[inline(always)]
    pub(super) fn parse<T>(
        &mut self,
        read: impl Fn(&mut Reader) -> rdb::Result<T>,
    ) -> Result<(T, &[u8]), Cause> {
        loop {
            let (start, had) = (self.at, self.end - self.at);
            let mut reader = Reader::new(&self.window[start..self.end]);
            match read(&mut reader) {
                Ok(value) => {
                    self.at = self.end - reader.rest().len();
                    return Ok((value, &self.window[start..self.at]));
                }
                Err(Error::Truncated) if self.peek(had + 1)?.len() > had => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Result<&[u8], Cause> {
        self.parse(|input| input.take(len).map(drop)).map(|((), bytes)| bytes)
    }

    /// What has not been taken.
    pub fn into_rest(self) -> impl Read {
        std::io::Cursor::new(self.window[self.at..self.end].to_vec()).chain(self.source)
    }
}
