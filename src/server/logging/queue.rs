//! The records on their way to the thread that writes them.
//!
//! Whoever logs waits for the line to be written, so that it is there before the reply to the
//! command that caused it, and survives a kill. All such waits share a small allowance. Once that
//! is spent, records queue up to a bound, and beyond it they are dropped and counted.

use std::mem;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::line::Record;

const MOST_QUEUED_BYTES: usize = 1 << 20;
const WAIT_ALLOWANCE: Duration = Duration::from_millis(100);
const ALLOWANCE_PERIOD: Duration = Duration::from_secs(10);
const LAST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    records: Vec<Record>,
    bytes: usize,
    dropped: usize,
    is_writing: bool,
    /// When the allowance was last renewed, and what is left of it.
    renewed_at: Option<Instant>,
    allowance: Duration,
}

impl Queue {
    pub fn push(&self, record: Record) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if state.bytes >= MOST_QUEUED_BYTES {
            state.dropped += 1;
            return;
        }
        state.bytes += record.size();
        state.records.push(record);
        self.changed.notify_all();
        if state.renewed_at.is_none_or(|then| now - then > ALLOWANCE_PERIOD) {
            (state.renewed_at, state.allowance) = (Some(now), WAIT_ALLOWANCE);
        }
        let allowance = state.allowance;
        if !allowance.is_zero() {
            self.wait_until_written(&mut state, allowance);
            state.allowance = state.allowance.saturating_sub(now.elapsed());
        }
    }

    pub fn flush(&self) {
        self.wait_until_written(&mut self.state.lock(), LAST_WAIT);
    }

    fn wait_until_written(&self, state: &mut MutexGuard<State>, longest: Duration) {
        let is_pending = |state: &mut State| state.is_writing || !state.records.is_empty();
        self.changed.wait_while_for(state, is_pending, longest);
    }

    /// Waits for records, and gives them to `write` with the count of those dropped after them.
    pub fn hand_over(&self, write: impl FnOnce(Vec<Record>, usize)) {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.records.is_empty());
        let (records, dropped) = (mem::take(&mut state.records), mem::take(&mut state.dropped));
        (state.bytes, state.is_writing) = (0, true);
        MutexGuard::unlocked(&mut state, || write(records, dropped));
        state.is_writing = false;
        self.changed.notify_all();
    }
}
