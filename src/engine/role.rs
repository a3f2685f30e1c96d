//! What being a primary or a replica means for clients. The links are in a layer above.

use std::time::Duration;

use indexmap::IndexSet;

use super::{Engine, Flags, Mode};
use crate::config::HostAndPort;
use crate::keyspace::Key;
use crate::resp::Error;

/// How many of a replica's own keys one tick looks at.
const OWN_KEYS_PER_TICK: usize = 2000;

/// Call [`Engine::update_observers`] after changing it.
#[derive(Default)]
pub struct Role {
    /// A replica has caught up with its primary's past, and hears from it.
    pub is_linked: bool,
    /// It has been linked at some time since it started.
    pub has_linked: bool,
    /// A primary has fewer good replicas than `min-replicas-to-write`.
    pub lacks_replicas: bool,
    /// While a primary's data is loaded, clients are served from the data that it will replace.
    pub serves_old_data: bool,
    /// The running commands are a primary's or a log's.
    pub is_replaying: bool,
    /// In a cluster, the name by which this server's primary knows it, and that primary's own.
    pub node_id: Option<String>,
    pub primary_id: Option<String>,
    /// In a cluster, the replicas of this shard that could take over, and how long another that has
    /// linked may take to become one.
    pub in_sync: Vec<String>,
    pub longest_admission: Duration,
    /// A primary that may have lost its data must not empty its replicas.
    pub refuses_syncs: bool,
    /// The keys with a deadline that a replica's own clients have written. No primary deletes them.
    own_keys: IndexSet<(usize, Box<[u8]>)>,
    next_own_key: usize,
    /// What the keyspace's count of changes would be, had only the primary made any.
    pub(super) copied_changes: u64,
    /// Whether clients have been allowed to write since the data was last an exact copy.
    pub(super) was_writable: bool,
    /// Its full sync came from a replica that had writes of its own.
    pub has_inherited_writes: bool,
}

impl Engine {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.config.replicaof.is_some()
    }

    #[inline]
    pub fn is_read_only(&self) -> bool {
        self.is_replica() && self.config.replica_read_only
    }

    /// Whether it is a replica that may not serve its data, as that could be out of date.
    #[inline]
    pub fn is_stale(&self) -> bool {
        self.is_replica() && !self.role.is_linked && !self.config.replica_serve_stale_data
    }

    /// Changes `replicaof`, and returns what it was. The host hears of it, as its log shows the role.
    pub fn replace_primary(&mut self, primary: Option<HostAndPort>) -> Option<HostAndPort> {
        let old = std::mem::replace(&mut self.config.replicaof, primary);
        self.host.iter().for_each(|host| host.apply_config(&self.config));
        old
    }

    /// The data is now exactly what the replication stream gives.
    pub fn note_exact_copy(&mut self) {
        (self.role.copied_changes, self.role.was_writable) = (self.db.changes(), false);
        self.role.has_inherited_writes = false;
        self.update_observers();
    }

    /// Whether a replica has changes that are in no stream: its own clients', or inherited ones.
    pub fn has_own_writes(&self) -> bool {
        self.role.has_inherited_writes
            || self.role.was_writable && self.db.changes() != self.role.copied_changes
    }

    pub fn stale_refusal() -> Error {
        Error::coded(
            "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
        )
    }

    /// The error that a write gets now, if any.
    #[inline]
    pub fn why_no_writes(&self) -> Option<Error> {
        if self.role.is_replaying {
            None
        } else if self.write_refusal.is_some() {
            self.write_refusal.clone()
        } else if self.role.lacks_replicas {
            Some(Error::coded("NOREPLICAS Not enough good replicas to write."))
        } else {
            let text = "READONLY You can't write against a read only replica.";
            self.is_read_only().then(|| Error::coded(text))
        }
    }

    /// Whether a command may run while data is loaded.
    pub(super) fn runs_while_loading(&self, flags: Flags) -> bool {
        // REPLICAOF is let in, or a primary that died half way would hold up its own failover.
        flags.contains(Flags::LOADING)
            || self.role.serves_old_data
                && (flags.contains(Flags::STALE) || !flags.contains(Flags::NO_ASYNC_LOADING))
    }

    /// Disconnects the clients that wait for what only a primary can give.
    pub fn dismiss_blocked(&mut self) {
        const CHANGED: &str = "UNBLOCKED force unblock from blocking operation, instance state \
            changed (master -> replica?)";
        for (client, _) in self.waiters() {
            self.unblock(client, Some(Error::coded(CHANGED)));
            self.clients[client].mode |= Mode::CLOSING;
        }
    }

    /// Follows a change to a key of a replica.
    #[cold]
    pub(super) fn note_writer(&mut self, database: usize, key: &[u8]) {
        let stored = self.db.databases()[database].entries().get(Key::new(key));
        if !self.role.is_replaying && stored.is_some_and(|stored| stored.deadline().is_some()) {
            self.role.own_keys.insert((database, key.into()));
        } else if !self.role.own_keys.is_empty() {
            self.role.own_keys.swap_remove(&(database, key.into()));
        }
    }

    pub(super) fn expire_own_keys(&mut self) {
        if !self.is_replica() {
            self.role.own_keys = IndexSet::new();
        }
        if self.role.own_keys.is_empty() || self.is_paused() {
            return;
        }
        let role = &mut self.role;
        for _ in 0..role.own_keys.len().min(OWN_KEYS_PER_TICK) {
            role.next_own_key %= role.own_keys.len();
            let (database, key) = &role.own_keys[role.next_own_key];
            if self.db.within(*database, |db| db.expire_if_due(Key::new(key))) {
                role.next_own_key += 1;
            } else {
                role.own_keys.swap_remove_index(role.next_own_key);
            }
        }
        self.settle();
        self.finish_unit();
    }
}
