//! What the sampled commands did, by key and by prefix. Counts fade, so they tell of about the last
//! ten seconds.

use rand::{Rng, RngExt};

use super::access::{Access, Counts};
use super::breakdown::KeyTraffic;
use super::penetration::{Misses, PrefixTraffic};
use super::prefix::Prefixes;
use super::sketch::Sketch;
use crate::base::clock::Millis;
use crate::keyspace::Keyspace;

/// Counts fade to 1/e in so many seconds.
const MEMORY_SECONDS: f64 = 10.0;
/// What a sample gives a name towards a slot. If that were its weight, the sparse samples of a load
/// that has ended would keep out the traffic that follows.
const CREDIT: f64 = 1.0;

pub(super) struct Traffic {
    pub keys: Sketch<KeyTraffic>,
    /// Of all databases together, under database 0.
    pub prefixes: Sketch<PrefixTraffic>,
    pub total: Counts,
    misses: Misses,
    /// The seconds up to `faded_at`, faded as the counts are.
    seconds: f64,
    pub faded_at: Millis,
}

impl Traffic {
    pub fn new(now: Millis, random: &mut impl Rng) -> Self {
        Self {
            keys: Sketch::new(random.random()),
            prefixes: Sketch::new(random.random()),
            total: Counts::default(),
            misses: Misses::new(now, random.random()),
            seconds: 0.0,
            faded_at: now,
        }
    }

    /// What a count is divided by to give a rate.
    pub fn seconds(&self, now: Millis) -> f64 {
        (self.seconds + (now - self.faded_at) as f64 / 1000.0).max(1.0)
    }

    /// Counts an access in the selected database, which stands for `weight` of them.
    pub fn count(&mut self, db: &Keyspace, key: &[u8], access: Access, weight: f64) {
        self.total.add(access, weight);
        if let Some(traffic) = self.keys.add(db.selected(), key, CREDIT) {
            traffic.counts.add(access, weight);
        }
        for prefix in Prefixes::of(key).iter() {
            if let Some(traffic) = self.prefixes.add(0, prefix, CREDIT) {
                traffic.add(access, db.now(), weight);
            }
        }
        self.misses.add(db, key, access, weight);
    }

    pub fn look_again(&mut self, db: &Keyspace) {
        self.misses.look_again(db, &mut self.prefixes);
    }

    pub fn fade(&mut self, now: Millis) {
        let elapsed = (now - self.faded_at).max(0) as f64 / 1000.0;
        let factor = (-elapsed / MEMORY_SECONDS).exp();
        (self.seconds, self.faded_at) = ((self.seconds + elapsed) * factor, now);
        self.total.fade(factor);
        self.keys.fade(factor, |key| key.counts.fade(factor));
        self.prefixes.fade(factor, |prefix| prefix.fade(factor));
    }
}
