//! The engine's end of a load: it takes what the reading thread sends, and gives the caller its turns.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::scan::Batch;
use super::{Cause, LoadError, Meanwhile};
use crate::engine::Engine;
use crate::rdb::file::Block;

const TURN: Duration = Duration::from_millis(1);
/// The clock is read after about this many bytes.
const BYTES_BETWEEN_LOOKS: usize = 8 << 10;

pub enum Message {
    Keys(Block),
    Commands(Batch),
    End { len: u64, is_torn: bool },
    Failed(LoadError),
}

pub struct Feed<'a> {
    pub engine: &'a mut Engine,
    /// How far into the input the work has come.
    pub offset: u64,
    size: u64,
    receiver: Receiver<Message>,
    meanwhile: Meanwhile<'a>,
    last_turn: Instant,
    unclocked_bytes: usize,
}

impl<'a> Feed<'a> {
    pub fn new(
        engine: &'a mut Engine,
        receiver: Receiver<Message>,
        size: u64,
        meanwhile: Meanwhile<'a>,
    ) -> Self {
        let last_turn = Instant::now();
        Self { engine, offset: 0, size, receiver, meanwhile, last_turn, unclocked_bytes: 0 }
    }

    pub fn bytes_left(&self) -> u64 {
        self.size.saturating_sub(self.offset)
    }

    pub fn next(&mut self) -> Result<Message, LoadError> {
        loop {
            self.worked(BYTES_BETWEEN_LOOKS)?;
            match self.receiver.recv_timeout(TURN) {
                Ok(message) => return Ok(message),
                Err(RecvTimeoutError::Timeout) => {}
                // The thread has panicked, which its scope will pass on.
                Err(RecvTimeoutError::Disconnected) => return Err(self.stopped()),
            }
        }
    }

    /// Counts work by its bytes, and lets the caller in if it is time.
    #[inline]
    pub fn worked(&mut self, bytes: usize) -> Result<(), LoadError> {
        self.unclocked_bytes += bytes;
        if self.unclocked_bytes < BYTES_BETWEEN_LOOKS { Ok(()) } else { self.take_turn() }
    }

    #[inline(never)]
    fn take_turn(&mut self) -> Result<(), LoadError> {
        self.unclocked_bytes = 0;
        if self.last_turn.elapsed() >= TURN {
            if (self.meanwhile)(self.engine, self.offset).is_break() {
                return Err(self.stopped());
            }
            self.last_turn = Instant::now();
        }
        Ok(())
    }

    fn stopped(&self) -> LoadError {
        LoadError::at(self.offset, Cause::Stopped)
    }
}
