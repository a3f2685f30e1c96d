//! The deadlines of a hash's fields.

use super::{Big, EARLIEST, Fields, Form, Hash, Packed, Pair, pair};
use crate::base::clock::Millis;
use crate::collections::packed::{self, Encoded, Item};
use crate::collections::table::{Key, Table};
use crate::types::{Edit, Kind, Stored, Type, counted};

pub(super) const NO_DEADLINE: &[u8] = packed::ZERO;

pub(super) fn from_item(item: Item) -> Option<Millis> {
    match item {
        Item::Integer(deadline @ 1..) => Some(deadline),
        _ => None,
    }
}

impl Hash {
    /// The latest deadline that a field can have. A score holds any up to it exactly.
    pub const LATEST_DEADLINE: Millis = (1 << 46) - 1;

    /// Whether this is a hash in which some field has a deadline.
    #[inline]
    pub fn is_timed(stored: &Stored) -> bool {
        Self::has_room_for_deadlines(stored) && Self::view(stored).has_deadline()
    }

    #[inline]
    fn has_room_for_deadlines(stored: &Stored) -> bool {
        stored.variant() && stored.is(Kind::Hash)
    }

    /// For a hash with deadlines, a time no later than any of them. It is exact after `remove_due`.
    #[inline]
    pub fn earliest_deadline(stored: &Stored) -> Option<Millis> {
        if !Self::has_room_for_deadlines(stored) {
            return None;
        }
        match Self::view(stored).0 {
            Form::Packed(packed) => Some(packed.earliest()).filter(|&time| time != Millis::MAX),
            Form::Big(big) => big.earliest_deadline(),
        }
    }
}

impl<'a> Fields<'a> {
    #[inline(never)]
    fn has_deadline(self) -> bool {
        match self.0 {
            Form::Packed(packed) => packed.iter().any(|found| found.deadline.is_some()),
            Form::Big(big) => big.deadlines.is_some(),
        }
    }

    /// As `iter`, with each field's deadline.
    pub fn with_deadlines(self) -> impl Iterator<Item = (Pair<'a>, Option<Millis>)> {
        let (packed, table, deadlines) = match self.0 {
            Form::Packed(packed) => (packed, None, None),
            Form::Big(big) => (Packed::default(), Some(&big.fields), big.deadlines.as_deref()),
        };
        let big = table.into_iter().flat_map(Table::iter).map(move |record| {
            let score = deadlines.and_then(|deadlines| deadlines.score(Key::new(record.key())));
            (pair(record), score.map(|score| score as Millis))
        });
        packed.iter().map(|found| ((found.field, found.value), found.deadline)).chain(big)
    }

    /// `None` if there is no such field.
    pub fn deadline(self, field: &[u8]) -> Option<Option<Millis>> {
        match self.0 {
            Form::Packed(packed) => packed.find(&Encoded::new(field)).map(|found| found.deadline),
            Form::Big(big) => {
                let field = Key::new(field);
                let score = big.deadlines.as_ref().and_then(|deadlines| deadlines.score(field));
                (score.is_some() || big.get(field).is_some()).then(|| score.map(|s| s as Millis))
            }
        }
    }
}

impl Edit<'_, Hash> {
    /// Gives a field that exists a positive deadline, or none.
    pub fn set_deadline(&mut self, field: &[u8], deadline: Option<Millis>) {
        if deadline.is_some() && !self.stored().variant() {
            self.make_timed();
        }
        self.mark_changed();
        if let Some(big) = self.object_mut::<Big>() {
            return big.set_deadline(Key::new(field), deadline);
        }
        let packed = Packed::of(self.stored());
        let Some(found) = packed.find(&Encoded::new(field)).filter(|_| packed.is_timed) else {
            return;
        };
        let earliest = packed.earliest().min(deadline.unwrap_or(Millis::MAX));
        let item = Item::Integer(deadline.unwrap_or(0)).encode();
        self.splice(found.value_range.end..found.end, &item.parts());
        self.bytes_mut()[EARLIEST].copy_from_slice(&earliest.to_le_bytes());
    }

    /// Removes the fields whose deadlines are before `now`, and returns their names. A big hash
    /// loses `most` at a time.
    pub fn remove_due(&mut self, now: Millis, most: usize) -> Vec<Vec<u8>> {
        let packed = match self.view().0 {
            Form::Packed(packed) => packed,
            Form::Big(big) => {
                let names: Vec<_> =
                    big.due(now).take(most).map(|(name, _)| name.to_vec()).collect();
                self.remove(names.iter().map(Vec::as_slice));
                return names;
            }
        };
        let mut names = Vec::new();
        let bytes = packed.timed(|field, deadline| {
            let is_due = deadline.is_some_and(|deadline| deadline < now);
            names.extend(is_due.then(|| field.with_text(<[u8]>::to_vec)));
            !is_due
        });
        self.set_bytes(&bytes, true);
        names
    }

    fn make_timed(&mut self) {
        match self.view().0 {
            Form::Packed(packed) => self.set_bytes(&packed.timed(|_, _| true), true),
            Form::Big(_) => self.set_variant(true),
        }
    }
}

impl Packed<'_> {
    fn earliest(self) -> Millis {
        Millis::from_le_bytes(self.bytes[EARLIEST].try_into().expect("the range holds one time"))
    }

    /// The timed form of the fields that `keep` accepts.
    fn timed(self, mut keep: impl FnMut(Item, Option<Millis>) -> bool) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(EARLIEST.end + self.bytes.len() + self.len());
        bytes.resize(EARLIEST.end, 0);
        let (mut len, mut earliest) = (0, Millis::MAX);
        for found in self.iter().filter(|found| keep(found.field, found.deadline)) {
            bytes.extend_from_slice(&self.bytes[found.start..found.value_range.end]);
            Item::Integer(found.deadline.unwrap_or(0)).encode().append_to(&mut bytes);
            (len, earliest) = (len + 1, earliest.min(found.deadline.unwrap_or(Millis::MAX)));
        }
        bytes[..EARLIEST.start].copy_from_slice(&counted::header(len));
        bytes[EARLIEST].copy_from_slice(&earliest.to_le_bytes());
        bytes
    }
}

impl Big {
    #[inline]
    pub(super) fn set_deadline(&mut self, field: Key, deadline: Option<Millis>) {
        if let Some(deadline) = deadline {
            self.deadlines.get_or_insert_default().update(field, |_| Some(deadline as f64));
        } else if let Some(deadlines) = &mut self.deadlines
            && deadlines.remove(field)
            && deadlines.is_empty()
        {
            self.deadlines = None;
        }
    }

    pub(super) fn earliest_deadline(&self) -> Option<Millis> {
        self.due(Millis::MAX).next().map(|(_, deadline)| deadline)
    }

    /// The fields whose deadlines are before `now`, soonest first.
    fn due(&self, now: Millis) -> impl Iterator<Item = (&[u8], Millis)> {
        let all =
            self.deadlines.iter().flat_map(|order| order.walk(0..order.len(), false)).flatten();
        all.map(|(name, score)| (name, score as Millis)).take_while(move |&(_, time)| time < now)
    }
}
