//! The databases, and the one path by which they change.
//!
//! Reading needs only a shared borrow, so a command can hold several values at once. A read that
//! meets an expired key treats it as missing and leaves the deletion for the next write or
//! [`Keyspace::settle`].

mod compaction;
mod database;
mod deadlines;
mod eviction;
mod expiry;
mod field_expiry;
mod garbage;
mod journal;
mod read;
mod slots;
mod snapshot;
mod usage;
mod write;

use std::cell::{Cell, RefCell};

pub use compaction::Compaction;
pub use database::Database;
pub use journal::{Change, Event, Journal};
pub use snapshot::{BigEntry, Collected, Copies};
pub use usage::Gauge;

use crate::base::clock::Millis;
pub use crate::collections::table::Key;
use crate::config::EvictionPolicy;
use crate::types::Limits;

#[derive(Default)]
pub struct KeyspaceStats {
    pub hits: Cell<u64>,
    pub misses: Cell<u64>,
    pub expired_keys: u64,
    pub expired_fields: u64,
    pub evicted_keys: u64,
    /// Values freed in slices, after the command that let go of them.
    pub lazily_freed: u64,
}

pub struct Keyspace {
    databases: Vec<Database>,
    selected: usize,
    /// Frozen for each command, transaction and script.
    now: Millis,
    usage: usage::Usage,
    pool: eviction::Pool,
    /// What deadlines are compared with: `now`, or zero while expiry is suspended.
    horizon: Millis,
    is_expiry_suspended: bool,
    /// While set, reads and the sweep leave expired keys and fields where they are.
    pub keeps_expired: bool,
    pub limits: Limits,
    pub stats: KeyspaceStats,
    pub journal: Journal,
    /// Counts the changes that commands made. Expiry is not one.
    changes: u64,
    /// Keys that reads have found expired, or with an expired field, each with its database.
    stale: RefCell<Vec<(usize, Box<[u8]>)>>,
    garbage: garbage::Garbage,
    snapshot: snapshot::Snapshot,
    /// The database that the deadline sweep has reached.
    sweeping: usize,
    /// Hashes in which the sweep has yet to remove expired fields, each with its database.
    due_hashes: Vec<(usize, Box<[u8]>)>,
}

impl Keyspace {
    pub fn new(databases: usize, limits: Limits) -> Self {
        Self {
            databases: (0..databases).map(|_| Database::default()).collect(),
            selected: 0,
            now: 0,
            usage: usage::Usage::default(),
            pool: eviction::Pool::new(EvictionPolicy::NoEviction, 0),
            horizon: 0,
            is_expiry_suspended: false,
            keeps_expired: false,
            limits,
            stats: KeyspaceStats::default(),
            journal: Journal::default(),
            changes: 0,
            stale: RefCell::default(),
            garbage: garbage::Garbage::default(),
            snapshot: snapshot::Snapshot::default(),
            sweeping: 0,
            due_hashes: Vec::new(),
        }
    }

    #[inline]
    pub fn now(&self) -> Millis {
        self.now
    }

    #[inline]
    pub fn set_now(&mut self, now: Millis) {
        self.now = now;
        self.usage.set_now(now);
        self.horizon = if self.is_expiry_suspended { 0 } else { now };
    }

    /// Whether a deadline that is set now takes effect at once.
    #[inline]
    pub fn has_passed(&self, deadline: Millis) -> bool {
        deadline <= self.horizon
    }

    /// While expiry is suspended, no deadline passes, of a key or of a field. Commands that were
    /// logged need that: their log says when each key went, and until then they must find it.
    /// Returns whether it was suspended before.
    pub fn suspend_expiry(&mut self, is_suspended: bool) -> bool {
        let was_suspended = std::mem::replace(&mut self.is_expiry_suspended, is_suspended);
        self.set_now(self.now);
        was_suspended
    }

    /// Readies a database that has never been used for that many keys.
    pub fn plan_for(&mut self, index: usize, keys: usize) {
        self.databases[index].entries.plan_for(keys);
    }

    /// Gives back the room that was planned for keys which did not come.
    pub fn end_plans(&mut self) {
        self.databases.iter_mut().for_each(|database| database.entries.end_plan());
    }

    #[inline]
    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn databases(&self) -> &[Database] {
        &self.databases
    }

    /// In all databases, with those that have expired and are not yet deleted.
    pub fn key_count(&self) -> usize {
        self.databases().iter().map(|database| database.entries().len()).sum()
    }

    /// Trades all databases for as many others, unseen by any observer. No snapshot may be running.
    pub fn exchange(&mut self, others: &mut [Database]) {
        self.databases.swap_with_slice(others);
    }

    /// The number of the database that keys refer to.
    #[inline]
    pub fn selected(&self) -> usize {
        self.selected
    }

    #[inline]
    pub fn select(&mut self, index: usize) {
        assert!(index < self.databases.len());
        self.selected = index;
    }

    /// Runs `action` with another database selected.
    pub fn within<R>(&mut self, index: usize, action: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.selected;
        self.select(index);
        let result = action(self);
        self.selected = outer;
        result
    }

    #[inline]
    pub fn database(&self) -> &Database {
        &self.databases[self.selected]
    }

    /// Values that wait to be freed.
    pub fn garbage_len(&self) -> usize {
        self.garbage.len()
    }

    /// Frees about a thousand parts of deleted values. False when none is left.
    pub fn free_some(&mut self) -> bool {
        self.garbage.release_some(&mut self.stats.lazily_freed)
    }
}
