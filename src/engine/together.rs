//! Runs the requests of many clients that an I/O thread has parsed. Their keys are prefetched
//! together, so even clients without a pipeline share their waits for memory.

use std::mem;
use std::ops::Range;

use super::batch::{Batch, TURN_BYTES};
use super::{ClientKey, Engine, Flags, Mode};
use crate::resp::Outlines;

/// Requests of one client, which has logged in and has no earlier input waiting.
pub struct Share {
    pub client: ClientKey,
    pub requests: Range<usize>,
    /// The bytes of those that have run. The rest must go through [`Engine::run`].
    pub consumed: usize,
}

/// The part of a share that is in the batch.
struct Run {
    share: usize,
    /// The share's bytes before it.
    start: usize,
    requests: Range<usize>,
}

/// False for a command that may serve other clients while it runs, as a long script does. Their
/// newer input would overtake what waits here.
fn keeps_to_itself(flags: Flags) -> bool {
    flags.intersects(Flags::WRITE | Flags::READONLY | Flags::FAST)
        && !flags.intersects(Flags::SKIP_MONITOR)
}

impl Engine {
    /// Closes a client that waits and has hung up. Its connection would, but only in its turn, and a
    /// push that ran together before that would give it an element which nobody receives.
    pub fn abandon_wait(&mut self, key: ClientKey) {
        if self.clients[key].parked.is_some() {
            self.unpark(key);
            self.clients[key].mode |= Mode::CLOSING;
        }
    }

    pub fn run_together(&mut self, bytes: &[u8], outlines: &Outlines, shares: &mut [Share]) {
        let (mut batch, mut runs) = (mem::take(&mut self.scratch.0).recycled(), Vec::<Run>::new());
        for share in 0..shares.len() {
            let mut start = 0;
            for number in shares[share].requests.clone() {
                let (index, first_word) = (batch.len(), batch.words.len());
                let len = outlines.read(number, bytes, &mut batch.words);
                let command = self.table.resolve(&batch.words[first_word..]);
                if !command.is_some_and(|id| keeps_to_itself(self.table[id].flags)) {
                    batch.words.truncate(first_word);
                    break;
                }
                batch.push(command, first_word, len);
                match runs.last_mut().filter(|run| run.share == share) {
                    Some(run) => run.requests.end += 1,
                    None => runs.push(Run { share, start, requests: index..index + 1 }),
                }
                start += len;
                if batch.is_full() {
                    self.run_shares(&mut batch, &mut runs, shares);
                }
            }
        }
        self.run_shares(&mut batch, &mut runs, shares);
        self.scratch.0 = batch.recycled();
    }

    fn run_shares(&mut self, batch: &mut Batch, runs: &mut Vec<Run>, shares: &mut [Share]) {
        let Some(first) = runs.first() else { return };
        // For a client in another database, these are only hints gone to waste.
        let database = self.clients[shares[first.share].client].database;
        self.prefetch(database, batch, |_| ());
        self.watch_memory(batch.wire_len());
        self.read_clock();
        for Run { share, start, requests } in runs.drain(..) {
            let Share { client: key, consumed, .. } = &mut shares[share];
            let client = &self.clients[*key];
            if *consumed == start
                && !client.mode.intersects(Mode::STOPPED)
                && client.unsent_len() < TURN_BYTES
                && !self.is_shutting_down
            {
                let len = self.as_client(*key, |engine| engine.run_requests(batch, requests));
                *consumed += len;
                self.received(*key, len);
                let client = &mut self.clients[*key];
                (client.unprocessed, client.last_active) = (0, self.db.now());
            }
        }
        batch.clear();
    }
}
