//! The memory that clients hold, and `maxmemory-clients`, which closes the largest of them.
//!
//! Under `auto`, clients may together hold half as much as is still free, and so a third of what the
//! data leaves: a buffer that grows is copied to one of twice its size. A client's figure is renewed
//! after each write to it, and whenever something is added that no write follows.

use super::{Client, ClientKey, Engine, Mode};
use crate::base::{memory, process};
use crate::config::Allowance;

/// What clients may hold however full memory is: this part of it, or this many bytes.
const ASSURED_PART: usize = 32;
const LEAST_ASSURED: usize = 8 << 20;
/// As in Redis, a smaller `maxmemory-clients` counts as this.
const SMALLEST_LIMIT: usize = 128 << 10;
/// With this much output unsent, a client's commands wait until it reads. Its input is still taken,
/// so one that writes a long pipeline before reading does not deadlock.
const MOST_UNSENT: usize = 64 << 20;
const MOST_UNSENT_WHEN_CROWDED: usize = 256 << 10;
const MOST_UNSENT_BEFORE_AUTH: usize = 16 << 10;

/// What the engine keeps for a client, beyond its buffers.
#[derive(Clone, Copy)]
pub(super) enum Holding {
    Subscriptions,
    Watches,
    Prefixes,
    /// A command that is blocked or paused.
    Command,
}

/// About what a name takes in the tables that lead from it to clients and back.
pub(super) fn cost_of_name(name: &[u8]) -> usize {
    name.len() + 384
}

pub(super) fn cost_of_words(words: &[&[u8]]) -> usize {
    words.iter().map(|word| word.len() + 32).sum()
}

#[derive(Default)]
pub(super) struct Account {
    holdings: [usize; 4],
    input_buffer: usize,
    /// Its parts of the budget's `total` and `leaving`.
    counted: usize,
    leaving: usize,
}

#[derive(Default)]
pub(super) struct Budget {
    /// The most that the process may use, as last read.
    process_limit: usize,
    /// What the clients that can be evicted hold.
    total: usize,
    /// What those who have been expelled still hold.
    leaving: usize,
    /// `maxmemory-clients` in bytes, or `None` for `auto`.
    limit: Option<usize>,
    /// Up to this total, nothing needs checking.
    threshold: usize,
    /// The longest reply that memory has room for.
    longest_reply: usize,
}

impl Budget {
    pub(super) fn assured(&self) -> usize {
        (self.process_limit / ASSURED_PART).max(LEAST_ASSURED)
    }

    pub(super) fn has_room_for(&self, bytes: usize) -> bool {
        bytes <= self.longest_reply
    }

    fn free(&self) -> usize {
        self.process_limit.saturating_add(self.leaving).saturating_sub(memory::used())
    }

    fn measure(&mut self) {
        self.longest_reply = (self.free() / 3).max(self.assured());
    }

    fn is_exceeded(&self) -> bool {
        self.total > self.threshold && (self.limit.is_some() || self.total > self.free() / 2)
    }

    pub(super) fn close(&mut self, account: &Account) {
        self.total -= account.counted;
        self.leaving -= account.leaving;
    }
}

impl Client {
    /// All that it holds. While its command runs, that leaves out its output.
    #[inline]
    pub fn memory(&self) -> usize {
        let (output, account) = (&self.reply.buffer, &self.account);
        size_of::<Self>()
            // The far end of a buffer that has just doubled is not in memory yet.
            + output.len().max(output.capacity() / 2)
            + self.reply.borrowed()
            + account.input_buffer
            + self.argument_bytes()
            + self.queued_bytes()
            + account.holdings.iter().sum::<usize>()
            + self.name.len()
            + self.library_name.len()
            + self.library_version.len()
    }

    /// What it will take to list the arguments of a request that is still arriving.
    #[inline]
    pub fn argument_bytes(&self) -> usize {
        self.parser.arguments_seen() * 2 * size_of::<&[u8]>()
    }

    pub fn input_buffer(&self) -> usize {
        self.account.input_buffer
    }

    pub(super) fn refund(&mut self, holding: Holding, bytes: usize) {
        self.account.holdings[holding as usize] -= bytes;
    }

    pub(super) fn refund_all(&mut self, holding: Holding) {
        self.account.holdings[holding as usize] = 0;
    }
}

impl Engine {
    /// Works out the limits anew, from the settings and from what the system allows now.
    pub(super) fn review_client_memory(&mut self) {
        let process_limit = self.memory_ceiling().or_else(process::system_memory);
        let budget = &mut self.client_budget;
        budget.process_limit = process_limit.unwrap_or(usize::MAX);
        let whole = Some(self.config.maxmemory).filter(|&bytes| bytes > 0);
        budget.limit = match self.config.maxmemory_clients {
            Allowance::Auto => None,
            Allowance::Bytes(0) | Allowance::Percent(0) => Some(usize::MAX),
            given => given
                .bytes_of(whole.unwrap_or(budget.process_limit))
                .map(|bytes| bytes.max(SMALLEST_LIMIT)),
        };
        budget.threshold = budget.limit.unwrap_or(budget.assured());
        budget.measure();
    }

    /// `script-memory-limit` in bytes.
    #[inline]
    pub fn script_memory_limit(&self) -> usize {
        let whole = self.client_budget.process_limit;
        let given = self.config.script_memory_limit.bytes_of(whole);
        given.unwrap_or((whole / 8).clamp(16 << 20, 1 << 30)).max(1 << 20)
    }

    /// The most output that a client may have while one of its commands is still writing.
    #[inline]
    pub(super) fn longest_reply(&self, client: &Client) -> usize {
        let budget = &self.client_budget;
        let shared = budget.limit.filter(|_| !client.mode.contains(Mode::NO_EVICT));
        // No limit is 0, which this turns into the largest number.
        let own = self.output_limit(client).hard.wrapping_sub(1);
        budget.longest_reply.min(own).min(shared.unwrap_or(usize::MAX))
    }

    /// Whether a client has so much to read that its commands must wait.
    #[inline]
    pub fn is_backed_up(&self, key: ClientKey) -> bool {
        let (unsent, budget) = (self.clients[key].unsent_len(), &self.client_budget);
        let is_crowded = || budget.limit.is_none() && budget.total > budget.threshold / 2;
        unsent >= MOST_UNSENT_BEFORE_AUTH
            && (unsent >= MOST_UNSENT
                || self.needs_password(key)
                || unsent >= MOST_UNSENT_WHEN_CROWDED && is_crowded())
    }

    /// Takes note of the size of a client's input buffer, and of all else that it holds now.
    #[inline]
    pub fn account_for(&mut self, key: ClientKey, input_buffer: usize) {
        self.clients[key].account.input_buffer = input_buffer;
        self.recount(key);
    }

    /// Adds to what the running client holds. False if it is being closed, and must get no more.
    pub(super) fn bill(&mut self, holding: Holding, bytes: usize) -> bool {
        self.client_mut().account.holdings[holding as usize] += bytes;
        self.recount(self.current);
        !self.client().mode.contains(Mode::KILLED)
    }

    #[inline]
    pub(super) fn recount(&mut self, key: ClientKey) {
        let (client, budget) = (&mut self.clients[key], &mut self.client_budget);
        let is_exempt = client.mode.intersects(Mode::NO_EVICT | Mode::KILLED);
        let counted = if is_exempt { 0 } else { client.memory() };
        budget.total = budget.total + counted - client.account.counted;
        client.account.counted = counted;
        if budget.total > budget.threshold {
            self.evict_clients();
        }
    }

    #[cold]
    fn evict_clients(&mut self) {
        while self.client_budget.is_exceeded() {
            let largest = self.clients.iter().max_by_key(|(_, client)| client.account.counted);
            let (key, _) = largest.expect("the total is held by clients");
            self.evict_client(key);
        }
        self.client_budget.measure();
    }

    pub(super) fn evict_client(&mut self, key: ClientKey) {
        self.stats.evicted_clients +=
            u64::from(self.expel(key, "it needs more memory than maxmemory-clients leaves it"));
    }

    /// Closes a client for being over a limit, and frees its output at once. False if it was being
    /// closed already.
    #[cold]
    pub(super) fn expel(&mut self, key: ClientKey, reason: &str) -> bool {
        let (client, budget) = (&mut self.clients[key], &mut self.client_budget);
        client.drop_output();
        budget.close(&client.account);
        (client.account.counted, client.account.leaving) = (0, client.memory());
        budget.leaving += client.account.leaving;
        let is_new = !client.mode.contains(Mode::KILLED);
        if is_new {
            tracing::warn!("Closing client {} at {}: {reason}", client.id, client.endpoints.peer);
            self.clients.kill(key);
        }
        is_new
    }
}
