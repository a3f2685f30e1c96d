//! Runs a client's input a batch at a time: parse ahead, prefetch every key, then call in order.

use std::mem;
use std::ops::Range;

use super::{ClientKey, CommandId, Engine, Flags, Mode};
use crate::keyspace::Key;
use crate::resp::{Mark, Parsed, RequestLimits, Result};

const BATCH_REQUESTS: usize = 64;
/// More keys than this would push one another out of the cache.
const BATCH_WORDS: usize = 512;
/// Input and output after which other clients get their turn.
pub(super) const TURN_BYTES: usize = 128 << 10;

pub struct Progress {
    /// Bytes of the input that are done with.
    pub consumed: usize,
    /// Whether it stopped only to let others have a turn.
    pub has_more: bool,
}

struct Request {
    command: Option<CommandId>,
    words: Range<usize>,
    /// Its first key, if it has any, is here among the batch's keys.
    first_key: usize,
    /// Its bytes on the wire.
    len: usize,
}

#[derive(Default)]
pub(super) struct Batch<'a> {
    requests: Vec<Request>,
    pub words: Vec<&'a [u8]>,
    keys: Vec<Key<'a>>,
    /// Members that will be looked up, each after the index of its key.
    members: Vec<(usize, &'a [u8])>,
}

/// An empty batch, kept for its allocations.
#[derive(Default)]
pub(super) struct Scratch(pub Batch<'static>);

impl Batch<'_> {
    #[inline]
    pub fn len(&self) -> usize {
        self.requests.len()
    }

    pub fn wire_len(&self) -> usize {
        self.requests.iter().map(|request| request.len).sum()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.requests.len() >= BATCH_REQUESTS || self.words.len() >= BATCH_WORDS
    }

    /// Adds the request that has the words from `first_word` on.
    #[inline(always)]
    pub fn push(&mut self, command: Option<CommandId>, first_word: usize, len: usize) {
        let words = first_word..self.words.len();
        self.requests.push(Request { command, words, first_key: 0, len });
    }

    #[inline]
    pub fn clear(&mut self) {
        self.requests.clear();
        self.words.clear();
        self.keys.clear();
        self.members.clear();
    }

    /// Empties it for another input. Collecting an emptied vector reuses its allocation.
    #[inline]
    pub fn recycled<'b>(mut self) -> Batch<'b> {
        self.clear();
        self.words.shrink_to(4096);
        Batch {
            requests: self.requests,
            words: self.words.into_iter().map(|_| unreachable!()).collect(),
            keys: self.keys.into_iter().map(|_| unreachable!()).collect(),
            members: self.members.into_iter().map(|_| unreachable!()).collect(),
        }
    }
}

impl Engine {
    /// Runs the whole requests at the start of `input`, until the client blocks, closes or has had
    /// its turn. The next input must start where this one was consumed to.
    ///
    /// `meanwhile` is called twice for each batch, while its buckets and then its entries are on
    /// their way from memory. Work done for other clients there hides the wait.
    pub fn run(
        &mut self,
        key: ClientKey,
        input: &[u8],
        mut meanwhile: impl FnMut(&mut Self),
    ) -> Progress {
        let mut batch = mem::take(&mut self.scratch.0).recycled();
        let (mut consumed, mut has_more) = (0, false);
        let unsent = self.clients[key].unsent_len();
        while consumed < input.len()
            && !self.clients[key].mode.intersects(Mode::STOPPED)
            && !self.is_shutting_down
        {
            let client = &mut self.clients[key];
            if consumed + client.unsent_len() >= unsent + TURN_BYTES {
                has_more = true;
                break;
            }
            client.unprocessed = input.len() - consumed;
            let database = client.database;
            let unusual = self.parse_batch(key, &input[consumed..], &mut batch);
            self.prefetch(database, &mut batch, &mut meanwhile);
            self.watch_memory(input.len() - consumed);
            self.read_clock();
            match self.as_client(key, |engine| match unusual {
                None => engine.run_requests(&batch, 0..batch.len()),
                Some(unusual) => engine.run_unusual(unusual),
            }) {
                0 => break,
                len => consumed += len,
            }
        }
        self.scratch.0 = batch.recycled();
        let client = &mut self.clients[key];
        client.unprocessed = input.len() - consumed;
        client.last_active = self.db.now();
        Progress { consumed, has_more }
    }

    /// Fills the batch, or else returns what stands in place of a first whole array.
    #[inline(never)]
    fn parse_batch<'a>(
        &mut self,
        key: ClientKey,
        input: &'a [u8],
        batch: &mut Batch<'a>,
    ) -> Option<Result<Parsed>> {
        batch.clear();
        let limits = RequestLimits {
            longest_argument: self.config.longest_string(),
            authenticated: !self.needs_password(key) || self.clients[key].mode.contains(Mode::PEER),
        };
        let mut parser = mem::take(&mut self.clients[key].parser);
        let mut rest = input;
        while !rest.is_empty() && !batch.is_full() {
            let first_word = batch.words.len();
            match parser.parse(rest, limits, &mut batch.words) {
                Ok(Parsed::Array { len }) => {
                    let request = &mut batch.words[first_word..];
                    let command =
                        self.table.resolve(request).or_else(|| self.table.resolve_renamed(request));
                    batch.push(command, first_word, len);
                    rest = &rest[len..];
                }
                // Earlier commands may change what is allowed, so only the first is judged.
                _ if !batch.requests.is_empty() => break,
                unusual => {
                    self.clients[key].parser = parser;
                    return Some(unusual);
                }
            }
        }
        None
    }

    #[inline(always)]
    pub(super) fn prefetch(
        &mut self,
        database: usize,
        batch: &mut Batch,
        mut meanwhile: impl FnMut(&mut Self),
    ) {
        self.hash_keys(batch);
        self.db.databases()[database].prefetch_buckets(&batch.keys);
        meanwhile(self);
        self.db.databases()[database].prefetch_entries(&mut batch.keys);
        meanwhile(self);
        self.prefetch_members(database, batch);
    }

    #[inline(never)]
    fn hash_keys(&self, batch: &mut Batch) {
        for request in &mut batch.requests {
            request.first_key = batch.keys.len();
            let Some(row) = request.command.map(|id| &self.table[id]) else { continue };
            let words = &batch.words[request.words.clone()];
            row.hash_keys(words, &mut batch.keys);
            if row.flags.contains(Flags::BY_MEMBER) && batch.keys.len() > request.first_key {
                batch.members.push((request.first_key, words[words.len() - 1]));
            }
        }
    }

    /// Overlaps the cache misses of requests in a row that go into the same big collection.
    #[inline]
    fn prefetch_members(&self, database: usize, batch: &Batch) {
        let runs = batch.members.chunk_by(|a, b| batch.keys[a.0].bytes == batch.keys[b.0].bytes);
        for run in runs.filter(|run| run.len() > 1) {
            let mut names = run.iter().map(|&(_, name)| name);
            self.db.databases()[database].prefetch_members(batch.keys[run[0].0], &mut names);
        }
    }

    #[inline(never)]
    pub(super) fn run_requests(&mut self, batch: &Batch, requests: Range<usize>) -> usize {
        let (mut consumed, start) = (0, self.reply.mark());
        let is_sampled = self.start_sample(&batch.keys);
        for request in &batch.requests[requests] {
            consumed += request.len;
            let words = &batch.words[request.words.clone()];
            let reply_start = self.reply.mark();
            self.dispatch(request.command, words, batch.keys.get(request.first_key), request.len);
            if !self.end_request(reply_start)
                || self.reply.since(start).len() >= TURN_BYTES
                || self.reply.is_cut
            {
                break;
            }
        }
        self.end_sample(is_sampled);
        self.finish_timing();
        consumed
    }

    /// Whether the client's next request may start.
    #[inline(always)]
    fn end_request(&mut self, reply_start: Mark) -> bool {
        let mode = self.client().mode;
        if mode.is_empty() {
            return true;
        }
        if mode.intersects(Mode::QUIET) && !mode.contains(Mode::BLOCKED) {
            self.drop_unwanted_reply(reply_start);
        }
        if mode.contains(Mode::ASKING) {
            self.end_asking();
        }
        if mode.contains(Mode::PUSHED) {
            self.take_in_pushes();
        }
        !mode.intersects(Mode::STOPPED)
    }

    #[cold]
    fn run_unusual(&mut self, parsed: Result<Parsed>) -> usize {
        match parsed {
            Ok(Parsed::Inline { len, words }) => {
                let mut words: Vec<&[u8]> = words.iter().map(Vec::as_slice).collect();
                let id =
                    self.table.resolve(&words).or_else(|| self.table.resolve_renamed(&mut words));
                self.run_alone(id, &words, len);
                return len;
            }
            Ok(_) => {}
            Err(error) => {
                self.reply_error(&error);
                self.client_mut().mode |= Mode::CLOSING;
            }
        }
        0
    }

    /// Runs a request that is not part of a batch.
    pub(super) fn run_alone(&mut self, command: Option<CommandId>, words: &[&[u8]], len: usize) {
        let reply_start = self.reply.mark();
        let is_sampled = self.start_sample(&[]);
        self.dispatch(command, words, None, len);
        self.end_sample(is_sampled);
        self.end_request(reply_start);
        self.finish_timing();
    }
}
