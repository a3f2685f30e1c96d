//! A snapshot without a fork: every key as it was at one moment, collected while writes go on.
//!
//! Each entry has a mark. Starting a snapshot changes what the mark should be, so all are owed at
//! once. A walk collects them in hash order, and a write to one that is still owed collects it
//! first. A small entry is copied, and a big one is frozen.

use std::mem;

use super::{Key, Keyspace};
use crate::base::clock::Millis;
use crate::collections::table::Table;
use crate::types::{Entry, FrozenValue, Stored};

/// Entries that one step of the walk collects.
const STEP: usize = 96;

/// Copies of small entries, for [`Stored::take_copy`] to read on any thread.
#[derive(Default)]
pub struct Copies {
    pub bytes: Vec<u8>,
    /// Each database that they came from in turn, with where its copies start.
    pub runs: Vec<(usize, usize)>,
}

pub struct BigEntry {
    pub database: usize,
    pub key: Box<[u8]>,
    pub deadline: Option<Millis>,
    pub stamp: u32,
    pub value: FrozenValue,
}

/// What has been collected and not yet taken away.
#[derive(Default)]
pub struct Collected {
    pub small: Copies,
    pub big: Vec<BigEntry>,
}

/// How far the walk is through a database. It follows the database through SWAPDB and FLUSHDB.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    /// The number that the database had at the start.
    database: usize,
    cursor: u64,
}

#[derive(Default)]
pub(super) struct Snapshot {
    /// That of an entry which is not owed.
    mark: bool,
    /// `None` when nobody wants them: the walk then only sets marks.
    collected: Option<Collected>,
    /// The databases that are still to be walked. A swap adds both, so some may be done already.
    unwalked: Vec<usize>,
    flushed: Vec<(Table<Entry>, Walk)>,
    /// Big values that are still to be read, and about how many bytes of them were evicted.
    frozen: usize,
    evicted_bytes: usize,
}

impl Snapshot {
    /// For an entry that is new to its place.
    #[inline(always)]
    pub fn exempt(&self, stored: &Stored) {
        stored.set_mark(self.mark);
    }

    /// For an entry that is about to change or go. `walk` is that of its database.
    #[inline(always)]
    pub fn preserve(&mut self, walk: &Option<Walk>, entry: &mut Entry) {
        if entry.mark() != self.mark {
            self.collect(walk, entry);
        }
    }

    /// For an entry that is about to be evicted.
    #[inline]
    pub fn note_eviction(&mut self, stored: &Stored, footprint: usize) {
        if stored.mark() != self.mark && self.collected.is_some() && stored.any_object().is_some() {
            self.evicted_bytes += footprint;
        }
    }

    #[inline(never)]
    fn collect(&mut self, walk: &Option<Walk>, entry: &mut Entry) {
        let database = walk.expect("a database that is owed is being walked").database;
        if !self.collect_small(database, entry) {
            entry.set_mark(self.mark);
            self.frozen += 1;
            let value = FrozenValue::of(entry).expect("a value that is not small is big");
            let (key, deadline, stamp) = (entry.key().into(), entry.deadline(), entry.stamp());
            let entry = BigEntry { database, key, deadline, stamp, value };
            self.collected.as_mut().expect("otherwise all count as small").big.push(entry);
        }
    }

    /// False if the entry is big, and so still owed.
    #[inline]
    fn collect_small(&mut self, database: usize, stored: &Stored) -> bool {
        if let Some(Collected { small, .. }) = &mut self.collected {
            let start = small.bytes.len();
            if !stored.copy_small(&mut small.bytes) {
                return false;
            }
            if small.runs.last().is_none_or(|run| run.0 != database) {
                small.runs.push((database, start));
            }
        }
        stored.set_mark(self.mark);
        true
    }

    /// One step through a table. Returns what is left of the walk.
    fn walk(&mut self, table: &mut Table<Entry>, walk: Walk) -> Option<Walk> {
        let mut big: Vec<Box<[u8]>> = Vec::new();
        let mut found = Vec::with_capacity(2 * STEP);
        let cursor = table.scan(walk.cursor, STEP, |stored| found.push(stored));
        found.retain(|stored| stored.mark() != self.mark);
        found.iter().for_each(|stored| stored.prefetch_whole());
        for stored in found {
            // A scan may meet an entry twice.
            if stored.mark() != self.mark && !self.collect_small(walk.database, stored) {
                big.push(stored.key().into());
            }
        }
        for key in big {
            let mut entry = table.get_mut(Key::new(&key)).expect("it was just seen");
            self.preserve(&Some(walk), &mut entry);
        }
        (cursor != 0).then_some(Walk { cursor, ..walk })
    }

    /// Takes the entries of a flushed database if some are owed, or else gives them back.
    pub fn adopt(&mut self, table: Table<Entry>, walk: Option<Walk>) -> Option<Table<Entry>> {
        let Some(walk) = walk.filter(|_| self.collected.is_some()) else { return Some(table) };
        self.flushed.push((table, walk));
        None
    }

    pub fn follow_swap(&mut self, databases: [usize; 2]) {
        if !self.unwalked.is_empty() {
            self.unwalked.extend(databases);
        }
    }
}

impl Keyspace {
    /// Takes the moment. One snapshot runs at a time.
    pub fn begin_snapshot(&mut self) {
        assert!(self.snapshot.collected.is_none(), "a snapshot is running");
        // One that was given up may still have marks to set.
        while self.walk_snapshot() {}
        self.snapshot.mark ^= true;
        (self.snapshot.frozen, self.snapshot.evicted_bytes) = (0, 0);
        self.snapshot.collected = Some(Collected::default());
        for (index, database) in self.databases.iter_mut().enumerate().rev() {
            if !database.entries.is_empty() {
                database.walk = Some(Walk { database: index, cursor: 0 });
                self.snapshot.unwalked.push(index);
            }
        }
    }

    /// Collects a few more entries. False when none is owed.
    pub fn walk_snapshot(&mut self) -> bool {
        if let Some((mut table, walk)) = self.snapshot.flushed.pop() {
            match self.snapshot.walk(&mut table, walk) {
                Some(walk) => self.snapshot.flushed.push((table, walk)),
                None => self.garbage.discard_table(table),
            }
            return true;
        }
        let Some(&index) = self.snapshot.unwalked.last() else { return false };
        let database = &mut self.databases[index];
        database.walk =
            database.walk.and_then(|walk| self.snapshot.walk(&mut database.entries, walk));
        if database.walk.is_none() {
            self.snapshot.unwalked.pop();
        }
        true
    }

    /// What the running snapshot has collected, to take away.
    pub fn collected(&mut self) -> &mut Collected {
        self.snapshot.collected.as_mut().expect("a snapshot is running")
    }

    pub fn has_snapshot(&self) -> bool {
        self.snapshot.collected.is_some()
    }

    /// About how many bytes are held only until the running snapshot has read them.
    #[inline]
    pub fn kept_for_snapshot(&self) -> usize {
        let Some(collected) = &self.snapshot.collected else { return 0 };
        collected.small.bytes.capacity() + self.snapshot.evicted_bytes
    }

    /// Frees a value that a snapshot has read, or no longer wants.
    pub fn discard_frozen(&mut self, value: FrozenValue) {
        self.snapshot.evicted_bytes -= self.snapshot.evicted_bytes / self.snapshot.frozen.max(1);
        self.snapshot.frozen = self.snapshot.frozen.saturating_sub(1);
        self.garbage.discard_frozen(value);
    }

    /// Ends the snapshot, whether or not it is whole.
    pub fn end_snapshot(&mut self) {
        let left = self.snapshot.collected.take().unwrap_or_default();
        left.big.into_iter().for_each(|entry| self.discard_frozen(entry.value));
        for (table, _) in mem::take(&mut self.snapshot.flushed) {
            self.garbage.discard_table(table);
        }
    }

    /// One step of putting right the marks of a snapshot that was given up. False when they are.
    pub fn tidy_snapshot(&mut self) -> bool {
        self.snapshot.collected.is_none() && self.walk_snapshot()
    }
}
