//! What a sampled command did with a key, and counts of that.

use crate::base::clock::Millis;
use crate::engine::{Categories, Engine, Flags, Sample};
use crate::keyspace::{Key, Keyspace};
use crate::types::Stored;

const LEAST_SAMPLES: f64 = 5.0;
/// Workers and monitors poll with these, and to them an absent key is an empty queue.
const SIZE_COMMANDS: [&str; 4] = ["llen", "xlen", "zcard", "scard"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// With the key's deadline, as is a write.
    Hit(Option<Millis>),
    Miss,
    /// A miss that only asked for the size.
    EmptyPoll,
    Write(Option<Millis>),
    Deletion,
    /// A write that took the last of what the key held, such as a pop.
    Drain,
    /// A write that changed nothing, such as a failed SET NX.
    Attempt,
}

/// The entry of a key that has not expired.
pub(super) fn living<'a>(db: &'a Keyspace, database: usize, key: &[u8]) -> Option<&'a Stored> {
    let stored = db.databases()[database].entries().get(Key::new(key));
    stored.filter(|stored| stored.deadline().is_none_or(|deadline| !db.has_passed(deadline)))
}

impl Access {
    /// Of a command that has just run. `is_sole` says that it has no other key.
    pub fn of(engine: &Engine, sample: &Sample, key: &[u8], is_sole: bool) -> Self {
        let row = &engine.table[sample.id];
        let only_reads = row.flags.contains(Flags::READONLY);
        match living(&engine.db, engine.db.selected(), key).map(Stored::deadline) {
            Some(deadline) if only_reads => Self::Hit(deadline),
            None if SIZE_COMMANDS.contains(&row.command.name) => Self::EmptyPoll,
            None if only_reads => Self::Miss,
            // GETEX and the like.
            Some(deadline) if is_sole && sample.hits > 0 => Self::Hit(deadline),
            None if is_sole && sample.misses > 0 => Self::Miss,
            _ if !sample.made_changes => Self::Attempt,
            Some(deadline) => Self::Write(deadline),
            None if row.categories.contains(Categories::KEYSPACE) => Self::Deletion,
            None => Self::Drain,
        }
    }
}

#[derive(Default)]
pub(super) struct Counts {
    pub hits: f64,
    pub misses: f64,
    pub writes: f64,
    /// How many draws the counts rest on.
    samples: f64,
}

impl Counts {
    pub fn add(&mut self, access: Access, weight: f64) {
        *match access {
            Access::Hit(_) => &mut self.hits,
            Access::Miss | Access::EmptyPoll => &mut self.misses,
            _ => &mut self.writes,
        } += weight;
        self.samples += 1.0;
    }

    pub fn fade(&mut self, factor: f64) {
        for count in [&mut self.hits, &mut self.misses, &mut self.writes, &mut self.samples] {
            *count *= factor;
        }
    }

    /// What was drawn less often may have been drawn by chance.
    pub fn is_telling(&self) -> bool {
        self.samples >= LEAST_SAMPLES
    }

    pub fn reads(&self) -> f64 {
        self.hits + self.misses
    }

    pub fn all(&self) -> f64 {
        self.reads() + self.writes
    }

    pub fn hit_rate(&self) -> Option<f64> {
        (self.reads() >= 1.0).then(|| self.hits / self.reads())
    }
}
