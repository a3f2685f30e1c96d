//! Changing a hash's fields, and moving it to a table when it outgrows its entry.

use super::deadlines::NO_DEADLINE;
use super::{Big, Hash, Packed, Pair};
use crate::base::clock::Millis;
use crate::collections::packed::{Buffer, Cursor, Encoded, Item};
use crate::collections::record::Record;
use crate::collections::table::{Key, Lookahead};
use crate::types::Edit;
use crate::types::counted::MOST_BYTES;

/// More than the tags and the deadline of one field can take.
pub(super) const FIELD_OVERHEAD: usize = 16;

impl Edit<'_, Hash> {
    /// Sets fields, and returns how many are new. They lose their deadlines unless those are kept.
    #[inline]
    pub fn set(&mut self, pairs: &[[&[u8]; 2]], keeps_deadlines: bool) -> usize {
        let clears = !keeps_deadlines && self.stored().variant();
        if let (&[[field, value]], false) = (pairs, clears) {
            return self.update(field, |_| Some(Item::Bytes(value))).into();
        }
        if self.stays_packed(pairs.iter().map(|[field, value]| (field.len(), value.len()))) {
            return self.set_packed(pairs, clears);
        }
        self.mark_changed();
        let (big, mut keys) = (self.big(), Lookahead::new(pairs.iter().map(|&[field, _]| field)));
        let (before, mut values) = (big.fields.len(), pairs.iter().map(|&[_, value]| value));
        while let (Some(key), Some(value)) = (keys.next(&big.fields), values.next()) {
            big.update(key, |_| Some(Item::Bytes(value)));
            if clears {
                big.set_deadline(key, None);
            }
        }
        big.fields.len() - before
    }

    /// Readies an empty hash for `len` fields. False if they may stay packed.
    pub fn reserve(&mut self, len: usize) -> bool {
        (len > self.limits.hash_entries).then(|| self.big().fields.plan_for(len)).is_some()
    }

    /// Gives `field` the value that `decide` makes of its present one, if any, and keeps its
    /// deadline. Returns whether the field was added.
    #[inline]
    pub fn update<'v>(
        &mut self,
        field: &[u8],
        decide: impl FnOnce(Option<Item>) -> Option<Item<'v>>,
    ) -> bool {
        if let Some(big) = self.object_mut::<Big>() {
            let before = big.fields.len();
            let is_changed = big.update(Key::new(field), decide);
            let is_added = big.fields.len() > before;
            if is_changed {
                self.mark_changed();
            }
            return is_added;
        }
        let (packed, name) = (Packed::of(self.stored()), Encoded::new(field));
        let found = packed.find(&name);
        let Some(value) = decide(found.as_ref().map(|found| found.value)) else { return false };
        let old = found.map(|found| found.value_range);
        let is_added = old.is_none();
        if packed.len() + usize::from(is_added) > self.limits.hash_entries
            || !self.stays_packed([(field.len(), value.text_len())].into_iter())
        {
            self.big().update(Key::new(field), |_| Some(value));
            return is_added;
        }
        let value = value.canonical().encode();
        let ([a, b], [c, d]) = (name.parts(), value.parts());
        match old {
            Some(old) => self.splice(old, &[c, d]),
            None => self.append_counted(1, [a, b, c, d, self.no_deadline()]),
        }
        is_added
    }

    /// Returns how many of `fields` were there.
    pub fn remove<'f>(&mut self, fields: impl Iterator<Item = &'f [u8]>) -> usize {
        let mut removed = 0;
        self.take(fields, |value| removed += usize::from(value.is_some()));
        removed
    }

    /// Removes each of `fields`, and shows `visit` the value that it had.
    #[inline]
    pub fn take<'f>(
        &mut self,
        fields: impl Iterator<Item = &'f [u8]>,
        mut visit: impl FnMut(Option<Item>),
    ) {
        let Some(big) = self.object_mut::<Big>() else {
            for field in fields {
                let found = Packed::of(self.stored()).find(&Encoded::new(field));
                visit(found.as_ref().map(|found| found.value));
                if let Some(range) = found.map(|found| found.start..found.end) {
                    self.remove_counted(range);
                }
            }
            return;
        };
        let (before, mut keys) = (big.fields.len(), Lookahead::new(fields));
        while let Some(key) = keys.next(&big.fields) {
            visit(big.fields.remove(key).as_ref().map(|record| Item::Bytes(record.value())));
            big.set_deadline(key, None);
        }
        if big.fields.len() < before {
            self.mark_changed();
        }
    }

    /// Whether the hash is packed, and can stay so with fields and values of these lengths.
    #[inline]
    fn stays_packed(&self, mut lengths: impl ExactSizeIterator<Item = (usize, usize)>) -> bool {
        let mut size = self.stored().bytes().len();
        self.stored().any_object().is_none()
            && lengths.len() <= self.limits.hash_entries
            && lengths.all(|(field, value)| {
                size += field + value + FIELD_OVERHEAD;
                field.max(value) <= self.limits.hash_value && size <= MOST_BYTES
            })
    }

    /// What follows the value of a field without a deadline.
    #[inline]
    fn no_deadline(&self) -> &'static [u8] {
        if self.stored().variant() { NO_DEADLINE } else { &[] }
    }

    /// New fields are gathered, and then appended in one step.
    fn set_packed(&mut self, pairs: &[[&[u8]; 2]], clears: bool) -> usize {
        let (mut tail, mut added, no_deadline) = (Vec::new(), 0, self.no_deadline());
        for [field, value] in pairs {
            let (field, value) = (Encoded::new(field), Encoded::new(value));
            let (packed, [head, body]) = (Packed::of(self.stored()), value.parts());
            let mut repeated = Cursor::new(&tail, 0);
            if let Some(found) = packed.find(&field) {
                let (old, end) = (found.value_range, found.end);
                let (end, deadline) = if clears { (end, no_deadline) } else { (old.end, &[][..]) };
                self.splice(old.start..end, &[head, body, deadline]);
            } else if repeated.seek(&field, packed.stride()).is_some()
                && let Some((_, old)) = repeated.next_with_range()
            {
                tail.splice(old, head.iter().chain(body).copied());
            } else {
                tail.reserve(if added == 0 { 256 } else { 0 });
                field.append_to(&mut tail);
                value.append_to(&mut tail);
                tail.extend_from_slice(no_deadline);
                added += 1;
            }
        }
        if added > 0 {
            self.append_counted(added, [&tail]);
        }
        if self.view().len() > self.limits.hash_entries {
            self.big();
        }
        added
    }

    /// The big form, to which a packed hash is moved first.
    pub(super) fn big(&mut self) -> &mut Big {
        if self.stored().any_object().is_some() {
            return self.object_mut().expect("a hash has one kind of object");
        }
        self.set_object(Big::of(self.view().with_deadlines()))
    }
}

impl Big {
    fn of<'a>(fields: impl Iterator<Item = (Pair<'a>, Option<Millis>)>) -> Self {
        let (mut big, mut buffer) = (Self::default(), Buffer::new());
        fields.for_each(|((field, value), deadline)| {
            let key = Key::new(field.text(&mut buffer));
            big.update(key, |_| Some(value));
            big.set_deadline(key, deadline);
        });
        big
    }

    /// Returns whether `decide` gave a value.
    #[inline]
    fn update<'v>(
        &mut self,
        field: Key,
        decide: impl FnOnce(Option<Item>) -> Option<Item<'v>>,
    ) -> bool {
        if let Some(mut record) = self.fields.get_mut(field) {
            let (old, value) = (0..record.value().len(), decide(Some(Item::Bytes(record.value()))));
            return value
                .map(|value| value.with_text(|text| record.splice(old, &[text])))
                .is_some();
        }
        let Some(value) = decide(None) else { return false };
        self.fields
            .insert_new(field, value.with_text(|text| Record::new((), field.bytes, &[text])));
        true
    }
}
