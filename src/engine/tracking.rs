//! Client-side caching: telling clients when keys that they may have cached have changed.
//!
//! Either the keys that a client has read are remembered until they change, or it is told of every
//! key under its prefixes. As in Redis, a key is known by its name, whatever its database.

use std::collections::BTreeMap;
use std::mem;

use ahash::{HashMap, RandomState};
use indexmap::IndexMap;
use rand::RngExt;

use super::client_memory::{Holding, cost_of_name};
use super::registry::Name;
use super::{Categories, ClientKey, CommandId, Engine, Flags, Mode, Registry};
use crate::keyspace::Event;
use crate::resp::Reply;

/// How far one step shrinks a table that is over its limit, beyond the keys that it added.
const EVICTION_STEP: usize = 100;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct TrackingOptions: u8 {
        const BCAST = 1;
        const OPTIN = 1 << 1;
        const OPTOUT = 1 << 2;
        const NOLOOP = 1 << 3;
        /// CLIENT CACHING has turned OPTIN or OPTOUT round for the next command.
        const CACHING = 1 << 4;
        const BROKEN_REDIRECT = 1 << 5;
    }
}

#[derive(Clone, Copy)]
pub struct Tracker {
    pub client: ClientKey,
    pub options: TrackingOptions,
    /// Who is told in its place. The id shows whether the key is still that client's.
    pub redirect: Option<(ClientKey, u64)>,
}

impl Tracker {
    /// CLIENT CACHING covers one command, or a whole transaction.
    fn end_caching(&mut self, mode: Mode) {
        if !mode.intersects(Mode::MULTI | Mode::BLOCKED) {
            self.options -= TrackingOptions::CACHING;
        }
    }
}

#[derive(Default)]
pub struct Tracking {
    /// By client id, so that what a departed client has read can be left to lapse.
    trackers: HashMap<u64, Tracker>,
    /// The ids, in order, of those who have read each key.
    readers: IndexMap<Box<[u8]>, Vec<u64>, RandomState>,
    reader_count: usize,
    key_bytes: usize,
    keys_added: usize,
    prefixes: Registry,
    /// The keys changed under each prefix in this step, each with the client that alone changed it.
    broadcasts: BTreeMap<Name, BTreeMap<Box<[u8]>, ClientKey>>,
    is_all_stale: bool,
}

impl Tracking {
    pub fn tracker(&self, id: u64) -> Option<&Tracker> {
        self.trackers.get(&id)
    }

    pub fn prefixes(&self) -> &Registry {
        &self.prefixes
    }

    #[inline]
    pub fn clients(&self) -> usize {
        self.trackers.len()
    }

    /// How many keys are remembered, and how many pairs of key and reader.
    pub fn table_size(&self) -> (usize, usize) {
        (self.readers.len(), self.reader_count)
    }

    pub(super) fn database_changed(&mut self) {
        self.is_all_stale = !self.trackers.is_empty();
    }

    fn forget_readers(&mut self) {
        (self.readers, self.reader_count, self.key_bytes) = Default::default();
    }

    /// About the bytes that the table of readers takes.
    fn footprint(&self) -> usize {
        self.key_bytes + self.readers.len() * 96 + self.reader_count * size_of::<u64>()
    }
}

impl Engine {
    /// Turns tracking on, or replaces its options. Prefixes are added to those it has.
    pub fn track(&mut self, tracker: Tracker, prefixes: &[&[u8]]) {
        let client = &mut self.clients[tracker.client];
        client.mode |= Mode::TRACKING;
        self.tracking.trackers.insert(client.id, tracker);
        for prefix in prefixes {
            if self.tracking.prefixes.add(tracker.client, prefix)
                && !self.bill(Holding::Prefixes, cost_of_name(prefix))
            {
                break;
            }
        }
        self.update_observers();
    }

    pub fn stop_tracking(&mut self, key: ClientKey) {
        let client = &mut self.clients[key];
        client.mode -= Mode::TRACKING;
        client.refund_all(Holding::Prefixes);
        self.tracking.trackers.remove(&client.id);
        self.tracking.prefixes.remove_client(key);
        if self.tracking.trackers.is_empty() {
            self.tracking.forget_readers();
        }
        self.update_observers();
    }

    /// Remembers the keys of a command that the running client has just run, if it only read them.
    pub(super) fn remember_reads(&mut self, id: CommandId, words: &[&[u8]]) {
        let (row, client) = (&self.table[id], &self.clients[self.current]);
        let Some(tracker) = self.tracking.trackers.get_mut(&client.id) else { return };
        let options = tracker.options;
        if self.nesting == 0 && !row.command.name.starts_with("client|") {
            tracker.end_caching(client.mode);
        }
        let is_cached = !options.contains(TrackingOptions::BCAST)
            && options.contains(TrackingOptions::OPTIN)
                == options.contains(TrackingOptions::CACHING);
        // What counts for a script is the commands that it calls.
        let reads =
            row.flags.contains(Flags::READONLY) && !row.categories.contains(Categories::SCRIPTING);
        if !(is_cached && reads) {
            return;
        }
        let tracking = &mut self.tracking;
        for key in row.keys(words) {
            let index = tracking.readers.get_index_of(key).unwrap_or_else(|| {
                tracking.keys_added += 1;
                tracking.key_bytes += key.len();
                tracking.readers.insert_full(key.into(), Vec::with_capacity(1)).0
            });
            let readers = &mut tracking.readers[index];
            if let Err(place) = readers.binary_search(&client.id) {
                readers.insert(place, client.id);
                tracking.reader_count += 1;
            }
        }
        // A count of keys does not bound long keys, or keys with many readers.
        while self.tracking.footprint() > 2 * self.client_budget.assured() {
            self.forget_random_key();
        }
    }

    /// A refused command uses up CLIENT CACHING as any other does.
    pub(super) fn end_caching(&mut self) {
        let client = &self.clients[self.current];
        if let Some(tracker) = self.tracking.trackers.get_mut(&client.id) {
            tracker.end_caching(client.mode);
        }
    }

    pub(super) fn invalidate_key(&mut self, key: &[u8], event: Event) {
        let tracking = &mut self.tracking;
        let is_unasked = [Event::EXPIRED, Event::FIELDS_EXPIRED, Event::EVICTED].contains(&event);
        let author = if is_unasked { ClientKey::NONE } else { self.current };
        for prefix in tracking.prefixes.names().filter(|prefix| key.starts_with(prefix)) {
            let keys = tracking.broadcasts.entry(prefix.clone()).or_default();
            let sole_author = keys.entry(key.into()).or_insert(author);
            if *sole_author != author {
                *sole_author = ClientKey::NONE;
            }
        }
        if let Some(readers) = tracking.readers.swap_remove(key) {
            self.tell_readers(key, &readers, author);
        }
    }

    fn tell_readers(&mut self, key: &[u8], readers: &[u64], author: ClientKey) {
        self.tracking.reader_count -= readers.len();
        self.tracking.key_bytes -= key.len();
        for &id in readers {
            if let Some(tracker) = self.tracking.tracker(id)
                && !tracker.options.contains(TrackingOptions::BCAST)
                && !(tracker.options.contains(TrackingOptions::NOLOOP) && tracker.client == author)
            {
                self.send_invalidation(id, |output| output.bulks(&[key]));
            }
        }
    }

    /// Sends what a step has left to send, and keeps the table within its limit.
    #[inline(never)]
    pub(super) fn finish_invalidations(&mut self) {
        if mem::take(&mut self.tracking.is_all_stale) {
            self.tracking.forget_readers();
            for id in Vec::from_iter(self.tracking.trackers.keys().copied()) {
                self.send_invalidation(id, Reply::null);
            }
        }
        while let Some((prefix, keys)) = self.tracking.broadcasts.pop_first() {
            self.broadcast(&prefix, &keys);
        }
        let limit = self.config.tracking_table_max_keys;
        for _ in 0..EVICTION_STEP + mem::take(&mut self.tracking.keys_added) {
            let len = self.tracking.readers.len();
            if limit == 0 || len <= limit {
                break;
            }
            self.forget_random_key();
        }
    }

    fn forget_random_key(&mut self) {
        let len = self.tracking.readers.len();
        let victim = self.tracking.readers.swap_remove_index(self.random.random_range(0..len));
        let (key, readers) = victim.expect("the index is within the table");
        self.tell_readers(&key, &readers, ClientKey::NONE);
    }

    fn broadcast(&mut self, prefix: &[u8], keys: &BTreeMap<Box<[u8]>, ClientKey>) {
        for client in Vec::from_iter(self.tracking.prefixes.listeners(prefix)) {
            let id = self.clients[client].id;
            let skips_own = self.tracking.trackers[&id].options.contains(TrackingOptions::NOLOOP);
            let wanted = keys.iter().filter(|&(_, &author)| !(skips_own && author == client));
            if let count @ 1.. = wanted.clone().count() {
                self.send_invalidation(id, |output| {
                    output.array(count);
                    wanted.for_each(|(key, _)| output.bulk(key));
                });
            }
        }
    }

    fn send_invalidation(&mut self, id: u64, write_keys: impl FnOnce(&mut Reply)) {
        let tracker = self.tracking.trackers.get_mut(&id).expect("the client is tracking");
        let (client, redirect) = (tracker.client, tracker.redirect);
        let (key, target_id) = redirect.unwrap_or((client, id));
        let Some(target) = self.clients.get(key).filter(|target| target.id == target_id) else {
            tracker.options |= TrackingOptions::BROKEN_REDIRECT;
            if self.clients[client].reply.is_resp3() {
                self.push_to(client, |output| {
                    output.push(2);
                    output.field("tracking-redir-broken").integer(target_id.cast_signed());
                });
            }
            return;
        };
        // RESP2 has no pushes, so only a subscriber on another connection can be told.
        let lead: &[&str] = if target.reply.is_resp3() {
            &["invalidate"]
        } else if redirect.is_some() && target.mode.contains(Mode::SUBSCRIBED) {
            &["message", "__redis__:invalidate"]
        } else {
            return;
        };
        self.push_to(key, |output| {
            output.push(lead.len() + 1);
            lead.iter().for_each(|word| output.bulk(word));
            write_keys(output);
        });
    }
}
