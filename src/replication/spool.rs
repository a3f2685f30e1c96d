//! A snapshot on its way from the thread that encodes it to the replicas that share it.
//!
//! While they keep up, it passes through a small window of memory. If one does not, the rest goes
//! to a file without a name, so that a slow replica holds up neither writers nor the next snapshot.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::engine::Backlog;

const WINDOW: u64 = 2 << 20;
const FILE_PIECE: u64 = 128 << 10;
/// The encoder waits for replicas that take at least 50 MB a second, and never longer than this.
const PATIENCE_NANOS_PER_BYTE: u64 = 20;
const MOST_PATIENCE: Duration = Duration::from_millis(100);

struct State {
    head: Backlog,
    /// What follows the head.
    tail: Option<Arc<File>>,
    len: u64,
    /// Set once nothing more will be written.
    outcome: Option<Result<(), String>>,
}

pub struct Spool {
    state: Mutex<State>,
    has_room: Condvar,
}

impl Spool {
    /// Its length, once it is whole.
    pub fn whole_len(&self) -> io::Result<Option<u64>> {
        let state = self.state.lock();
        let outcome = state.outcome.clone().transpose().map_err(io::Error::other)?;
        Ok(outcome.map(|()| state.len))
    }

    /// Gives `take` some of the bytes from `offset` on: none, if there are no more yet.
    pub fn read<T>(&self, offset: u64, take: impl FnOnce(&[u8]) -> io::Result<T>) -> io::Result<T> {
        let state = self.state.lock();
        let Some(file) = state.tail.clone().filter(|_| offset >= state.head.end()) else {
            return take(state.head.piece_at(offset));
        };
        let (mut piece, place) =
            (vec![0; (state.len - offset).min(FILE_PIECE) as usize], offset - state.head.end());
        drop(state);
        file.read_exact_at(&mut piece, place)?;
        take(&piece)
    }

    /// No replica needs what lies before `offset`.
    pub fn release(&self, offset: u64) {
        self.state.lock().head.forget_before(offset);
        self.has_room.notify_one();
    }
}

/// The writing end. Dropped before it is finished, it fails the spool.
pub struct Filler {
    spool: Arc<Spool>,
    waker: Waker,
    folder: PathBuf,
    patience: Duration,
    /// How much may be kept in memory after all, if there can be no file.
    most_in_memory: u64,
}

impl Filler {
    /// `waker` is woken whenever there is more to read.
    pub fn new(waker: Waker, folder: PathBuf, most_in_memory: u64) -> (Self, Arc<Spool>) {
        let state = State { head: Backlog::starting_at(0), tail: None, len: 0, outcome: None };
        let spool = Arc::new(Spool { state: Mutex::new(state), has_room: Condvar::new() });
        let patience = MOST_PATIENCE;
        (Self { spool: spool.clone(), waker, folder, patience, most_in_memory }, spool)
    }

    /// Sends all that follows to a file.
    pub fn spill(&self) -> io::Result<()> {
        let file = tempfile::tempfile_in(&self.folder).map_err(|error| {
            io::Error::other(format!("cannot make a file in {}: {error}", self.folder.display()))
        })?;
        self.spool.state.lock().tail = Some(Arc::new(file));
        Ok(())
    }

    pub fn finish(self) {
        self.spool.state.lock().outcome = Some(Ok(()));
    }

    /// Waits for room as long as patience lasts, and gives the bytes in memory if there is none.
    fn await_room(&mut self, len: usize) -> Option<u64> {
        let earned = Duration::from_nanos(len as u64 * PATIENCE_NANOS_PER_BYTE);
        let deadline = Instant::now() + (self.patience + earned).min(MOST_PATIENCE);
        let held = |state: &State| state.head.end() - state.head.start();
        let is_full = |state: &mut State| state.tail.is_none() && held(state) >= WINDOW;
        let mut state = self.spool.state.lock();
        self.spool.has_room.wait_while_until(&mut state, is_full, deadline);
        self.patience = deadline.saturating_duration_since(Instant::now());
        is_full(&mut state).then(|| held(&state))
    }

    fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        if Arc::strong_count(&self.spool) == 1 {
            return Err(io::Error::other("no replica is left"));
        }
        if let Some(held) = self.await_room(bytes.len()) {
            self.spill()
                .or_else(|error| if held < self.most_in_memory { Ok(()) } else { Err(error) })?;
        }
        let tail = self.spool.state.lock().tail.clone();
        tail.as_deref().map(|mut file| file.write_all(bytes)).transpose()?;
        let mut state = self.spool.state.lock();
        if tail.is_none() {
            state.head.append(bytes);
        }
        state.len += bytes.len() as u64;
        Ok(())
    }
}

impl Write for Filler {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(error) = self.add(bytes) {
            self.spool.state.lock().outcome = Some(Err(format!("its snapshot failed: {error}")));
            return Err(error);
        }
        self.waker.wake_by_ref();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Filler {
    fn drop(&mut self) {
        self.spool.state.lock().outcome.get_or_insert(Err("its snapshot was given up".into()));
        self.waker.wake_by_ref();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_no_one_reads_goes_to_a_file_and_comes_back_in_order() {
        let folder = tempfile::tempdir().unwrap();
        let (mut filler, spool) = Filler::new(Waker::noop().clone(), folder.path().into(), 0);
        let sent = Vec::from_iter((0..2 * WINDOW).map(|index| (index % 251) as u8));
        sent.chunks(100_000).for_each(|chunk| filler.write_all(chunk).unwrap());
        assert_eq!(spool.whole_len().unwrap(), None);
        filler.finish();
        assert!(spool.state.lock().head.end() < WINDOW + 100_000);
        let mut read = Vec::new();
        while Some(read.len() as u64) != spool.whole_len().unwrap() {
            spool.read(read.len() as u64, |piece| read.write_all(piece)).unwrap();
            spool.release(read.len() as u64);
        }
        assert!(read == sent);
    }
}
