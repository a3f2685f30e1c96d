//! A session of HOTKEYS: the keys whose commands took the most time, and moved the most bytes.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::RngExt;

use super::sketch::{Sketch, highest};
use crate::base::clock::Millis;
use crate::base::process;
use crate::base::slot::{Slot, slot_of};
use crate::engine::{Engine, Mode, Sample};

pub struct Terms {
    pub by_time: bool,
    pub by_bytes: bool,
    pub count: usize,
    pub duration: Option<Millis>,
    /// One command in so many is put down to its keys.
    pub ratio: u32,
    /// Only commands for these slots are put down to keys, unless there are none.
    pub slots: BTreeSet<Slot>,
}

/// What some of the commands that have keys came to.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub nanos: u64,
    pub bytes: u64,
}

impl Cost {
    fn add(&mut self, nanos: u64, bytes: u64) {
        self.nanos += nanos;
        self.bytes += bytes;
    }
}

pub struct Session {
    pub terms: Terms,
    pub started_at: Millis,
    pub all: Cost,
    /// Of the commands for the slots in the terms, and of the sample that was taken of those.
    pub selected: Cost,
    pub sampled: Cost,
    /// The bytes that were put down to keys.
    pub counted_bytes: u64,
    cpu_at_start: (Duration, Duration),
    /// The time and the process's CPU time when it stopped.
    end: Option<(Millis, (Duration, Duration))>,
    nanos: Sketch<u64>,
    bytes: Sketch<u64>,
}

impl Session {
    pub(super) fn start(engine: &mut Engine, terms: Terms) -> Self {
        Self {
            terms,
            started_at: engine.db.now(),
            all: Cost::default(),
            selected: Cost::default(),
            sampled: Cost::default(),
            counted_bytes: 0,
            cpu_at_start: process::cpu_time(),
            end: None,
            nanos: Sketch::new(engine.random.random()),
            bytes: Sketch::new(engine.random.random()),
        }
    }

    pub fn is_active(&self) -> bool {
        self.end.is_none()
    }

    pub(super) fn is_overdue(&self, now: Millis) -> bool {
        self.terms.duration.is_some_and(|duration| now - self.started_at >= duration)
    }

    pub(super) fn stop(&mut self, now: Millis) {
        self.end.get_or_insert_with(|| (now, process::cpu_time()));
    }

    /// How long it has run, and the process's system and user time meanwhile.
    pub fn elapsed(&self, now: Millis) -> (Millis, Duration, Duration) {
        let (end, (system, user)) = self.end.unwrap_or_else(|| (now, process::cpu_time()));
        let (system_before, user_before) = self.cpu_at_start;
        (
            end - self.started_at,
            system.saturating_sub(system_before),
            user.saturating_sub(user_before),
        )
    }

    /// As in Redis, a script counts as one command, for the keys that it declares.
    pub(super) fn count(&mut self, engine: &mut Engine, sample: &Sample) {
        let row = &engine.table[sample.id];
        // A shard channel is routed as a key is, and a command that has blocked has not run yet.
        if !row.command.keys.iter().all(|spec| spec.is_of_keys())
            || engine.client().mode.contains(Mode::BLOCKED)
        {
            return;
        }
        let keys = || row.keys(sample.words);
        let shares = keys().count() as u64;
        if shares == 0 || sample.by_script || !self.is_active() || self.is_overdue(engine.db.now())
        {
            return;
        }
        let bytes = (request_len(sample.words) + sample.reply_len) as u64;
        self.all.add(sample.nanos, bytes);
        let slots = &self.terms.slots;
        if !slots.is_empty() && !keys().take(1).any(|key| slots.contains(&slot_of(key))) {
            return;
        }
        self.selected.add(sample.nanos, bytes);
        if !engine.random.random_ratio(1, self.terms.ratio) {
            return;
        }
        self.sampled.add(sample.nanos, bytes);
        self.counted_bytes += bytes / shares * shares;
        for (is_wanted, sketch, amount) in [
            (self.terms.by_time, &mut self.nanos, (sample.nanos / shares).max(1)),
            (self.terms.by_bytes, &mut self.bytes, bytes / shares),
        ] {
            for key in keys().filter(|_| is_wanted) {
                if let Some(total) = sketch.add(0, key, amount as f64) {
                    *total += amount;
                }
            }
        }
    }

    /// The heaviest keys that `is_shown` accepts: by nanoseconds, and by bytes.
    pub fn heaviest(&self, is_shown: impl Fn(&[u8]) -> bool) -> [Vec<(&[u8], u64)>; 2] {
        [&self.nanos, &self.bytes].map(|sketch| {
            let keys = sketch.iter().map(|slot| (&slot.name[..], slot.figures));
            highest(keys.filter(|(key, _)| is_shown(key)), self.terms.count, |key| key.1 as f64)
        })
    }
}

/// The bytes of a request in RESP.
fn request_len(words: &[&[u8]]) -> usize {
    let header = |len: usize| len.max(1).ilog10() as usize + 4;
    header(words.len())
        + words.iter().map(|word| header(word.len()) + word.len() + 2).sum::<usize>()
}
