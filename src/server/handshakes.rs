//! TLS connections that are not clients yet. They are bounded in number and in time, and share a
//! short slice of each turn, so that a flood of them cannot hold commands up.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use super::ready::Ready;
use crate::engine::Endpoints;
use crate::net::transport::Transport;

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// After this long, a handshake gives its place to a newcomer who has none.
const GRACE: Duration = Duration::from_secs(2);
const SLICE: Duration = Duration::from_micros(500);

pub type Newcomer = (Transport, Endpoints);

struct Handshake {
    newcomer: Newcomer,
    started: Instant,
    waker: Waker,
    is_queued: bool,
}

#[derive(Default)]
pub struct Handshakes {
    /// By number, and so oldest first.
    pending: BTreeMap<u64, Handshake>,
    last_number: u64,
    ready: Ready<u64>,
    /// Those that can take a step, in the order in which they will.
    queue: VecDeque<u64>,
}

impl Handshakes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn begin(&mut self, newcomer: Newcomer) {
        self.last_number += 1;
        let waker = self.ready.waker(self.last_number);
        waker.wake_by_ref();
        let handshake = Handshake { newcomer, started: Instant::now(), waker, is_queued: false };
        self.pending.insert(self.last_number, handshake);
    }

    /// Whether another can begin, if there may be `most` once `keep_within` has been called.
    pub fn has_room(&self, most: usize) -> bool {
        self.pending.len() < most || self.oldest_is_past(GRACE)
    }

    /// Drops the oldest while there are too many, and any that have taken too long.
    pub fn keep_within(&mut self, most: usize) {
        while self.pending.len() > most || self.oldest_is_past(TIME_LIMIT) {
            self.pending.pop_first();
            tracing::debug!("Dropped a connection whose TLS handshake had stalled");
        }
    }

    fn oldest_is_past(&self, age: Duration) -> bool {
        self.pending.values().next().is_some_and(|oldest| oldest.started.elapsed() > age)
    }

    /// Works for one slice, and passes on those that finish. With no `context`, all are tried.
    pub fn advance(&mut self, context: Option<&mut Context>, mut finish: impl FnMut(Newcomer)) {
        let mut woken = Vec::new();
        match &context {
            Some(context) => self.ready.take(&mut woken, context.waker()),
            None => woken.extend(self.pending.keys()),
        }
        for number in woken {
            if let Some(handshake) = self.pending.get_mut(&number)
                && !std::mem::replace(&mut handshake.is_queued, true)
            {
                self.queue.push_back(number);
            }
        }
        let started = Instant::now();
        while let Some(number) = self.queue.pop_front() {
            self.step(number).map(&mut finish);
            if started.elapsed() >= SLICE {
                return context.map_or((), |context| context.waker().wake_by_ref());
            }
        }
    }

    fn step(&mut self, number: u64) -> Option<Newcomer> {
        let Handshake { newcomer: (transport, endpoints), waker, is_queued, .. } =
            self.pending.get_mut(&number)?;
        *is_queued = false;
        match transport.shake_hands(waker) {
            Ok(false) => None,
            Ok(true) => self.pending.remove(&number).map(|handshake| handshake.newcomer),
            Err(error) => {
                tracing::debug!("The TLS handshake with {} failed: {error}", endpoints.peer);
                self.pending.remove(&number);
                None
            }
        }
    }
}
