//! What the keyspace holds, from a sample of it.
//!
//! The hash is secret, so a stretch of the hash order is a fair sample. A round reads one stretch of
//! each database, a slice on each tick. The next round reads the next stretch, so in time every key
//! is met and the biggest are found.

use std::mem;

use super::expiries::{Calendar, Spike, Step};
use super::prefix::{MOST_LEVELS, Prefixes};
use super::sketch::{LONGEST_NAME, Sketch};
use crate::base::clock::Millis;
use crate::collections::table::POSITIONS;
use crate::keyspace::{Key, Keyspace};
use crate::types::Stored;

/// With half as many, a prefix that has 5% of the keys still has a standard error under 2.5%.
const MOST_KEYS_A_ROUND: usize = 1 << 16;
const KEYS_A_SLICE: usize = 512;
const LEAST_ROUND_MILLIS: Millis = 1000;
/// The size of a big value is judged by so many of its elements.
const ELEMENTS_MEASURED: usize = 16;
const BIGGEST_KEPT: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub keys: f64,
    pub bytes: f64,
    pub without_ttl: f64,
}

impl Tally {
    fn add(&mut self, stored: &Stored, bytes: usize, weight: f64) {
        self.keys += weight;
        self.bytes += bytes as f64 * weight;
        self.without_ttl += if stored.deadline().is_none() { weight } else { 0.0 };
    }
}

/// What a round has found under one prefix.
#[derive(Default)]
pub(super) struct Branch {
    pub tally: Tally,
    /// When its keys expire, for a user who may not read all keys. The size of a round bounds it.
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub struct BigKey {
    pub database: usize,
    pub name: Box<[u8]>,
    pub kind: &'static str,
    pub bytes: usize,
}

/// What a round has found.
pub(super) struct Survey {
    /// The hash order was cut into so many stretches, and each key met stands for as many.
    pub stretches: usize,
    pub total: Tally,
    /// Of all databases together.
    pub prefixes: Sketch<Branch>,
    pub calendar: Calendar,
}

impl Survey {
    fn new(seed: u64) -> Self {
        let (prefixes, calendar) = (Sketch::new(seed), Calendar::new());
        Self { stretches: 1, total: Tally::default(), prefixes, calendar }
    }

    fn add(&mut self, stored: &Stored, bytes: usize) {
        let (weight, mut slots) = (self.stretches as f64, [None; MOST_LEVELS]);
        let step = stored.deadline().and_then(|deadline| self.calendar.step_of(deadline));
        self.total.add(stored, bytes, weight);
        for (prefix, slot) in Prefixes::of(stored.key()).iter().zip(&mut slots) {
            // A prefix earns its place by its keys or by its memory.
            if let Some((index, branch)) = self.prefixes.add(0, prefix, 1.0 + bytes as f64 / 256.0)
            {
                branch.tally.add(stored, bytes, weight);
                branch.steps.extend(step);
                *slot = Some(index);
            }
        }
        if let Some(step) = step {
            self.calendar.add(step, slots);
        }
    }
}

pub(super) struct Census {
    /// The last whole round.
    pub latest: Survey,
    pub spikes: Vec<Spike>,
    /// Biggest first.
    pub biggest: Vec<BigKey>,
    running: Survey,
    rounds: usize,
    /// The database and position that the running round has reached, if one is running.
    place: Option<(usize, u64)>,
}

/// As MEMORY USAGE gives it.
fn size(stored: &Stored) -> usize {
    stored.footprint(ELEMENTS_MEASURED) + size_of::<usize>()
}

impl Census {
    pub fn new(seed: u64) -> Self {
        let (latest, running) = (Survey::new(seed), Survey::new(seed));
        Self { latest, spikes: Vec::new(), biggest: Vec::new(), running, rounds: 0, place: None }
    }

    /// Reads one slice.
    pub fn step(&mut self, db: &Keyspace) {
        let keys: usize = db.databases().iter().map(|database| database.entries().len()).sum();
        let stretches = keys.div_ceil(MOST_KEYS_A_ROUND).max(1);
        let planned = self.running.stretches;
        let is_rested = !(0..LEAST_ROUND_MILLIS).contains(&(db.now() - self.latest.calendar.start));
        let (mut database, mut position) = match self.place {
            Some(place) if stretches <= 2 * planned && planned <= 2 * stretches => place,
            None if !is_rested => return,
            _ => {
                (self.running.stretches, self.running.total) = (stretches, Tally::default());
                self.running.prefixes.clear();
                self.running.calendar.restart(db.now());
                (0, 0)
            }
        };
        let width = POSITIONS.div_ceil(self.running.stretches as u64);
        let start = (self.rounds % self.running.stretches) as u64 * width;
        let (end, mut met) = ((start + width).min(POSITIONS), 0);
        while let Some(entries) = db.databases().get(database).map(|found| found.entries()) {
            if met >= KEYS_A_SLICE {
                self.place = Some((database, position));
                return;
            }
            let from = position.max(start);
            let spacing = POSITIONS / entries.len().max(1) as u64;
            let to = end.min(from + spacing * (KEYS_A_SLICE / 4) as u64);
            position = entries.visit(from, to, |stored| {
                met += 1;
                if stored.deadline().is_none_or(|deadline| !db.has_passed(deadline)) {
                    self.meet(database, stored);
                }
            });
            if position >= end {
                (database, position) = (database + 1, 0);
            }
        }
        self.finish_round(db);
    }

    fn meet(&mut self, database: usize, stored: &Stored) {
        let (name, bytes) = (stored.key(), size(stored));
        self.running.add(stored, bytes);
        let is_big = self.biggest.get(BIGGEST_KEPT - 1).is_none_or(|least| bytes > least.bytes);
        if is_big && name.len() <= LONGEST_NAME {
            self.biggest.retain(|key| key.database != database || *key.name != *name);
            let key = BigKey { database, name: name.into(), kind: stored.kind().name(), bytes };
            self.biggest.insert(self.biggest.partition_point(|key| key.bytes >= bytes), key);
            self.biggest.truncate(BIGGEST_KEPT);
        }
    }

    fn finish_round(&mut self, db: &Keyspace) {
        mem::swap(&mut self.latest, &mut self.running);
        (self.rounds, self.place) = (self.rounds + 1, None);
        let Survey { stretches, total, prefixes, calendar } = &self.latest;
        self.spikes =
            calendar.spikes(*stretches as f64, total.keys, |slot| prefixes.name_in(slot).into());
        self.biggest.retain_mut(|key| {
            let stored = db.databases()[key.database].entries().get(Key::new(&key.name));
            stored
                .map(|stored| (key.kind, key.bytes) = (stored.kind().name(), size(stored)))
                .is_some()
        });
        self.biggest.sort_by_key(|key| std::cmp::Reverse(key.bytes));
    }
}
