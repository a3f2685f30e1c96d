//! What the samples say, as plain data, for one user.

use super::Watch;
use super::access::living;
use super::biggest::BigKey;
use super::breakdown::KeyTraffic;
use super::census::{Survey, Tally};
use super::expiries::step_of;
use super::findings::Finding;
use super::prefix::{ancestors, literal_start};
use super::sketch::{Slot, highest};
use crate::base::clock::Millis;
use crate::engine::acl::User;
use crate::keyspace::Keyspace;

const KEYS_SHOWN: usize = 10;
const PREFIXES_SHOWN: usize = 100;
const TOP_PREFIXES_SHOWN: usize = 24;
const CHILDREN_SHOWN: usize = 10;
/// Of the keys, the memory or the traffic.
const LEAST_PREFIX_SHARE: f64 = 0.001;

pub struct HotKey {
    pub database: usize,
    pub name: Vec<u8>,
    pub uses_a_second: f64,
    pub hit_rate: Option<f64>,
    pub exists: bool,
    pub ttl: Option<Millis>,
}

pub struct Prefix {
    /// Empty for the keys that have none.
    pub name: Vec<u8>,
    /// How many of those before it in the list are above it in the tree.
    pub depth: usize,
    pub tally: Tally,
    pub uses_a_second: f64,
    pub hit_rate: Option<f64>,
}

/// Counts of the keys that expire in each step of `STEP_MILLIS`, from `start`.
pub struct Expiries {
    pub start: Millis,
    pub samples: Vec<u32>,
    /// How many keys each sample stands for.
    pub weight: usize,
}

pub struct Report {
    pub findings: Vec<Finding>,
    pub hot_keys: Vec<HotKey>,
    pub big_keys: Vec<BigKey>,
    /// The tree, each prefix before its children.
    pub prefixes: Vec<Prefix>,
    pub total: Tally,
    pub expiries: Expiries,
    /// The keys have changed much since they were counted, so the figures about them lag.
    pub is_counting: bool,
}

fn sees_prefix(user: Option<&User>, prefix: &[u8]) -> bool {
    user.is_none_or(|user| user.may_read_all_under(literal_start(prefix)))
}

impl Watch {
    /// With no user, nothing is hidden.
    pub(super) fn report(&self, db: &Keyspace, user: Option<&User>) -> Report {
        let may_read = |key: &[u8]| user.is_none_or(|user| user.may_read(key));
        let findings = self.findings.list.iter();
        let findings =
            findings.filter(|found| user.is_none_or(|user| found.subject.is_visible_to(user)));
        let big_keys = self.census.biggest.iter().filter(|key| may_read(&key.name));
        Report {
            findings: findings.cloned().collect(),
            hot_keys: self.hot_keys(db, may_read),
            big_keys: big_keys.take(KEYS_SHOWN).cloned().collect(),
            prefixes: self.tree(db.now(), user),
            total: self.census.latest.total,
            expiries: self.expiries(user),
            is_counting: self.census.is_outdated(db),
        }
    }

    fn expiries(&self, user: Option<&User>) -> Expiries {
        let Survey { stretches, prefixes, calendar, .. } = &self.census.latest;
        let mut samples = calendar.steps.clone();
        if !sees_prefix(user, b"") {
            samples.fill(0);
            // A key is in each of its prefixes, and counts for the shortest that is seen.
            let is_counted = |name| sees_prefix(user, name) && prefixes.get(0, name).is_some();
            let widest = prefixes
                .iter()
                .filter(|slot| is_counted(&slot.name) && !ancestors(&slot.name).any(is_counted));
            for &second in widest.flat_map(|slot| &slot.figures.deadlines) {
                samples[step_of(second)] += 1;
            }
        }
        Expiries { start: calendar.start, samples, weight: *stretches }
    }

    fn hot_keys(&self, db: &Keyspace, may_read: impl Fn(&[u8]) -> bool) -> Vec<HotKey> {
        let slots = self.traffic.keys.iter();
        let slots = slots.filter(|slot| slot.figures.counts.is_telling() && may_read(&slot.name));
        let describe = |Slot { database, name, figures }: &Slot<KeyTraffic>| {
            let deadline = living(db, *database, name).map(|stored| stored.deadline());
            HotKey {
                database: *database,
                name: name.clone(),
                uses_a_second: figures.counts.all() / self.traffic.seconds(db.now()),
                hit_rate: figures.counts.hit_rate(),
                exists: deadline.is_some(),
                ttl: deadline.flatten().map(|deadline| deadline - db.now()),
            }
        };
        highest(slots, KEYS_SHOWN, |slot| slot.figures.counts.all())
            .into_iter()
            .map(describe)
            .collect()
    }

    fn tree(&self, now: Millis, user: Option<&User>) -> Vec<Prefix> {
        let (survey, traffic) = (&self.census.latest, &self.traffic);
        let tally =
            |name| survey.prefixes.get(0, name).map_or_else(Tally::default, |branch| branch.tally);
        let counts = |name| {
            traffic
                .prefixes
                .get(0, name)
                .map(|figures| &figures.counts)
                .filter(|counts| counts.is_telling())
        };
        let uses = |name| counts(name).map_or(0.0, |counts| counts.all());
        let share = |name| {
            let (Tally { keys, bytes, .. }, total) = (tally(name), survey.total);
            let of_traffic = uses(name) / traffic.total.all().max(100.0);
            (keys / total.keys.max(1.0)).max(bytes / total.bytes.max(1.0)).max(of_traffic)
        };
        // A prefix that is only ever missed has no keys, and matters all the more.
        let asked_for = traffic.prefixes.iter().map(|slot| &slot.name[..]);
        let names = (survey.prefixes.iter().map(|slot| &slot.name[..]))
            .chain(asked_for.filter(|name| survey.prefixes.get(0, name).is_none()))
            .map(|name| (name, share(name)))
            .filter(|&(_, share)| share >= LEAST_PREFIX_SHARE)
            .filter(|(name, _)| sees_prefix(user, name));
        let names = highest(names, PREFIXES_SHOWN, |&(_, share)| share);
        // Ordered by figures that change slowly, so that rows keep their places.
        let names =
            highest(names.into_iter().map(|(name, _)| name), usize::MAX, |name| tally(name).bytes);
        let above = Vec::from_iter(names.iter().map(|name| {
            ancestors(name).find_map(|ancestor| names.iter().position(|&name| name == ancestor))
        }));
        let children = |of: Option<usize>, depth: usize| {
            let all = (0..names.len()).filter(|&index| above[index] == of);
            let most = if of.is_some() { CHILDREN_SHOWN } else { TOP_PREFIXES_SHOWN };
            let mut kept = highest(all, most, |&index| share(names[index]));
            kept.sort_unstable();
            kept.into_iter().rev().map(move |index| (index, depth))
        };
        let (mut tree, mut pending) = (Vec::new(), Vec::from_iter(children(None, 0)));
        while let Some((index, depth)) = pending.pop() {
            let name = names[index];
            tree.push(Prefix {
                name: name.into(),
                depth,
                tally: tally(name),
                uses_a_second: uses(name) / traffic.seconds(now),
                hit_rate: counts(name).and_then(|counts| counts.hit_rate()),
            });
            pending.extend(children(Some(index), depth + 1));
        }
        tree
    }
}
