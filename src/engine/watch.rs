//! WATCH: noticing that a key changed between a client's reading it and its EXEC.

use std::rc::Rc;

use ahash::HashMap;

use super::client_memory::{Holding, cost_of_name};
use super::{ClientKey, Clients, Engine, Mode};
use crate::keyspace::{Event, Key};

struct Watcher {
    client: ClientKey,
    database: usize,
    /// A key that had already expired counts as missing, so deleting it changes nothing.
    existed: bool,
}

struct Watched {
    key: Rc<[u8]>,
    database: usize,
    has_deadline: bool,
}

#[derive(Default)]
pub(super) struct Watches {
    /// A watcher leaves as soon as its key changes, so a hot key is not slowed by it.
    by_key: HashMap<Rc<[u8]>, Vec<Watcher>>,
    by_client: HashMap<ClientKey, Vec<Watched>>,
}

/// Removes and marks the watchers whose key has changed. False if none is left.
fn overtake(
    watchers: &mut Vec<Watcher>,
    clients: &mut Clients,
    has_changed: impl FnMut(&mut Watcher) -> bool,
) -> bool {
    for watcher in watchers.extract_if(.., has_changed) {
        clients[watcher.client].mode |= Mode::OVERTAKEN;
    }
    !watchers.is_empty()
}

impl Watches {
    pub(super) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }
}

impl Engine {
    pub fn watch(&mut self, key: Key) {
        let (client, database) = (self.current, self.db.selected());
        if self.client().mode.intersects(Mode::OVERTAKEN | Mode::KILLED) {
            return;
        }
        let name: Rc<[u8]> = key.bytes.into();
        let watchers = self.watches.by_key.entry(name.clone()).or_default();
        if watchers.iter().any(|watcher| (watcher.client, watcher.database) == (client, database)) {
            return;
        }
        let stored = self.db.peek_any(key);
        watchers.push(Watcher { client, database, existed: stored.is_some() });
        let has_deadline = stored.is_some_and(|stored| stored.deadline().is_some());
        let watched = Watched { key: name, database, has_deadline };
        self.watches.by_client.entry(client).or_default().push(watched);
        self.bill(Holding::Watches, cost_of_name(key.bytes));
        self.update_observers();
    }

    pub fn unwatch(&mut self, client: ClientKey) {
        let Some(keys) = self.watches.by_client.remove(&client) else { return };
        self.clients[client].mode -= Mode::OVERTAKEN;
        self.clients[client].refund_all(Holding::Watches);
        for Watched { key, .. } in keys {
            if let Some(watchers) = self.watches.by_key.get_mut(&key) {
                watchers.retain(|watcher| watcher.client != client);
                if watchers.is_empty() {
                    self.watches.by_key.remove(&key);
                }
            }
        }
        self.update_observers();
    }

    /// A key whose deadline has passed has changed, although it may not have been deleted yet.
    pub(super) fn has_watched_key_changed(&mut self) -> bool {
        let Some(keys) = self.watches.by_client.get(&self.current) else { return false };
        self.client().mode.contains(Mode::OVERTAKEN)
            || keys.iter().filter(|watched| watched.has_deadline).any(|watched| {
                self.db.within(watched.database, |db| db.peek_any(Key::new(&watched.key)).is_none())
            })
    }

    pub(super) fn touch_watched_key(&mut self, database: usize, key: &[u8], event: Event) {
        if let Some(watchers) = self.watches.by_key.get_mut(key)
            && !overtake(watchers, &mut self.clients, |watcher| {
                watcher.database == database && (watcher.existed || event != Event::EXPIRED)
            })
        {
            self.watches.by_key.remove(key);
        }
    }

    /// After a flush or a swap, only a key that was missing and still is has not changed.
    pub(super) fn touch_watched_database(&mut self, database: usize) {
        self.db.within(database, |db| {
            self.watches.by_key.retain(|key, watchers| {
                overtake(watchers, &mut self.clients, |watcher| {
                    watcher.database == database
                        && (watcher.existed || db.peek_any(Key::new(key)).is_some())
                })
            });
        });
    }

    pub fn keys_watched_by(&self, client: ClientKey) -> usize {
        self.watches.by_client.get(&client).map_or(0, Vec::len)
    }

    pub fn watching_clients(&self) -> usize {
        self.watches.by_client.len()
    }

    pub fn watched_keys(&self) -> usize {
        self.watches.by_key.len()
    }
}
