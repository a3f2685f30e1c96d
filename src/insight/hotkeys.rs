//! A session of HOTKEYS: the keys whose commands took the most time, and moved the most bytes.

use std::time::Duration;

use rand::RngExt;

use super::sketch::{Sketch, highest};
use crate::base::clock::Millis;
use crate::base::process;
use crate::engine::{Engine, Sample};

#[derive(Clone, Copy)]
pub struct Terms {
    pub by_time: bool,
    pub by_bytes: bool,
    pub count: usize,
    pub duration: Option<Millis>,
    /// One command in so many is put down to its keys.
    pub ratio: u32,
}

pub struct Session {
    pub terms: Terms,
    pub started_at: Millis,
    /// Of every command that has keys.
    pub all_nanos: u64,
    pub all_bytes: u64,
    /// Those that were put down to keys.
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
            all_nanos: 0,
            all_bytes: 0,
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
        let keys = || engine.table[sample.id].keys(sample.words);
        let shares = keys().count() as u64;
        if shares == 0 || sample.by_script || !self.is_active() || self.is_overdue(engine.db.now())
        {
            return;
        }
        let bytes = (request_len(sample.words) + sample.reply_len) as u64;
        self.all_nanos += sample.nanos;
        self.all_bytes += bytes;
        if !engine.random.random_ratio(1, self.terms.ratio) {
            return;
        }
        self.counted_bytes += bytes / shares * shares;
        for (is_wanted, sketch, amount) in [
            (self.terms.by_time, &mut self.nanos, (sample.nanos / shares).max(1)),
            (self.terms.by_bytes, &mut self.bytes, bytes / shares),
        ] {
            for key in keys().filter(|_| is_wanted) {
                if let Some((_, total)) = sketch.add(0, key, amount as f64) {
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
