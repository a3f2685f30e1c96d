//! The stamp in each entry that tells when, or how often, its key was used.
//!
//! A stamp says which of three forms it has, so it stays meaningful when the policy changes:
//!
//! | Form | Bits | Written under |
//! |---|---|---|
//! | Coarse | `0`, 24 of seconds | Any policy that does not go by use |
//! | Fine | `10`, 23 of 4 ms ticks | LRU and LRM, as a busy cache can turn over within a second |
//! | Counted | `11`, 15 of minutes, 8 of a logarithmic counter | LFU |
//!
//! Fine stamps span nine hours, so every few hours a walk turns the old ones into coarse ones.

use std::cell::RefCell;
use std::mem;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::{Key, Keyspace};
use crate::base::clock::Millis;
use crate::config::{Config, Ranking};
use crate::types::{Stored, Use};

const SECONDS: i64 = 1 << 24;
const TICKS: i64 = 1 << 23;
const MINUTES: i64 = 1 << 15;
const FINE: u32 = 0b10 << 23;
const COUNTED: u32 = 0b11 << 23;
const TICK: Millis = 4;
const MINUTE: Millis = 60_000;
/// A new key's counter, which gives it time to be used before it is the rarest.
const FIRST_COUNT: u8 = 5;
/// Keys that one step of the walk looks at.
const WALK_STEP: usize = 512;

#[derive(Clone)]
pub(super) struct Usage {
    /// What a key that is made now is stamped with.
    pub(super) stamp: u32,
    /// False for a client that leaves stamps alone.
    is_on: bool,
    /// Whether any use just writes `stamp`.
    is_plain: bool,
    ranking: Ranking,
    log_factor: u64,
    decay_minutes: i64,
    random: RefCell<SmallRng>,
    /// No fine stamp is older than this tick. `None` until the first.
    first_tick: Option<i64>,
    aging: Option<Aging>,
}

/// A walk that leaves no fine stamp older than `first_tick`.
#[derive(Clone)]
struct Aging {
    first_tick: i64,
    database: usize,
    cursor: u64,
}

/// Reads stamps on any thread. They must be no newer than it is.
pub struct Gauge {
    usage: Usage,
    now: Millis,
}

impl Gauge {
    /// `None` under a policy that does not go by use.
    #[inline]
    pub fn read(&self, stamp: u32) -> Option<Use> {
        let Self { usage, now } = self;
        match usage.ranking {
            Ranking::Random | Ranking::Deadline => None,
            Ranking::Frequency => Some(Use::Count(usage.frequency(stamp, *now))),
            Ranking::LastUse | Ranking::LastChange => {
                Some(Use::IdleSeconds(usage.idle_seconds(stamp, *now)))
            }
        }
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            stamp: 0,
            is_on: true,
            is_plain: true,
            ranking: Ranking::Random,
            log_factor: 0,
            decay_minutes: 0,
            random: RefCell::new(SmallRng::seed_from_u64(0)),
            first_tick: None,
            aging: None,
        }
    }
}

fn coarse(time: Millis) -> u32 {
    ((time / 1000) & (SECONDS - 1)) as u32
}

fn counted(time: Millis, count: u8) -> u32 {
    COUNTED | (((time / MINUTE) & (MINUTES - 1)) as u32) << 8 | u32::from(count)
}

/// The latest time up to `now` at which a clock with this `period` showed `reading`.
#[inline]
fn latest(now: i64, reading: u32, period: i64) -> i64 {
    now - ((now - i64::from(reading)) & (period - 1))
}

impl Usage {
    #[inline]
    pub(super) fn set_now(&mut self, now: Millis) {
        self.stamp = match self.ranking {
            Ranking::Random | Ranking::Deadline => coarse(now),
            Ranking::Frequency => counted(now, FIRST_COUNT),
            Ranking::LastUse | Ranking::LastChange => {
                let tick = now / TICK;
                let is_in_span =
                    (0..TICKS).contains(&(tick - *self.first_tick.get_or_insert(tick)));
                if is_in_span { FINE | (tick & (TICKS - 1)) as u32 } else { coarse(now) }
            }
        };
    }

    #[inline(always)]
    pub(super) fn note_use(&self, stored: &Stored, now: Millis, is_write: bool) {
        if self.is_plain {
            stored.set_stamp(self.stamp);
        } else {
            self.note_use_by_policy(stored, now, is_write);
        }
    }

    #[inline(never)]
    fn note_use_by_policy(&self, stored: &Stored, now: Millis, is_write: bool) {
        match self.ranking {
            Ranking::LastChange if is_write => stored.set_stamp(self.stamp),
            Ranking::Frequency if self.is_on => {
                let count = self.frequency(stored.stamp(), now);
                let odds = u64::from(count.saturating_sub(FIRST_COUNT)) * self.log_factor;
                let rises = self.random.borrow_mut().random_range(0..=odds) == 0;
                stored
                    .set_stamp(self.stamp & !0xff | u32::from(count.saturating_add(rises.into())));
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn last_use(&self, stamp: u32, now: Millis) -> Millis {
        match stamp & COUNTED {
            COUNTED => latest(now / MINUTE, stamp >> 8, MINUTES) * MINUTE,
            FINE => latest(self.first_tick.unwrap_or(0) + TICKS - 1, stamp, TICKS) * TICK,
            _ => latest(now / 1000, stamp, SECONDS) * 1000,
        }
    }

    fn idle_seconds(&self, stamp: u32, now: Millis) -> u32 {
        ((now - self.last_use(stamp, now)).max(0) / 1000) as u32
    }

    /// The counter, less one for each `lfu-decay-time` since the last use.
    #[inline]
    pub(super) fn frequency(&self, stamp: u32, now: Millis) -> u8 {
        let count = if stamp & COUNTED == COUNTED { stamp as u8 } else { FIRST_COUNT };
        let idle_minutes = now / MINUTE - self.last_use(stamp, now) / MINUTE;
        if self.decay_minutes == 0 || idle_minutes < self.decay_minutes {
            return count;
        }
        count.saturating_sub((idle_minutes / self.decay_minutes).min(255) as u8)
    }

    /// Keeps the walk from missing a database that changes places.
    pub(super) fn databases_swapped(&mut self, first: usize, second: usize) {
        if let Some(aging) = &mut self.aging
            && (first.min(second)..=first.max(second)).contains(&aging.database)
        {
            (aging.database, aging.cursor) = (first.min(second), 0);
        }
    }
}

impl Keyspace {
    pub(super) fn configure_usage(&mut self, config: &Config) {
        self.usage.ranking = config.maxmemory_policy.ranking();
        self.usage.log_factor = config.lfu_log_factor;
        self.usage.decay_minutes = config.lfu_decay_time;
        self.usage.set_now(self.now);
        self.set_stamping(self.usage.is_on);
    }

    /// Says whether commands count as uses of their keys, and returns whether they did.
    #[inline]
    pub fn set_stamping(&mut self, is_on: bool) -> bool {
        self.usage.is_plain =
            is_on && !matches!(self.usage.ranking, Ranking::Frequency | Ranking::LastChange);
        mem::replace(&mut self.usage.is_on, is_on)
    }

    /// Whether stamps hold how often keys are used, rather than when.
    pub fn counts_uses(&self) -> bool {
        self.usage.ranking == Ranking::Frequency
    }

    pub fn idle_seconds(&self, stored: &Stored) -> u32 {
        self.usage.idle_seconds(stored.stamp(), self.now)
    }

    pub fn frequency(&self, stored: &Stored) -> u8 {
        self.usage.frequency(stored.stamp(), self.now)
    }

    pub fn gauge(&self) -> Gauge {
        Gauge { usage: self.usage.clone(), now: self.now }
    }

    /// Makes a key look unused for that long, or for as long as a stamp can tell, unless uses are
    /// counted.
    pub fn set_idle_seconds(&self, key: Key, seconds: u64) {
        if let Some(stored) = self.peek_any(key).filter(|_| !self.counts_uses()) {
            stored.set_stamp(coarse(self.now - seconds.min(SECONDS as u64 - 1) as Millis * 1000));
        }
    }

    /// Sets a key's counter, if uses are counted.
    pub fn set_frequency(&self, key: Key, count: u8) {
        if let Some(stored) = self.peek_any(key).filter(|_| self.counts_uses()) {
            stored.set_stamp(counted(self.now, count));
        }
    }

    /// One short step of making old fine stamps coarse. False when there is nothing to do.
    pub fn age_some(&mut self) -> bool {
        let (usage, now) = (&mut self.usage, self.now);
        let is_due = usage.first_tick.is_some_and(|first| now / TICK - first > TICKS / 2);
        let start = is_due.then_some(Aging { first_tick: now / TICK, database: 0, cursor: 0 });
        let Some(mut aging) = usage.aging.take().or(start) else { return false };
        let Some(database) = self.databases.get(aging.database) else {
            usage.first_tick = Some(aging.first_tick);
            usage.set_now(now);
            return false;
        };
        aging.cursor = database.entries.scan(aging.cursor, WALK_STEP, |stored| {
            let time = usage.last_use(stored.stamp(), now);
            if stored.stamp() & COUNTED == FINE && time / TICK < aging.first_tick {
                stored.set_stamp(coarse(time));
            }
        });
        aging.database += usize::from(aging.cursor == 0);
        usage.aging = Some(aging);
        true
    }
}
