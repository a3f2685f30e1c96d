//! One end of a replication link. It never waits, and makes no system call that is sure to fail.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use tokio::io::Interest;

use crate::net::transport::{Arrival, Transport};
use crate::resp::{Parsed, Parser, Reply, RequestLimits};

struct Bell {
    has_rung: AtomicBool,
    task: Waker,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.task.wake_by_ref();
    }
}

pub struct Wire {
    transport: Transport,
    bell: Arc<Bell>,
    pub may_read: bool,
    may_write: bool,
    /// Room, of which the first `filled` bytes have arrived.
    input: Vec<u8>,
    filled: usize,
    /// Short lines, which go before any other bytes.
    pub notices: Reply,
}

impl Wire {
    pub fn new(transport: Transport, input: Vec<u8>, task: &Waker) -> Self {
        let bell = Arc::new(Bell { has_rung: AtomicBool::new(false), task: task.clone() });
        let (filled, notices) = (input.len(), Reply::default());
        Self { transport, bell, may_read: true, may_write: true, input, filled, notices }
    }

    /// Takes in what tokio has said. With `distrusts`, the socket is tried in any case.
    pub fn look(&mut self, distrusts: bool) {
        if self.bell.has_rung.swap(false, Ordering::Acquire) || distrusts {
            (self.may_read, self.may_write) = (true, true);
        }
    }

    fn awaits(&self, interest: Interest) -> bool {
        self.transport.await_readiness(interest, &self.bell.clone().into())
    }

    /// Reads once, up to `most` bytes, and says how many came.
    pub fn receive(&mut self, most: usize) -> io::Result<usize> {
        if !self.may_read {
            return Ok(0);
        }
        if self.input.len() < self.filled + most {
            self.input.resize(self.filled + most, 0);
        }
        match self.transport.read(&mut self.input[self.filled..][..most])? {
            Arrival::End => Err(io::Error::other("the connection was closed")),
            Arrival::Bytes { count, is_drained } => {
                self.filled += count;
                self.may_read = !(is_drained && self.awaits(Interest::READABLE));
                Ok(count)
            }
        }
    }

    pub fn input(&self) -> &[u8] {
        &self.input[..self.filled]
    }

    pub fn consume(&mut self, count: usize) {
        const MOST_KEPT: usize = 1 << 20;
        if count > 0 {
            self.input.copy_within(count..self.filled, 0);
            self.filled -= count;
            self.input.truncate(self.filled + MOST_KEPT);
            self.input.shrink_to(2 * self.input.len());
        }
    }

    /// Sends the notices, and says whether they have all left.
    pub fn flush(&mut self) -> io::Result<bool> {
        while self.may_write && (!self.notices.buffer.is_empty() || self.transport.has_backlog()) {
            let mut notices = std::mem::take(&mut self.notices.buffer);
            notices.drain(..self.write(&notices)?);
            self.notices.buffer = notices;
        }
        Ok(self.may_write)
    }

    /// Sends the notices, and then as much of `bytes` as fits.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.flush()? && !bytes.is_empty() { self.write(bytes) } else { Ok(0) }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.transport.write(bytes).or_else(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::Interrupted => {
                self.may_write = false;
                // If it will not ring, the socket is ready or closed, which a write finds out.
                if !self.awaits(Interest::WRITABLE) || error.kind() == ErrorKind::Interrupted {
                    self.bell.wake_by_ref();
                }
                Ok(0)
            }
            _ => Err(error),
        })
    }
}

/// Appends the words of the command that `input` starts with, and gives its length if it is whole.
/// An empty line is a sign of life, and has no words.
#[inline]
pub fn parse<'a>(
    parser: &mut Parser,
    input: &'a [u8],
    words: &mut Vec<&'a [u8]>,
) -> Result<Option<usize>, String> {
    const LIMITS: RequestLimits =
        RequestLimits { longest_argument: u32::MAX as usize, authenticated: true };
    match parser.parse(input, LIMITS, words) {
        Ok(Parsed::Array { len }) => Ok(Some(len)),
        Ok(Parsed::Inline { len, words }) if words.is_empty() => Ok(Some(len)),
        Ok(Parsed::Inline { .. }) => Err("it sent a line that is not a command".into()),
        Ok(Parsed::Incomplete) => Ok(None),
        Err(error) => Err(format!("it sent no command: {}", error.text().escape_ascii())),
    }
}

pub fn is(word: &[u8], name: &str) -> bool {
    word.eq_ignore_ascii_case(name.as_bytes())
}
