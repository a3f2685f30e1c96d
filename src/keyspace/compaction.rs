//! A pass that shows every block of stored data to the allocator, which moves those that keep a
//! sparse page from being given back. No value changes, so nobody is told.

use super::{Key, Keyspace};
use crate::base::slab::Mover;

/// How far a pass has come.
#[derive(Default)]
pub struct Compaction {
    database: usize,
    /// `None` at the end of the database.
    cursor: Option<u64>,
    /// The key of a big value that one step was not enough for, with its own cursor.
    unfinished: Option<(Box<[u8]>, u128)>,
}

impl Compaction {
    pub fn start() -> Self {
        Self { cursor: Some(0), ..Self::default() }
    }
}

impl Keyspace {
    /// One short step of a pass. False when the pass has ended.
    pub fn compact_some(&mut self, pass: &mut Compaction, mover: &mut Mover) -> bool {
        while let Some(database) = self.databases.get_mut(pass.database) {
            if mover.is_spent() {
                return true;
            }
            if let Some((key, cursor)) = pass.unfinished.take() {
                let entry = database.entries.get_mut(Key::new(&key));
                let next = entry.and_then(|mut entry| entry.compact(cursor, mover));
                pass.unfinished = next.map(|cursor| (key, cursor));
            } else if let Some(cursor) = pass.cursor {
                // A value is left unfinished only by a mover that is spent, so there is at most one.
                pass.cursor = database.entries.compact(cursor, mover, |entry, mover| {
                    pass.unfinished =
                        entry.compact(0, mover).map(|next| (entry.key().into(), next));
                });
            } else {
                mover.spend(1);
                (pass.database, pass.cursor) = (pass.database + 1, Some(0));
            }
        }
        false
    }
}
