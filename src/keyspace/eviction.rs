//! Choosing the keys to give up when memory is short.
//!
//! A hand goes round each database in hash order, which is random with regard to use. Of each few
//! hundred keys that it passes, the worst one in `maxmemory-samples` is put in a pool, to be evicted
//! as room is needed. Neighbours share buckets and are fetched together, and unlike random picks
//! the hand overlooks no key for long. Under a volatile policy it skips the zones with no deadline.

use std::mem;
use std::ops::Range;

use rand::{Rng, RngExt};

use super::deadlines::noted;
use super::expiry::is_expired;
use super::usage::Usage;
use super::{Database, Event, Key, Keyspace};
use crate::base::clock::Millis;
use crate::base::memory;
use crate::config::{Config, EvictionPolicy, Ranking};
use crate::types::Stored;
use crate::types::hash::Hash;

/// Keys that are compared at once.
const SAMPLE: usize = 256;
/// Keys that one search for deadlines looks at in a database.
const LONGEST_SEARCH: usize = 4096;
/// With fewer samples for each victim, the hand would leave stretches of the table empty.
const FEWEST_SAMPLES: usize = 3;
/// Members by which the size of a big value is judged.
const FOOTPRINT_SAMPLES: usize = 8;

struct Victim {
    rank: i64,
    database: usize,
    /// Where its name is in the pool's `names`.
    name: Range<usize>,
}

pub(super) struct Pool {
    policy: EvictionPolicy,
    samples: usize,
    /// The worst is last.
    victims: Vec<Victim>,
    names: Vec<u8>,
}

impl Pool {
    pub(super) fn new(policy: EvictionPolicy, samples: usize) -> Self {
        let samples = samples.max(FEWEST_SAMPLES);
        Self { policy, samples, victims: Vec::new(), names: Vec::new() }
    }
}

/// The lower a key's rank, the sooner it goes. Only a use or a change raises it.
#[inline]
fn rank(ranking: Ranking, usage: &Usage, stored: &Stored, now: Millis) -> i64 {
    let stamp = stored.stamp();
    match ranking {
        Ranking::LastUse | Ranking::LastChange => usage.last_use(stamp, now),
        Ranking::Frequency => {
            (i64::from(usage.frequency(stamp, now)) << 48) + usage.last_use(stamp, now)
        }
        Ranking::Deadline => stored.deadline().unwrap_or(Millis::MAX),
        Ranking::Random => 0,
    }
}

impl Database {
    fn candidates(&self, policy: EvictionPolicy) -> usize {
        if policy.is_volatile() { self.expiring() } else { self.entries.len() }
    }

    /// Moves the hand past about `count` keys.
    fn sample<'a>(&'a mut self, count: usize, mut take: impl FnMut(&'a Stored)) {
        let mut taken = 0;
        while taken < count {
            self.hand = self.entries.scan(self.hand, count - taken, |stored| {
                taken += 1;
                take(stored);
            });
        }
    }

    /// Moves the hand past about `count` keys that have a deadline, or as far as is quick.
    fn sample_expiring<'a>(&'a mut self, count: usize, mut take: impl FnMut(&'a Stored)) {
        let (mut taken, mut looked_at, len) = (0, 0, self.entries.len());
        while taken < count && looked_at < LONGEST_SEARCH {
            looked_at += 1;
            let Some(zone) = self.deadlines.take_noted(self.hand, len) else {
                self.hand = 0;
                continue;
            };
            let mut earliest = Millis::MAX;
            self.entries.visit(zone.start, zone.end, |stored| {
                looked_at += 1;
                earliest = earliest.min(Hash::earliest_deadline(stored).unwrap_or(Millis::MAX));
                if let Some(deadline) = stored.deadline() {
                    earliest = earliest.min(noted(deadline));
                    taken += 1;
                    take(stored);
                }
            });
            self.deadlines.note(zone.start, earliest, len);
            self.hand = zone.end;
        }
    }
}

impl Keyspace {
    /// Takes in the settings for eviction.
    pub fn configure_eviction(&mut self, config: &Config) {
        let policy =
            if config.evicts() { config.maxmemory_policy } else { EvictionPolicy::NoEviction };
        self.pool = Pool::new(policy, config.maxmemory_samples);
        self.configure_usage(config);
    }

    fn candidates(&self) -> usize {
        match self.pool.policy {
            EvictionPolicy::NoEviction => 0,
            policy => self.databases.iter().map(|database| database.candidates(policy)).sum(),
        }
    }

    /// Whether there is garbage to free, or a key that the policy allows to be evicted.
    pub fn can_shed(&self) -> bool {
        !self.garbage.is_empty() || self.candidates() > 0
    }

    /// One short step of freeing garbage, or else of eviction. Returns about how many bytes it
    /// freed, or `None` if there is nothing to free.
    #[inline]
    pub fn shed_some(&mut self, random: &mut impl Rng) -> Option<usize> {
        if !self.garbage.is_empty() {
            let before = memory::used();
            self.free_some();
            return Some(before.saturating_sub(memory::used()));
        }
        if self.pool.victims.is_empty() && !self.fill_pool(random) {
            return None;
        }
        let Some(Victim { rank, database, name }) = self.pool.victims.pop() else { return Some(0) };
        let mut names = mem::take(&mut self.pool.names);
        let freed = self.within(database, |keyspace| keyspace.evict(Key::new(&names[name]), rank));
        if self.pool.victims.is_empty() {
            names.clear();
            names.shrink_to(16 << 10);
        }
        self.pool.names = names;
        // What has become garbage counts as it is freed.
        Some(if self.garbage.is_empty() { freed } else { 0 })
    }

    /// Spares a key that has been used, or has lost its deadline, since it was ranked.
    #[inline]
    fn evict(&mut self, key: Key, old_rank: i64) -> usize {
        let (policy, now) = (self.pool.policy, self.now);
        let Some(stored) = self.databases[self.selected].entries.get(key) else { return 0 };
        let footprint = stored.footprint(FOOTPRINT_SAMPLES);
        if is_expired(stored, now) {
            self.expire(key);
        } else if rank(policy.ranking(), &self.usage, stored, now) <= old_rank
            && (stored.deadline().is_some() || !policy.is_volatile())
        {
            self.snapshot.note_eviction(stored, footprint);
            self.stats.evicted_keys += u64::from(self.give_up(key, Event::EVICTED));
        } else {
            return 0;
        }
        footprint
    }

    /// False if there is no key to choose from.
    #[inline(never)]
    fn fill_pool(&mut self, random: &mut impl Rng) -> bool {
        let (total, policy, now) = (self.candidates(), self.pool.policy, self.now);
        if total == 0 {
            return false;
        }
        let (ranking, wanted) = (policy.ranking(), total.min(SAMPLE));
        let mut sample: Vec<(i64, usize, &Stored)> = Vec::with_capacity(wanted + wanted / 2);
        // Each database gives its share, and chance rounds the shares.
        let mut remainder = random.random_range(0..total);
        for (index, database) in self.databases.iter_mut().enumerate() {
            remainder += wanted * database.candidates(policy);
            if remainder < total {
                continue;
            }
            let share = remainder / total;
            remainder %= total;
            let take = |stored| {
                let order = match ranking {
                    Ranking::Random => random.random(),
                    _ => rank(ranking, &self.usage, stored, now),
                };
                sample.push((order, index, stored));
            };
            if policy.is_volatile() {
                database.sample_expiring(share, take);
            } else {
                database.sample(share, take);
            }
        }
        let count = sample.len().div_ceil(self.pool.samples);
        if count < sample.len() {
            sample.select_nth_unstable_by_key(count, |&(order, ..)| order);
        }
        sample[..count].sort_unstable_by_key(|&(order, ..)| order);
        for &(_, database, stored) in sample[..count].iter().rev() {
            let (rank, start) = (rank(ranking, &self.usage, stored, now), self.pool.names.len());
            self.pool.names.extend_from_slice(stored.key());
            self.pool.victims.push(Victim { rank, database, name: start..self.pool.names.len() });
        }
        true
    }
}

#[cfg(test)]
#[path = "eviction_tests.rs"]
mod tests;
