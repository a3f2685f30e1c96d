//! The three troubles of a cache, recognised from the samples and put into words.

use super::breakdown::{KeyTraffic, hot_cached_keys};
use super::census::Census;
use super::penetration::UNFILLED_AFTER;
use super::prefix::{literal_start, parent};
use super::sketch::{Slot, highest};
use super::traffic::Traffic;
use crate::base::clock::Millis;
use crate::base::words::quote;
use crate::engine::acl::User;
use crate::keyspace::{Key, Keyspace};

/// A finding stays listed for so long after it last held.
const KEPT_MILLIS: Millis = 5 * 60_000;
const MOST_KEPT: usize = 32;
const MOST_OF_A_KIND: usize = 8;
/// Of all reads, for a key whose expiry is worth a warning.
const LEAST_HOT_SHARE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    Penetration,
    Avalanche,
    Breakdown,
}

impl Trouble {
    pub const ALL: [Self; 3] = [Self::Penetration, Self::Avalanche, Self::Breakdown];

    pub fn name(self) -> &'static str {
        ["penetration", "avalanche", "breakdown"][self as usize]
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Penetration => {
                "Cache the answer 'not found' with a short TTL, or check a Bloom filter \
                 (BF.EXISTS) before asking the database. Refuse ids that cannot be valid."
            }
            Self::Avalanche => {
                "Add a random part to each TTL, such as up to a fifth of it, so that the keys \
                 do not expire at once. EXPIRE can spread those that are already stored."
            }
            Self::Breakdown => {
                "Refresh the key before it expires, or store it with no TTL and replace it in the \
                 background. On a miss, let one client rebuild it under a lock (SET NX EX)."
            }
        }
    }
}

#[derive(Clone, PartialEq)]
pub enum Subject {
    Key { database: usize, name: Vec<u8> },
    Prefix(Vec<u8>),
    Keyspace,
}

impl Subject {
    /// The key or prefix. It is empty for keys with no prefix, and `*` for keys of many.
    pub fn name(&self) -> &[u8] {
        match self {
            Self::Key { name, .. } | Self::Prefix(name) => name,
            Self::Keyspace => b"*",
        }
    }

    pub(super) fn is_visible_to(&self, user: &User) -> bool {
        match self {
            Self::Key { name, .. } => user.may_read(name),
            _ => user.may_read_all_under(literal_start(self.name())),
        }
    }

    fn in_words(&self) -> String {
        match self {
            Self::Key { database: 0, name } => quoted(name),
            Self::Key { database, name } => format!("{} in database {database}", quoted(name)),
            Self::Prefix(name) if name.is_empty() => "keys with no prefix".into(),
            Self::Prefix(name) => format!("keys under {}", quoted(name)),
            Self::Keyspace => "keys of several prefixes".into(),
        }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub trouble: Trouble,
    pub subject: Subject,
    pub title: &'static str,
    pub evidence: String,
    pub first_seen: Millis,
    pub last_seen: Millis,
    /// Whether it held when the samples were last looked at.
    pub is_current: bool,
}

/// Those that hold or lately did, current ones first.
#[derive(Default)]
pub(super) struct Findings {
    pub list: Vec<Finding>,
    now: Millis,
}

impl Findings {
    pub fn review(&mut self, db: &Keyspace, traffic: &Traffic, census: &Census) {
        self.now = db.now();
        self.list.retain(|finding| (db.now() - finding.last_seen).abs() < KEPT_MILLIS);
        self.list.iter_mut().for_each(|finding| finding.is_current = false);
        self.find_crowds(traffic);
        self.find_expiring_hot_keys(db, traffic);
        self.find_unfilled_misses(traffic);
        self.find_spikes(census);
        self.list.sort_by_key(|finding| (!finding.is_current, -finding.last_seen));
        self.list.truncate(MOST_KEPT);
    }

    fn note(&mut self, trouble: Trouble, title: &'static str, subject: Subject, evidence: String) {
        let (first_seen, last_seen, is_current) = (self.now, self.now, true);
        let new = Finding { trouble, subject, title, evidence, first_seen, last_seen, is_current };
        match self.list.iter_mut().find(|old| old.title == title && old.subject == new.subject) {
            Some(old) if old.is_current => {}
            Some(old) => *old = Finding { first_seen: old.first_seen, ..new },
            None => self.list.push(new),
        }
    }

    fn find_unfilled_misses(&mut self, traffic: &Traffic) {
        let troubled = traffic
            .prefixes
            .iter()
            .filter_map(|slot| Some((slot, slot.figures.unfilled_misses()?)));
        let troubled = highest(troubled, 4 * MOST_OF_A_KIND, |&(_, unfilled)| unfilled);
        // A prefix is named only if longer ones do not account for most of its trouble.
        let named = troubled.iter().filter(|(slot, unfilled)| {
            let children =
                troubled.iter().filter(|(child, _)| parent(&child.name) == Some(&slot.name));
            children.map(|(_, unfilled)| unfilled).sum::<f64>() < unfilled / 2.0
        });
        for (slot, unfilled) in named.take(MOST_OF_A_KIND) {
            let subject = Subject::Prefix(slot.name.clone());
            let evidence = format!(
                "About {} reads a second of {} miss, and no write follows within {} seconds. That \
                 is {:.0}% of their reads, and each probably reaches your database.",
                roughly(unfilled / traffic.seconds(self.now)),
                subject.in_words(),
                UNFILLED_AFTER / 1000,
                100.0 * unfilled / slot.figures.counts.reads(),
            );
            self.note(
                Trouble::Penetration,
                "Requests for keys that never exist",
                subject,
                evidence,
            );
        }
    }

    fn find_spikes(&mut self, census: &Census) {
        for wave in census.waves.avalanches(self.now).take(MOST_OF_A_KIND) {
            let subject = wave.prefix.clone().map_or(Subject::Keyspace, Subject::Prefix);
            let evidence = format!(
                "About {} keys, {:.0}% of all, expire within {} seconds of each other, {}. Most \
                 are {}.",
                roughly(wave.keys),
                100.0 * wave.keys / census.latest.total.keys,
                wave.spike.width() / 1000,
                from_now(wave.spike.middle - self.now),
                subject.in_words(),
            );
            self.note(Trouble::Avalanche, "Many keys will expire together", subject, evidence);
        }
    }

    fn find_expiring_hot_keys(&mut self, db: &Keyspace, traffic: &Traffic) {
        for slot in hot_cached_keys(traffic, self.now) {
            let Some(deadline) = slot.figures.nearing_deadline(self.now) else { continue };
            let stored = db.databases()[slot.database].entries().get(Key::new(&slot.name));
            if stored.is_some_and(|stored| stored.deadline() == Some(deadline))
                && slot.figures.counts.reads() >= LEAST_HOT_SHARE * traffic.total.reads()
            {
                let (subject, reads) = (key_in(slot), slot.figures.counts.reads());
                let evidence = format!(
                    "{} is read about {} times a second, {:.0}% of all reads, and expires in {} s.",
                    subject.in_words(),
                    roughly(reads / traffic.seconds(self.now)),
                    100.0 * reads / traffic.total.reads(),
                    (deadline - self.now + 999) / 1000,
                );
                self.note(Trouble::Breakdown, "A hot key is about to expire", subject, evidence);
            }
        }
    }

    fn find_crowds(&mut self, traffic: &Traffic) {
        let missed = traffic.keys.iter();
        let missed = missed.filter_map(|slot| Some((slot, slot.figures.crowd(self.now)?)));
        for (slot, crowd) in
            highest(missed, MOST_OF_A_KIND, |(slot, _)| slot.figures.counts.reads())
        {
            let subject = key_in(slot);
            let evidence = format!(
                "At least {crowd} clients missed {} within a second, before any of them had \
                 stored it again. It is read about {} times a second.",
                subject.in_words(),
                roughly(slot.figures.counts.reads() / traffic.seconds(self.now)),
            );
            self.note(
                Trouble::Breakdown,
                "Many clients missed a hot key at once",
                subject,
                evidence,
            );
        }
    }
}

fn key_in(slot: &Slot<KeyTraffic>) -> Subject {
    Subject::Key { database: slot.database, name: slot.name.clone() }
}

/// Always in quotes, which set it off from the sentence around it.
fn quoted(name: &[u8]) -> String {
    let spelt = quote(name);
    if spelt.starts_with('"') { spelt } else { format!("'{spelt}'") }
}

/// To two significant digits, with commas.
fn roughly(number: f64) -> String {
    let unit = 10f64.powi(number.max(10.0).log10() as i32 - 1);
    let mut digits = format!("{:.0}", (number / unit).round() * unit);
    for end in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(end, ',');
    }
    digits
}

fn from_now(millis: Millis) -> String {
    match millis / 1000 {
        ..10 => "within seconds".into(),
        seconds @ ..120 => format!("in about {} seconds", (seconds + 5) / 10 * 10),
        seconds @ ..7200 => format!("in about {} minutes", (seconds + 30) / 60),
        seconds => format!("in about {} hours", (seconds + 1800) / 3600),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn estimates_are_rounded_and_grouped() {
        let shown = [0.2, 7.6, 123.0, 1249.0, 99_960.0, 12_345_678.0].map(super::roughly);
        assert_eq!(shown, ["0", "8", "120", "1,200", "100,000", "12,000,000"]);
    }
}
