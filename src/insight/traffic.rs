//! What the sampled commands did, by key and by prefix. Counts fade, so they tell of about the last
//! ten seconds.

use rand::{Rng, RngExt};

use super::prefix::Prefixes;
use super::sketch::{LONGEST_NAME, Sketch};
use crate::base::clock::Millis;
use crate::keyspace::{Key, Keyspace};

/// Counts fade to 1/e in so many seconds.
const MEMORY_SECONDS: f64 = 10.0;
const LEAST_SAMPLES: f64 = 5.0;
/// When a missed key is looked for again, from the miss. After the last look it counts as unfilled.
const LOOKS: [Millis; 3] = [200, 1000, UNFILLED_AFTER];
pub(super) const UNFILLED_AFTER: Millis = 3000;
const MOST_FOLLOWED_A_TICK: usize = 32;
/// Misses are "at once" within this time, with no hit between them.
const CROWD_MILLIS: Millis = 1000;
pub(super) const LEAST_CROWD: usize = 8;
pub(super) const MOST_CROWD: usize = 64;
/// A crowd counts only at a key that had so many hits.
const LEAST_HITS_BEFORE_CROWD: f64 = 20.0;

/// What a command did with one key.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// With the key's deadline, as is a write.
    Hit(Option<Millis>),
    Miss,
    Write(Option<Millis>),
    Removal,
    /// A write that changed nothing, such as a failed SET NX.
    Attempt,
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
    fn add(&mut self, access: Access, weight: f64) {
        *match access {
            Access::Hit(_) => &mut self.hits,
            Access::Miss => &mut self.misses,
            _ => &mut self.writes,
        } += weight;
        self.samples += 1.0;
    }

    fn fade(&mut self, factor: f64) {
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

    /// As a cached value is, and a lock or a counter is not.
    pub fn is_mostly_read(&self) -> bool {
        self.writes * 20.0 < self.hits
    }
}

#[derive(Default)]
pub(super) struct KeyTraffic {
    pub counts: Counts,
    /// The deadline that it last had, and when that was first seen.
    pub deadline: Option<(Millis, Millis)>,
    /// The clients that have missed it since `missed_at`.
    missers: Vec<u64>,
    missed_at: Millis,
    /// The most clients that missed it at once, since the counts last faded.
    pub crowd: usize,
}

impl KeyTraffic {
    fn follow(&mut self, access: Access, client: u64, now: Millis) {
        match access {
            Access::Hit(deadline) | Access::Write(deadline) => {
                self.missers.clear();
                if deadline != self.deadline.map(|(known, _)| known) {
                    self.deadline = deadline.map(|deadline| (deadline, now));
                }
            }
            Access::Miss
                if self.counts.hits >= LEAST_HITS_BEFORE_CROWD && self.counts.is_mostly_read() =>
            {
                if self.missers.is_empty() || now - self.missed_at > CROWD_MILLIS {
                    self.missers.clear();
                    self.missed_at = now;
                }
                if self.missers.len() < MOST_CROWD && !self.missers.contains(&client) {
                    self.missers.push(client);
                }
                self.crowd = self.crowd.max(self.missers.len());
            }
            _ => {}
        }
    }
}

#[derive(Default)]
pub(super) struct PrefixTraffic {
    pub counts: Counts,
    /// Deletions, and writes that expire before the last look. Each may hide a write from the looks.
    pub fleeting: f64,
    /// The followed misses that a write did and did not follow.
    pub filled: f64,
    pub unfilled: f64,
}

/// A sampled miss. The write that follows it is seldom sampled too, so the key is looked up instead.
struct Followed {
    database: usize,
    key: Box<[u8]>,
    missed_at: Millis,
    looks: usize,
}

pub(super) struct Traffic {
    pub keys: Sketch<KeyTraffic>,
    /// Of all databases together, under database 0.
    pub prefixes: Sketch<PrefixTraffic>,
    pub total: Counts,
    followed: Vec<Followed>,
    followed_this_tick: usize,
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
            followed: Vec::new(),
            followed_this_tick: 0,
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
        let (database, now) = (db.selected(), db.now());
        self.total.add(access, weight);
        if let Some((_, traffic)) = self.keys.add(database, key, weight) {
            traffic.counts.add(access, weight);
        }
        let is_fleeting = match access {
            Access::Write(Some(deadline)) => deadline - now <= UNFILLED_AFTER,
            _ => access == Access::Removal,
        };
        for prefix in Prefixes::of(key).iter() {
            if let Some((_, traffic)) = self.prefixes.add(0, prefix, weight) {
                traffic.counts.add(access, weight);
                traffic.fleeting += if is_fleeting { weight } else { 0.0 };
            }
        }
        let has_room = self.followed_this_tick < MOST_FOLLOWED_A_TICK && key.len() <= LONGEST_NAME;
        if access == Access::Miss && has_room {
            self.followed_this_tick += 1;
            self.followed.push(Followed { database, key: key.into(), missed_at: now, looks: 0 });
        }
    }

    /// Keeps up with the deadline of a counted key, and with who misses it.
    pub fn follow(
        &mut self,
        db: &Keyspace,
        key: &[u8],
        access: Access,
        client: u64,
    ) -> Option<&KeyTraffic> {
        let traffic = self.keys.get_mut(db.selected(), key)?;
        traffic.follow(access, client, db.now());
        Some(traffic)
    }

    /// Looks for the missed keys whose time has come.
    pub fn look_again(&mut self, db: &Keyspace) {
        self.followed_this_tick = 0;
        self.followed.retain_mut(|miss| {
            if (0..LOOKS[miss.looks]).contains(&(db.now() - miss.missed_at)) {
                return true;
            }
            miss.looks += 1;
            let stored = db.databases()[miss.database].entries().get(Key::new(&miss.key));
            // An entry that had expired by then may not have been deleted yet.
            let is_filled = stored
                .is_some_and(|stored| stored.deadline().is_none_or(|end| end > miss.missed_at));
            if !is_filled && miss.looks < LOOKS.len() {
                return true;
            }
            for prefix in Prefixes::of(&miss.key).iter() {
                if let Some(traffic) = self.prefixes.get_mut(0, prefix) {
                    *if is_filled { &mut traffic.filled } else { &mut traffic.unfilled } += 1.0;
                }
            }
            false
        });
    }

    pub fn fade(&mut self, now: Millis) {
        let elapsed = (now - self.faded_at).max(0) as f64 / 1000.0;
        let factor = (-elapsed / MEMORY_SECONDS).exp();
        (self.seconds, self.faded_at) = ((self.seconds + elapsed) * factor, now);
        self.total.fade(factor);
        self.keys.fade(factor, |key| {
            key.counts.fade(factor);
            key.crowd = 0;
        });
        self.prefixes.fade(factor, |prefix| {
            prefix.counts.fade(factor);
            for count in [&mut prefix.fleeting, &mut prefix.filled, &mut prefix.unfilled] {
                *count *= factor;
            }
        });
    }
}
