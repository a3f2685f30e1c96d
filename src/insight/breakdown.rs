//! The life of a much-read key: whether it is renewed in time, and who misses it when it is gone.

use super::access::{Access, Counts};
use super::sketch::{Slot, highest};
use super::traffic::Traffic;
use crate::base::clock::Millis;
use crate::engine::AWAITED_MILLIS;

const LEAST_HITS: f64 = 20.0;
const LEAST_HOT_READS_A_SECOND: f64 = 50.0;
const MOST_HOT_KEYS: usize = 16;
const SOON_MILLIS: Millis = 30_000;
/// A deadline that was seen to move more lately is taken to be one that slides.
const SETTLED_MILLIS: Millis = 2000;

/// Misses are "at once" within this time, with no hit between them.
const CROWD_MILLIS: Millis = 1000;
const LEAST_CROWD: usize = 8;
const MOST_CROWD: usize = 64;
/// A crowd is remembered for so long, so that crowds which recur make one finding that holds.
const CROWD_KEPT_MILLIS: Millis = 15_000;
/// A key is awaited from so long before its deadline, which outlasts the time between reviews.
const AWAITED_AHEAD_MILLIS: Millis = 1500;

/// Keys, each with the time from which every batch that names it is shown. A crowd lasts too short a
/// time to be drawn.
type Awaited = Vec<(Box<[u8]>, Millis)>;

#[derive(Clone, Copy)]
struct Lease {
    deadline: Millis,
    seen_since: Millis,
    /// The least time that the key had left when it was renewed, or else when it was first seen.
    margin: Millis,
}

#[derive(Default)]
pub(super) struct KeyTraffic {
    pub counts: Counts,
    lease: Option<Lease>,
    is_absent: bool,
    was_drained: bool,
    /// The clients that have missed it since `missed_at`.
    missers: Vec<u64>,
    missed_at: Millis,
    /// The size and time of the latest crowd.
    crowd: Option<(usize, Millis)>,
}

impl KeyTraffic {
    /// As a cached value is, and a lock, a counter or a queue is not. Each miss excuses a refill.
    fn is_cached(&self) -> bool {
        let Counts { hits, misses, writes, .. } = self.counts;
        let is_much_read = hits >= LEAST_HITS && self.counts.is_telling();
        is_much_read && (writes - misses) * 20.0 < hits && !self.was_drained
    }

    /// Its deadline, if that is near and no renewal is to be expected.
    pub fn nearing_deadline(&self, now: Millis) -> Option<Millis> {
        let Lease { deadline, seen_since, margin } = self.lease?;
        let is_near = (1..=SOON_MILLIS.min(margin / 2)).contains(&(deadline - now));
        (is_near && now - seen_since >= SETTLED_MILLIS).then_some(deadline)
    }

    /// How many clients lately missed it at once, if they were many.
    pub fn crowd(&self, now: Millis) -> Option<usize> {
        self.crowd.filter(|(_, time)| now - time < CROWD_KEPT_MILLIS).map(|(size, _)| size)
    }

    /// Takes in an access, and starts or stops awaiting the key as that calls for.
    pub fn follow(
        &mut self,
        key: &[u8],
        access: Access,
        client: u64,
        now: Millis,
        awaited: &mut Awaited,
    ) {
        match access {
            Access::Hit(deadline) | Access::Write(deadline) => {
                self.see_present(deadline, now);
                awaited.retain(|(name, from)| **name != *key || Some(*from) == deadline);
            }
            Access::Drain => self.was_drained = true,
            Access::Miss | Access::Deletion if self.is_cached() => {
                if !std::mem::replace(&mut self.is_absent, true) {
                    awaited.retain(|(name, _)| **name != *key);
                    if awaited.len() < MOST_HOT_KEYS {
                        awaited.push((key.into(), now));
                    }
                }
                if access == Access::Miss {
                    self.see_miss(client, now);
                }
                if self.missers.len() == MOST_CROWD {
                    awaited.retain(|(name, _)| **name != *key);
                }
            }
            _ => {}
        }
    }

    fn see_present(&mut self, deadline: Option<Millis>, now: Millis) {
        self.missers.clear();
        self.is_absent = false;
        if deadline != self.lease.map(|lease| lease.deadline) {
            let renewed = self.lease.filter(|old| old.deadline > now);
            let most = renewed.map_or(Millis::MAX, |old| old.margin.min(old.deadline - now));
            self.lease = deadline.map(|deadline| Lease {
                deadline,
                seen_since: now,
                margin: most.min(deadline - now),
            });
        }
    }

    fn see_miss(&mut self, client: u64, now: Millis) {
        if self.missers.is_empty() || now - self.missed_at > CROWD_MILLIS {
            self.missers.clear();
            self.missed_at = now;
        }
        if self.missers.len() < MOST_CROWD && !self.missers.contains(&client) {
            self.missers.push(client);
            if self.missers.len() >= LEAST_CROWD {
                self.crowd = Some((self.missers.len(), now));
            }
        }
    }
}

/// The hottest keys that have a deadline, and are read as cached values are.
pub(super) fn hot_cached_keys(traffic: &Traffic, now: Millis) -> Vec<&Slot<KeyTraffic>> {
    let least = LEAST_HOT_READS_A_SECOND * traffic.seconds(now);
    let hot = traffic.keys.iter().filter(|Slot { figures: key, .. }| {
        key.counts.reads() >= least && key.is_cached() && key.lease.is_some()
    });
    highest(hot, MOST_HOT_KEYS, |slot| slot.figures.counts.reads())
}

/// Awaits the hot keys that will expire before the next review.
pub(super) fn await_expiries(traffic: &Traffic, now: Millis, awaited: &mut Awaited) {
    for Slot { name, figures, .. } in hot_cached_keys(traffic, now) {
        if let Some(Lease { deadline, .. }) = figures.lease
            && (0..AWAITED_AHEAD_MILLIS).contains(&(deadline - now))
            && awaited.len() < MOST_HOT_KEYS
            && awaited.iter().all(|(other, _)| **other != **name)
        {
            awaited.push((name[..].into(), deadline));
        }
    }
}

/// Every batch is searched for the awaited keys, so none stays longer than it is of use.
pub(super) fn end_overdue_waits(now: Millis, awaited: &mut Awaited) {
    awaited.retain(|(_, from)| (-AWAITED_AHEAD_MILLIS..AWAITED_MILLIS).contains(&(now - from)));
}
