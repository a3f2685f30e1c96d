//! A table's contents at one moment, read a piece at a time while the table goes on changing.
//!
//! The reader walks the table itself. Before an element that it has yet to reach is changed or
//! removed, the table copies it aside. A table that is dropped leaves its elements to the reader.
//! Invariant: `Source::Lent` is a bitwise copy of the table as it is now. The table withdraws it
//! before any change and renews it after, and can do neither while the reader holds it.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::rc::{Rc, Weak};

use super::{Element, Key, POSITIONS, Table};
use crate::collections::record::Record;

/// About how many elements one piece has.
const PIECE: usize = 64;

pub(super) type Link<T> = Option<Weak<RefCell<Reading<T>>>>;

enum Source<T: Element> {
    Lent(ManuallyDrop<Table<T>>),
    Withdrawn,
    Inherited(Table<T>),
}

impl<T: Element> Source<T> {
    fn table(&self) -> &Table<T> {
        match self {
            Self::Lent(table) => table,
            Self::Inherited(table) => table,
            Self::Withdrawn => panic!("a frozen table is not read in the middle of a change"),
        }
    }
}

pub(super) struct Reading<T: Element> {
    source: Source<T>,
    /// Where the walk is. From `POSITIONS` on, it is going through `replaced`.
    cursor: u64,
    /// The elements that have changed or gone, as they were.
    replaced: Table<T>,
    /// The keys that were not there.
    added: Table<Record<(), false>>,
}

impl<T: Element> Reading<T> {
    fn has_changed(&self, key: Key) -> bool {
        self.replaced.get(key).is_some() || self.added.get(key).is_some()
    }
}

pub struct Frozen<T: Element> {
    reading: Rc<RefCell<Reading<T>>>,
    len: usize,
}

impl<T: Element> Frozen<T> {
    pub fn count(&self) -> usize {
        self.len
    }

    /// Visits the next few elements. False when all have been visited, each exactly once.
    pub fn visit_piece(&self, mut visit: impl FnMut(&T::Target)) -> bool {
        let reading = &mut *self.reading.borrow_mut();
        let lap = reading.cursor / POSITIONS;
        let table = match lap {
            0 => reading.source.table(),
            1 => &reading.replaced,
            _ => return false,
        };
        let (from, mut found) = (reading.cursor % POSITIONS, Vec::with_capacity(2 * PIECE));
        let to = match table.scan(from, PIECE, |element| found.push(element)) {
            0 => POSITIONS,
            to => to,
        };
        let keys: Vec<_> = found.iter().map(|element| Key::new(T::key(element))).collect();
        reading.replaced.prefetch_buckets(&keys);
        for (element, key) in found.into_iter().zip(keys) {
            if (from..to).contains(&table.position(key)) && (lap > 0 || !reading.has_changed(key)) {
                visit(element);
            }
        }
        reading.cursor = lap * POSITIONS + to;
        true
    }

    /// Looks an element up. Only for a reader that visits none.
    pub fn find<R>(&self, key: Key, read: impl FnOnce(&T::Target) -> R) -> Option<R> {
        let reading = self.reading.borrow();
        assert!(reading.cursor == 0);
        let table =
            if reading.has_changed(key) { &reading.replaced } else { reading.source.table() };
        table.get(key).map(read)
    }

    /// As [`Table::release_some`], for what was kept on the reader's behalf.
    pub fn release_some(&mut self) -> usize {
        let reading = &mut *self.reading.borrow_mut();
        reading.cursor = 2 * POSITIONS;
        let inherited = match &mut reading.source {
            Source::Inherited(table) => table.release_some(),
            _ => 0,
        };
        inherited + reading.replaced.release_some() + reading.added.release_some()
    }
}

impl<T: Element> Table<T> {
    /// An earlier reader must be done with.
    pub fn freeze(&mut self) -> Frozen<T> {
        assert!(!self.is_frozen());
        let (replaced, added) = Default::default();
        let reading = Reading { source: Source::Withdrawn, cursor: 0, replaced, added };
        let reading = Rc::new(RefCell::new(reading));
        self.reader = Some(Rc::downgrade(&reading));
        self.lend_to_reader();
        Frozen { reading, len: self.len }
    }

    /// While it is, only `get_mut` and `insert_new` may move its elements or segments.
    pub fn is_frozen(&self) -> bool {
        self.reading().is_some()
    }

    fn reading(&self) -> Option<Rc<RefCell<Reading<T>>>> {
        let reading = self.reader.as_ref()?.upgrade()?;
        let is_walking = reading.borrow().cursor < POSITIONS;
        is_walking.then_some(reading)
    }

    /// Call this before changing an element through a shared borrow.
    #[inline(always)]
    pub fn preserve(&self, key: Key) {
        if self.reader.is_some() {
            self.copy_aside(key);
        }
    }

    #[cold]
    fn copy_aside(&self, key: Key) {
        let Some(reading) = self.reading() else { return };
        let reading = &mut *reading.borrow_mut();
        if self.position(key) >= reading.cursor && !reading.has_changed(key) {
            match self.get(key) {
                Some(element) => reading.replaced.insert_new(key, T::duplicate(element)),
                None => reading.added.insert_new(key, Record::new((), key.bytes, &[])),
            }
        }
    }

    #[inline(always)]
    pub(super) fn begin_change(&mut self, key: Key) {
        if self.reader.is_some() {
            self.withdraw_from_reader(key);
        }
    }

    #[cold]
    fn withdraw_from_reader(&mut self, key: Key) {
        self.copy_aside(key);
        match self.reading() {
            Some(reading) => reading.borrow_mut().source = Source::Withdrawn,
            None => self.reader = None,
        }
    }

    #[inline(always)]
    pub(super) fn end_change(&mut self) {
        if self.reader.is_some() {
            self.lend_to_reader();
        }
    }

    #[cold]
    fn lend_to_reader(&self) {
        if let Some(reading) = self.reading() {
            // SAFETY: the copy is never dropped or changed, and is read only while the reader
            // walks. Until then each change withdraws it first, and `bequeath` replaces it.
            reading.borrow_mut().source =
                Source::Lent(ManuallyDrop::new(unsafe { ptr::read(self) }));
        }
    }

    /// Empties a table that is being thrown away, if a reader still needs its elements.
    #[inline]
    pub(super) fn bequeath(&mut self) {
        if let Some(reading) = self.reading() {
            self.reader = None;
            reading.borrow_mut().source = Source::Inherited(mem::take(self));
        }
    }
}
