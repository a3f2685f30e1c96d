//! Changing a set, and moving it to a bigger form when it outgrows one.

use super::integers::Integers;
use super::{Big, Form, Set};
use crate::base::integer;
use crate::collections::packed::{Cursor, Encoded, Item};
use crate::collections::record::Record;
use crate::collections::table::{Key, Lookahead};
use crate::types::Edit;
use crate::types::counted::{self, COUNT_LEN, MOST_BYTES};

impl Edit<'_, Set> {
    /// Returns how many of `members` are new.
    pub fn add<'m>(&mut self, members: impl ExactSizeIterator<Item = &'m [u8]> + Clone) -> usize {
        let before = self.view().len();
        if self.stored().any_object().is_none() && self.add_small(members.clone()) {
            return self.view().len() - before;
        }
        let table = self.table();
        let mut keys = Lookahead::new(members);
        while let Some(key) = keys.next(table) {
            if table.get(key).is_none() {
                table.insert_new(key, Record::new((), key.bytes, &[]));
            }
        }
        let added = table.len() - before;
        if added > 0 {
            self.mark_changed();
        }
        added
    }

    /// Returns how many of `members` were there.
    pub fn remove<'m>(&mut self, members: impl Iterator<Item = &'m [u8]>) -> usize {
        let Some(table) = self.object_mut::<Big>() else {
            return members.filter(|member| self.remove_small(member)).count();
        };
        let (mut keys, mut removed) = (Lookahead::new(members), 0);
        while let Some(key) = keys.next(table) {
            removed += usize::from(table.remove(key).is_some());
        }
        if removed > 0 {
            self.mark_changed();
        }
        removed
    }

    /// Replaces the members by `members`, which are distinct, in the smallest form that holds them.
    pub fn assign(&mut self, members: &[Item]) {
        let as_integer = |&member: &Item| match member.canonical() {
            Item::Integer(number) => Some(number),
            Item::Bytes(_) => None,
        };
        if members.len() <= self.most_integers()
            && let Some(mut numbers) = members.iter().map(as_integer).collect::<Option<Vec<_>>>()
        {
            numbers.sort_unstable();
            self.set_bytes(&Integers::encode(&numbers), true);
        } else if let Some(bytes) = self.packed(members.len(), members.iter().copied()) {
            self.set_bytes(&bytes, false);
        } else {
            self.set_object(table_of(members.iter().copied()));
        }
    }

    /// Readies an empty set for `len` members like `first`. False if they may stay in a small form.
    pub fn reserve(&mut self, len: usize, first: Item) -> bool {
        let most_integers =
            if matches!(first, Item::Integer(_)) { self.most_integers() } else { 0 };
        let is_big = len > self.limits.set_entries.max(most_integers);
        is_big.then(|| self.table().plan_for(len)).is_some()
    }

    fn most_integers(&self) -> usize {
        self.limits.set_integers.min(MOST_BYTES / size_of::<i64>())
    }

    /// The packed form of `len` distinct members, if they fit it.
    fn packed<'m>(&self, len: usize, members: impl Iterator<Item = Item<'m>>) -> Option<Vec<u8>> {
        if len > self.limits.set_entries {
            return None;
        }
        let mut bytes = vec![0; COUNT_LEN];
        for member in members {
            let encoded = member.canonical().encode();
            if member.text_len() > self.limits.set_value
                || bytes.len() + encoded.size() > MOST_BYTES
            {
                return None;
            }
            encoded.append_to(&mut bytes);
        }
        bytes[..COUNT_LEN].copy_from_slice(&counted::header(len));
        Some(bytes)
    }

    /// The big form, to which a small set is moved first.
    fn table(&mut self) -> &mut Big {
        if self.stored().any_object().is_none() {
            return self.set_object(table_of(self.view().iter()));
        }
        self.object_mut().expect("a set has one kind of object")
    }

    /// Returns whether every member found room. If not, some may have been added.
    fn add_small<'m>(&mut self, members: impl ExactSizeIterator<Item = &'m [u8]> + Clone) -> bool {
        if let Form::Integers(integers) = self.view().0 {
            if members.clone().all(|member| integer::parse(member).is_some())
                && (integers.len() > 0 || members.len() <= self.most_integers())
            {
                return self.add_integers(members.filter_map(integer::parse));
            }
            if integers.len() > 0 {
                let Some(bytes) = self.packed(integers.len(), self.view().iter()) else {
                    return false;
                };
                self.set_bytes(&bytes, false);
            } else if self.stored().variant() {
                self.set_bytes(&[], false);
            }
        }
        self.add_packed(members)
    }

    fn add_integers(&mut self, numbers: impl Iterator<Item = i64> + Clone) -> bool {
        let integers = Integers::new(self.stored().bytes());
        let mut absent =
            numbers.filter_map(|number| Some((number, integers.search(number).err()?)));
        let Some((first, at)) = absent.next() else { return true };
        let room = self.most_integers().saturating_sub(integers.len());
        let mut merged: Vec<i64> = absent.map(|(number, _)| number).collect();
        if let Some(width) = integers.width_for(first).filter(|_| merged.is_empty() && room > 0) {
            self.splice(at..at, &[&first.to_le_bytes()[..width]]);
            return true;
        }
        merged.extend(integers.iter().chain([first]));
        merged.sort();
        merged.dedup();
        let fits = merged.len() - integers.len() <= room;
        if fits {
            self.set_bytes(&Integers::encode(&merged), true);
        }
        fits
    }

    fn add_packed<'m>(&mut self, members: impl Iterator<Item = &'m [u8]>) -> bool {
        let bytes = self.stored().bytes();
        let room = self.limits.set_entries.saturating_sub(counted::count(bytes));
        let (mut tail, mut added) = (Vec::new(), 0);
        for member in members {
            let encoded = Encoded::new(member);
            if Cursor::new(bytes, COUNT_LEN).seek(&encoded, 1).is_some()
                || Cursor::new(&tail, 0).seek(&encoded, 1).is_some()
            {
                continue;
            }
            if added == room
                || member.len() > self.limits.set_value
                || bytes.len() + tail.len() + encoded.size() > MOST_BYTES
            {
                return false;
            }
            tail.reserve(encoded.size().max(128));
            encoded.append_to(&mut tail);
            added += 1;
        }
        if added > 0 {
            self.append_counted(added, [&tail]);
        }
        true
    }

    fn remove_small(&mut self, member: &[u8]) -> bool {
        match self.view().0 {
            Form::Integers(integers) => integer::parse(member)
                .and_then(|number| integers.search(number).ok())
                .map(|range| self.splice(range, &[])),
            _ => Cursor::new(self.stored().bytes(), COUNT_LEN)
                .seek(&Encoded::new(member), 1)
                .map(|range| self.remove_counted(range)),
        }
        .is_some()
    }
}

fn table_of<'m>(members: impl Iterator<Item = Item<'m>>) -> Big {
    let mut table = Big::default();
    members.for_each(|member| {
        member.with_text(|text| table.insert_new(Key::new(text), Record::new((), text, &[])));
    });
    table
}
