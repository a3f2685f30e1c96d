//! Whether a write follows a miss. That write is seldom sampled too, so the key is looked up again.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::access::{Access, Counts};
use super::prefix::Prefixes;
use super::sketch::{LONGEST_NAME, Sketch};
use crate::base::clock::Millis;
use crate::keyspace::{Key, Keyspace};

/// When a missed key is looked for again, from the miss. After the last look it counts as unfilled.
const LOOKS: [Millis; 3] = [200, 1000, UNFILLED_AFTER];
pub(super) const UNFILLED_AFTER: Millis = 3000;
const MOST_FOLLOWED_A_TICK: usize = 32;

const LEAST_FOLLOWED: f64 = 16.0;
/// In the time that the counts cover, so about ten a second.
const LEAST_UNFILLED: f64 = 100.0;
const LEAST_UNFILLED_SHARE: f64 = 0.1;
/// So many more fleeting keys might have been caught, but for chance.
const CAUGHT_BY_LUCK: f64 = 10.0;

const FILTER_WORDS: usize = 1 << 14;
/// A fleeting key is remembered for at least so long, and at most twice that.
const FILTER_MILLIS: Millis = 4000;

/// Whether the access shows a key that may come and go between two looks.
fn is_fleeting(access: Access, now: Millis) -> bool {
    match access {
        Access::Write(Some(deadline)) => deadline - now <= UNFILLED_AFTER,
        _ => matches!(access, Access::Deletion | Access::Drain),
    }
}

#[derive(Default)]
pub(super) struct PrefixTraffic {
    pub counts: Counts,
    fleeting: f64,
    /// The followed misses that a write did and did not follow.
    filled: f64,
    unfilled: f64,
    /// For each sample of a fleeting key, others went undrawn. These sum how many, over the misses
    /// whose key was caught being fleeting, and over the unfilled ones.
    undrawn_if_caught: f64,
    undrawn_if_unfilled: f64,
}

/// What became of a followed miss.
#[derive(Clone, Copy)]
enum Outcome {
    Filled,
    Fleeting,
    Unfilled,
}

impl PrefixTraffic {
    pub fn add(&mut self, access: Access, now: Millis, weight: f64) {
        self.counts.add(access, weight);
        self.fleeting += if is_fleeting(access, now) { weight } else { 0.0 };
    }

    fn settle(&mut self, outcome: Outcome, weight: f64) {
        match outcome {
            Outcome::Filled => self.filled += 1.0,
            Outcome::Fleeting => {
                self.filled += 1.0;
                self.undrawn_if_caught += weight - 1.0;
            }
            Outcome::Unfilled => {
                self.unfilled += 1.0;
                self.undrawn_if_unfilled += weight - 1.0;
            }
        }
    }

    /// How many of its misses no write followed, if that is many.
    pub fn unfilled_misses(&self) -> Option<f64> {
        if self.unfilled < LEAST_FOLLOWED {
            return None;
        }
        let misses_each = self.counts.misses / (self.filled + self.unfilled);
        // A generous guess at the fleeting keys that pass for unfilled. It is zero if all is drawn.
        let hidden = 2.0 * self.undrawn_if_caught
            + CAUGHT_BY_LUCK * self.undrawn_if_unfilled / self.unfilled;
        let misses = self.unfilled * misses_each - self.fleeting.min(hidden * misses_each);
        (misses >= LEAST_UNFILLED.max(LEAST_UNFILLED_SHARE * self.counts.reads())).then_some(misses)
    }

    pub fn fade(&mut self, factor: f64) {
        self.counts.fade(factor);
        for count in [
            &mut self.fleeting,
            &mut self.filled,
            &mut self.unfilled,
            &mut self.undrawn_if_caught,
            &mut self.undrawn_if_unfilled,
        ] {
            *count *= factor;
        }
    }
}

/// A Bloom filter of the keys lately seen to be fleeting. Each word has a newer and an older half.
struct FleetingKeys {
    seed: u64,
    words: Vec<[u64; 2]>,
    aged_at: Millis,
}

impl FleetingKeys {
    /// The key's word, and its bits there.
    fn place(&self, database: usize, key: &[u8]) -> (usize, u64) {
        let hash = xxh3_64_with_seed(key, self.seed ^ database as u64);
        let bits = [32, 40, 48].iter().fold(0, |bits, shift| bits | 1 << ((hash >> shift) % 64));
        (hash as usize % FILTER_WORDS, bits)
    }

    fn insert(&mut self, database: usize, key: &[u8]) {
        let (word, bits) = self.place(database, key);
        self.words[word][0] |= bits;
    }

    fn contains(&self, database: usize, key: &[u8]) -> bool {
        let (word, bits) = self.place(database, key);
        self.words[word].iter().any(|half| half & bits == bits)
    }

    fn age(&mut self, now: Millis) {
        if !(0..FILTER_MILLIS).contains(&(now - self.aged_at)) {
            self.words.iter_mut().for_each(|word| *word = [0, word[0]]);
            self.aged_at = now;
        }
    }
}

struct Miss {
    database: usize,
    key: Box<[u8]>,
    time: Millis,
    weight: f64,
    is_poll: bool,
    looks: usize,
}

/// The sampled misses that are being followed.
pub(super) struct Misses {
    followed: Vec<Miss>,
    followed_this_tick: usize,
    fleeting: FleetingKeys,
}

impl Misses {
    pub fn new(now: Millis, seed: u64) -> Self {
        let fleeting = FleetingKeys { seed, words: vec![[0; 2]; FILTER_WORDS], aged_at: now };
        Self { followed: Vec::new(), followed_this_tick: 0, fleeting }
    }

    /// Takes in an access in the selected database, which was drawn with a chance of one in `weight`.
    pub fn add(&mut self, db: &Keyspace, key: &[u8], access: Access, weight: f64) {
        let (database, time, is_poll) = (db.selected(), db.now(), access == Access::EmptyPoll);
        let has_room = self.followed_this_tick < MOST_FOLLOWED_A_TICK && key.len() <= LONGEST_NAME;
        if is_fleeting(access, time) {
            self.fleeting.insert(database, key);
        } else if has_room && (is_poll || access == Access::Miss) {
            self.followed_this_tick += 1;
            self.followed.push(Miss { database, key: key.into(), time, weight, is_poll, looks: 0 });
        }
    }

    /// Looks for the missed keys whose time has come, and tells their prefixes what became of them.
    pub fn look_again(&mut self, db: &Keyspace, prefixes: &mut Sketch<PrefixTraffic>) {
        self.followed_this_tick = 0;
        self.followed.retain_mut(|miss| {
            if (0..LOOKS[miss.looks]).contains(&(db.now() - miss.time)) {
                return true;
            }
            miss.looks += 1;
            let stored = db.databases()[miss.database].entries().get(Key::new(&miss.key));
            // An entry that had expired by then may not have been deleted yet.
            let is_filled =
                stored.is_some_and(|stored| stored.deadline().is_none_or(|end| end > miss.time));
            let outcome = if is_filled || miss.is_poll {
                Outcome::Filled
            } else if miss.looks < LOOKS.len() {
                return true;
            } else if self.fleeting.contains(miss.database, &miss.key) {
                Outcome::Fleeting
            } else {
                Outcome::Unfilled
            };
            for prefix in Prefixes::of(&miss.key).iter() {
                if let Some(traffic) = prefixes.get_mut(0, prefix) {
                    traffic.settle(outcome, miss.weight);
                }
            }
            false
        });
        self.fleeting.age(db.now());
    }
}
