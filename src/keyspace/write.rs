//! The one write path. Each way of changing a key ends in `changed`, and keeps the deadline index,
//! the use stamp, a running snapshot and the garbage right, so that no handler has to.

use std::mem;

use super::expiry::is_expired;
use super::{Event, Key, Keyspace};
use crate::base::clock::Millis;
use crate::resp::{Error, Result};
use crate::types::hash::Hash;
use crate::types::string::Text;
use crate::types::{Edit, Entry, Limits, Type};

impl Keyspace {
    #[inline]
    fn changed(&mut self, key: Key, event: Event) {
        self.changes += 1;
        self.journal.record(self.selected, key.bytes, event);
    }

    /// Counts a change to data that is kept outside the keys.
    pub fn count_change(&mut self) {
        self.changes += 1;
    }

    /// Counts what `change` does as one change, as Redis does for a move.
    #[inline]
    pub fn as_one_change<R>(&mut self, change: impl FnOnce(&mut Self) -> R) -> R {
        let before = self.changes;
        let result = change(self);
        self.changes = self.changes.min(before + 1);
        result
    }

    /// Adds a further event to a change, for a command that makes two.
    #[inline]
    pub fn announce(&mut self, key: Key, event: Event) {
        self.journal.record(self.selected, key.bytes, event);
    }

    /// Says that any key of a database may have changed.
    pub fn announce_database(&mut self, index: usize) {
        self.journal.record_database(index);
    }

    #[inline]
    fn overwritten(&mut self, key: Key, keeps_kind: bool) {
        self.announce(key, Event::OVERWRITTEN);
        if !keeps_kind {
            self.announce(key, Event::TYPE_CHANGED);
        }
    }

    /// Runs `change` on the entry of `key`, unless it is missing or has expired.
    #[inline(always)]
    pub(super) fn with_entry<R>(
        &mut self,
        key: Key,
        change: impl FnOnce(&mut Entry, &Limits) -> R,
    ) -> Option<R> {
        self.settle();
        let database = &mut self.databases[self.selected];
        let mut entry = database.entries.get_mut(key)?;
        if is_expired(&entry, self.horizon) {
            drop(entry);
            self.expire(key);
            return None;
        }
        self.snapshot.preserve(&database.walk, &mut entry);
        let (old_deadline, was_timed) = (entry.deadline(), Hash::is_timed(&entry));
        let result = change(&mut entry, &self.limits);
        self.usage.note_use(&entry, self.now, true);
        let (deadline, is_timed) = (entry.deadline(), Hash::is_timed(&entry));
        let earliest = if is_timed { Hash::earliest_deadline(&entry) } else { None };
        drop(entry);
        if was_timed || is_timed {
            database.timed_hash_changed(key, was_timed, is_timed, earliest);
        }
        if deadline != old_deadline {
            database.deadline_changed(key, old_deadline, deadline);
        }
        Some(result)
    }

    #[inline]
    fn add(&mut self, key: Key, entry: Entry) {
        entry.set_stamp(self.usage.stamp);
        self.snapshot.exempt(&entry);
        self.databases[self.selected].insert_new(key, entry);
        self.announce(key, Event::NEW);
    }

    /// Adds a key from a file, which is no change and no event. False if the key is taken.
    #[inline]
    pub fn add_loaded(&mut self, key: Key, entry: Entry) -> bool {
        let is_new = self.database().entries.get(key).is_none();
        if is_new {
            let is_observed = mem::take(&mut self.journal.is_observed);
            self.add(key, entry);
            self.journal.is_observed = is_observed;
        }
        is_new
    }

    /// Changes the value of `key`, which starts empty if it is missing and goes if it ends empty.
    /// `edit` must validate before it changes anything.
    #[inline(always)]
    pub fn update<T: Type, R>(
        &mut self,
        key: Key,
        event: Event,
        mut edit: impl FnMut(&mut Edit<T>) -> Result<R>,
    ) -> Result<R> {
        if let Some(result) = self.update_existing(key, event, &mut edit)? {
            return Ok(result);
        }
        let mut entry = Entry::new(key.bytes, T::KIND, None, &[]);
        let mut value = Edit::of_new_key(&mut entry, &self.limits);
        let result = edit(&mut value)?;
        if value.is_changed() && !T::is_gone(&entry) {
            self.add(key, entry);
            self.changed(key, event);
        }
        Ok(result)
    }

    /// As `update`, but a missing key stays missing and gives `None`.
    #[inline(always)]
    pub fn update_existing<T: Type, R>(
        &mut self,
        key: Key,
        event: Event,
        edit: impl FnOnce(&mut Edit<T>) -> Result<R>,
    ) -> Result<Option<R>> {
        let (mut changed, mut gone) = (false, false);
        let result = self.with_entry(key, |entry, limits| {
            if !entry.is(T::KIND) {
                return Err(Error::WrongType);
            }
            let mut value = Edit::new(entry, limits);
            let result = edit(&mut value);
            changed = value.is_changed();
            gone = changed && T::is_gone(entry);
            result
        });
        if changed {
            self.as_one_change(|db| {
                db.changed(key, event);
                gone && db.remove(key)
            });
        }
        result.transpose()
    }

    /// Makes `key` a string, whatever it was.
    #[inline(always)]
    pub fn set_text(&mut self, key: Key, text: &[u8], deadline: Option<Millis>) {
        let overwrite = |entry: &mut Entry, _: &_| {
            (entry.is(Text::KIND), Text::overwrite(entry, deadline, text))
        };
        match self.with_entry(key, overwrite) {
            Some((keeps_kind, old)) => {
                self.garbage.discard(old);
                self.overwritten(key, keeps_kind);
            }
            None => self.add(key, Text::entry(key.bytes, deadline, text)),
        }
        self.changed(key, Event::string("set"));
    }

    /// Builds a value apart from the keyspace, for `store`. `None` if it ends empty.
    pub fn build<T: Type>(&self, key: Key, fill: impl FnOnce(&mut Edit<T>)) -> Option<Entry> {
        let mut entry = Entry::new(key.bytes, T::KIND, None, &[]);
        fill(&mut Edit::of_new_key(&mut entry, &self.limits));
        (!T::is_gone(&entry)).then_some(entry)
    }

    /// Replaces whatever is under `key`, deadline included, by an entry made for it. With no entry,
    /// the key is deleted.
    pub fn store(&mut self, key: Key, entry: Option<Entry>, event: Event) {
        let Some(mut entry) = entry else {
            self.remove(key);
            return;
        };
        assert!(entry.key() == key.bytes);
        self.snapshot.exempt(&entry);
        let kind = entry.kind();
        let replace = |old: &mut Entry, _: &_| {
            entry.set_stamp(old.stamp());
            mem::swap(old, &mut entry);
        };
        match self.with_entry(key, replace) {
            Some(()) => {
                self.overwritten(key, entry.is(kind));
                self.garbage.discard_entry(entry);
            }
            None => self.add(key, entry),
        }
        self.changed(key, event);
    }

    /// Deletes a key. False if it was missing.
    pub fn remove(&mut self, key: Key) -> bool {
        self.take(key, Event::DELETED).map(|entry| self.garbage.discard_entry(entry)).is_some()
    }

    /// Takes an entry out, to `store` it elsewhere.
    pub fn take(&mut self, key: Key, event: Event) -> Option<Entry> {
        self.settle();
        if is_expired(self.database().entries.get(key)?, self.horizon) {
            self.expire(key);
            return None;
        }
        self.changed(key, event);
        self.databases[self.selected].remove(key, &mut self.snapshot)
    }

    /// Sets or clears a deadline if `allow`, given the present one, agrees. True if it did.
    #[inline]
    pub fn set_deadline(
        &mut self,
        key: Key,
        deadline: Option<Millis>,
        allow: impl FnOnce(Option<Millis>) -> bool,
    ) -> bool {
        let set = self.with_entry(key, |entry, _| {
            allow(entry.deadline()).then(|| entry.set_deadline(deadline))
        });
        let set = set.flatten().is_some();
        if set {
            self.changed(
                key,
                Event::generic(if deadline.is_some() { "expire" } else { "persist" }),
            );
        }
        set
    }

    /// Empties a database at once. Its memory is freed in slices.
    pub fn flush(&mut self, index: usize) {
        let flushed = mem::take(&mut self.databases[index]);
        if let Some(entries) = self.snapshot.adopt(flushed.entries, flushed.walk) {
            self.garbage.discard_table(entries);
        }
        self.changes += 1;
        self.journal.record_database(index);
    }

    pub fn swap(&mut self, first: usize, second: usize) {
        self.databases.swap(first, second);
        self.usage.databases_swapped(first, second);
        self.snapshot.follow_swap([first, second]);
        self.changes += 1;
        if first != second {
            [first, second].into_iter().for_each(|index| self.journal.record_database(index));
        }
    }
}
