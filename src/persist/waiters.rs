//! The clients that wait in WAITAOF for their writes to be on the disk.

use std::collections::VecDeque;

use crate::engine::{ClientKey, Engine};
use crate::resp::Error;

pub const NO_LOG: &str = "WAITAOF cannot be used when numlocal is set but appendonly is disabled.";

pub struct Waiter {
    pub client: ClientKey,
    pub ticket: u64,
    pub offset: u64,
    pub wants_local: bool,
}

impl Waiter {
    fn is_waiting(&self, engine: &Engine) -> bool {
        engine.wait_ticket(self.client) == Some(self.ticket)
    }
}

/// In order of offset.
#[derive(Default)]
pub struct Waiters(VecDeque<Waiter>);

impl Waiters {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, waiter: Waiter) {
        self.0.push_back(waiter);
    }

    #[inline]
    pub fn release(&mut self, engine: &mut Engine, synced: u64) {
        while let Some(waiter) = self.0.pop_front_if(|waiter| waiter.offset <= synced) {
            if waiter.is_waiting(engine) {
                engine.update_tally(waiter.client, |tally| tally.is_synced = Some(true));
            }
        }
    }

    pub fn refuse_all(&mut self, engine: &mut Engine) {
        for waiter in self.0.drain(..) {
            if waiter.wants_local && waiter.is_waiting(engine) {
                engine.unblock(waiter.client, Some(Error::new(NO_LOG)));
            }
        }
    }

    pub fn forget_ended(&mut self, engine: &Engine) {
        self.0.retain(|waiter| waiter.is_waiting(engine));
    }
}
