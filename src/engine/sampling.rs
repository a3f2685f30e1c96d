//! Showing a random share of the commands to an observer in a layer above.
//!
//! The choice is made for a whole batch. A chosen batch marks its client, which takes its commands,
//! and those of its transactions and scripts, off the shortest path. No other command pays.

use std::rc::Rc;

use rand::RngExt;

use super::{CommandId, Engine, Mode};
use crate::base::clock::Millis;
use crate::keyspace::Key;

/// How long after its deadline a key stays awaited.
pub const AWAITED_MILLIS: Millis = 1000;

/// A command that has just run.
pub struct Sample<'a> {
    pub id: CommandId,
    pub words: &'a [&'a [u8]],
    pub by_script: bool,
    /// How many commands it stands for. Zero if it was not drawn, and is shown for another reason.
    pub weight: u32,
    /// Zero unless every command is shown.
    pub nanos: u64,
    pub reply_len: usize,
    pub succeeded: bool,
    pub made_changes: bool,
    /// What it added to `keyspace_hits` and `keyspace_misses`.
    pub hits: u64,
    pub misses: u64,
}

pub trait Observer {
    fn observe(&self, engine: &mut Engine, sample: &Sample);
}

#[derive(Default)]
pub struct Sampler {
    pub observer: Option<Rc<dyn Observer>>,
    /// Every command is shown, and timed.
    pub shows_all: bool,
    /// Keys with their deadlines. Just after its deadline, each batch that names one is shown.
    pub awaited: Vec<(Box<[u8]>, Millis)>,
    /// One batch in so many is drawn, or none if this is zero.
    one_in: u32,
    batches_to_skip: u64,
    /// That of the running batch.
    weight: u32,
}

impl Sampler {
    pub fn one_in(&self) -> u32 {
        self.one_in
    }
}

impl Engine {
    /// From now on each batch is drawn with a chance of one in `one_in`, or never for zero.
    pub fn draw_batches(&mut self, one_in: u32) {
        self.sampler.one_in = one_in;
        // Geometric gaps make the draws independent, so no rhythm of the traffic can hide in them.
        let stays = (-1.0 / f64::from(one_in)).ln_1p();
        self.sampler.batches_to_skip = match one_in {
            0 => u64::MAX,
            _ => ((1.0 - self.random.random::<f64>()).ln() / stays) as u64,
        };
    }

    /// Decides about the running client's batch. `end_sample` takes the answer after it.
    #[inline(always)]
    pub(super) fn start_sample(&mut self, keys: &[Key]) -> bool {
        let sampler = &mut self.sampler;
        if sampler.observer.is_none() {
            return false;
        }
        let is_drawn = sampler.batches_to_skip == 0;
        sampler.batches_to_skip = sampler.batches_to_skip.wrapping_sub(1);
        (is_drawn || sampler.shows_all || !sampler.awaited.is_empty()) && self.mark(is_drawn, keys)
    }

    #[cold]
    fn mark(&mut self, is_drawn: bool, keys: &[Key]) -> bool {
        let (one_in, shows_all, now) = (self.sampler.one_in, self.sampler.shows_all, self.db.now());
        let is_named = |(name, deadline): &(Box<[u8]>, Millis)| {
            (0..AWAITED_MILLIS).contains(&(now - deadline))
                && keys.iter().any(|key| *key.bytes == **name)
        };
        if is_drawn {
            self.draw_batches(one_in);
        } else if !shows_all && !self.sampler.awaited.iter().any(is_named) {
            return false;
        }
        self.sampler.weight = if is_drawn { one_in } else { 0 };
        self.client_mut().mode |= Mode::SAMPLED;
        true
    }

    #[inline(always)]
    pub(super) fn end_sample(&mut self, is_sampled: bool) {
        if is_sampled {
            self.client_mut().mode -= Mode::SAMPLED;
        }
    }

    /// Calls a command of a marked client, and shows it to the observer.
    pub(super) fn call_sampled(&mut self, id: CommandId, words: &[&[u8]], by_script: bool) -> bool {
        let counts = |engine: &Self| {
            [engine.db.changes(), engine.db.stats.hits.get(), engine.db.stats.misses.get()]
        };
        let (start, before, weight) = (self.reply.mark(), counts(self), self.sampler.weight);
        let borrowed = self.reply.borrowed();
        let started = self.sampler.shows_all.then(|| self.steady_nanos());
        let succeeded = self.call(id, words, None);
        let after = counts(self);
        let sample = Sample {
            id,
            words,
            by_script,
            weight,
            nanos: started.map_or(0, |started| self.steady_nanos() - started),
            reply_len: self.reply.since(start).len() + self.reply.borrowed() - borrowed,
            succeeded,
            made_changes: after[0] != before[0],
            hits: after[1].saturating_sub(before[1]),
            misses: after[2].saturating_sub(before[2]),
        };
        if let Some(observer) = self.sampler.observer.clone() {
            observer.observe(self, &sample);
        }
        succeeded
    }
}
