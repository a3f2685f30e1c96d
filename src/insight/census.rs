//! What the keyspace holds, from a sample of it.
//!
//! The hash is secret, so a stretch of the hash order is a fair sample. A round reads one stretch of
//! each database, a slice on each tick. The next round reads the next stretch, so in time every key
//! is met and the biggest are found.

use std::mem;

use super::avalanche::Waves;
use super::biggest::{BigKey, Biggest, is_heavy, size};
use super::expiries::{Calendar, Second, Spike};
use super::prefix::Prefixes;
use super::sketch::Sketch;
use crate::base::clock::Millis;
use crate::collections::table::POSITIONS;
use crate::keyspace::Keyspace;
use crate::types::Stored;

/// With half as many, a prefix that has 5% of the keys still has a standard error under 2.5%.
const MOST_KEYS_A_ROUND: usize = 1 << 16;
const KEYS_A_SLICE: usize = 512;
const LEAST_ROUND_MILLIS: Millis = 1000;
/// A key that would make up this share of a round's memory by itself is not taken to stand for others.
const OUTLIER_SHARE: f64 = 0.1;
/// A round is out of date once the number of keys has changed by a tenth, and by so many.
const LEAST_OUTDATING_KEYS: usize = 1000;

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
    /// When its keys expire. The size of a round bounds it.
    pub deadlines: Vec<Second>,
}

/// What a round has found.
pub(super) struct Survey {
    /// The hash order was cut into so many stretches, and each key met stands for as many.
    pub stretches: usize,
    pub total: Tally,
    started_at: Millis,
    keys_at_start: usize,
    /// Of all databases together.
    pub prefixes: Sketch<Branch>,
    pub calendar: Calendar,
}

impl Survey {
    fn new(seed: u64) -> Self {
        let (prefixes, calendar) = (Sketch::new(seed), Calendar::new());
        let total = Tally::default();
        Self { stretches: 1, total, started_at: 0, keys_at_start: 0, prefixes, calendar }
    }

    fn restart(&mut self, now: Millis, keys: usize, stretches: usize) {
        (self.started_at, self.keys_at_start) = (now, keys);
        (self.stretches, self.total) = (stretches, Tally::default());
        self.prefixes.clear();
        self.calendar.restart(now);
    }

    fn add(&mut self, stored: &Stored, bytes: usize) {
        let weight = self.stretches as f64;
        let second = stored.deadline().and_then(|deadline| self.calendar.add(deadline));
        self.total.add(stored, bytes, weight);
        self.each_branch(stored.key(), bytes, |branch| {
            branch.tally.add(stored, bytes, weight);
            branch.deadlines.extend(second);
        });
    }

    /// Counts a key's memory so many more times.
    fn add_bytes(&mut self, key: &BigKey, times: f64) {
        let add =
            |tally: &mut Tally| tally.bytes = (tally.bytes + key.bytes as f64 * times).max(0.0);
        add(&mut self.total);
        self.each_branch(&key.name, key.bytes, |branch| add(&mut branch.tally));
    }

    fn each_branch(&mut self, key: &[u8], bytes: usize, mut change: impl FnMut(&mut Branch)) {
        for prefix in Prefixes::of(key).iter() {
            // A prefix earns its place by its keys or by its memory.
            if let Some(branch) = self.prefixes.add(0, prefix, 1.0 + bytes as f64 / 256.0) {
                change(branch);
            }
        }
    }

    /// The longest prefix that two thirds of a spike's keys share.
    pub fn main_prefix(&self, spike: &Spike) -> Option<Vec<u8>> {
        let least = (spike.samples as usize * 2).div_ceil(3);
        let is_within =
            |&&second: &&Second| spike.time.contains(&self.calendar.time(second as usize));
        let sharing = self.prefixes.iter().filter(|slot| {
            let deadlines = &slot.figures.deadlines;
            deadlines.len() >= least && deadlines.iter().filter(is_within).count() >= least
        });
        sharing.map(|slot| &slot.name).max_by_key(|name| name.len()).cloned()
    }
}

pub(super) struct Census {
    /// The last whole round.
    pub latest: Survey,
    pub waves: Waves,
    pub biggest: Biggest,
    running: Survey,
    /// The heavy keys known when the running round began. Their memory counts once, met or not.
    known_heavy: Vec<BigKey>,
    /// The other heavy keys that it has met.
    new_heavy: Biggest,
    rounds: usize,
    /// The database and position that the running round has reached, if one is running.
    place: Option<(usize, u64)>,
}

impl Census {
    pub fn new(seed: u64) -> Self {
        Self {
            latest: Survey::new(seed),
            waves: Waves::default(),
            biggest: Biggest::default(),
            running: Survey::new(seed),
            known_heavy: Vec::new(),
            new_heavy: Biggest::default(),
            rounds: 0,
            place: None,
        }
    }

    /// Whether the last whole round tells of a keyspace that has since changed much.
    pub fn is_outdated(&self, db: &Keyspace) -> bool {
        let (then, now) = (self.latest.keys_at_start, db.key_count());
        then.abs_diff(now) >= LEAST_OUTDATING_KEYS.max(now / 10) || then == 0 && now > 0
    }

    /// Reads one slice.
    pub fn step(&mut self, db: &Keyspace) {
        let keys = db.key_count();
        let stretches = keys.div_ceil(MOST_KEYS_A_ROUND).max(1);
        let planned = self.running.stretches;
        let is_rested = !(0..LEAST_ROUND_MILLIS).contains(&(db.now() - self.latest.started_at));
        let (mut database, mut position) = match self.place {
            Some(place) if stretches <= 2 * planned && planned <= 2 * stretches => place,
            None if !is_rested => return,
            _ => {
                self.start_round(db, keys, stretches);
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

    fn start_round(&mut self, db: &Keyspace, keys: usize, stretches: usize) {
        self.running.restart(db.now(), keys, stretches);
        self.biggest.measure_again(db);
        self.known_heavy = self.biggest.iter().filter(|key| is_heavy(key.bytes)).cloned().collect();
        self.known_heavy.iter().for_each(|key| self.running.add_bytes(key, 1.0));
        self.new_heavy = Biggest::default();
    }

    fn meet(&mut self, database: usize, stored: &Stored) {
        let bytes = size(stored);
        self.biggest.offer(database, stored, bytes);
        if is_heavy(bytes) {
            if self.known_heavy.iter().any(|key| key.is(database, stored.key())) {
                return self.running.add(stored, 0);
            }
            self.new_heavy.offer(database, stored, bytes);
        }
        self.running.add(stored, bytes);
    }

    fn finish_round(&mut self, db: &Keyspace) {
        let weight = self.running.stretches as f64;
        for key in self.new_heavy.iter() {
            if key.bytes as f64 * weight >= OUTLIER_SHARE * self.running.total.bytes {
                self.running.add_bytes(key, 1.0 - weight);
            }
        }
        mem::swap(&mut self.latest, &mut self.running);
        (self.rounds, self.place) = (self.rounds + 1, None);
        self.waves.update(&self.latest, db.now());
    }
}
