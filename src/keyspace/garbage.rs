//! Big values that were let go of, freed a piece at a time so that no client waits for them.

use crate::base::memory;
use crate::collections::table::Table;
use crate::types::{Entry, FrozenValue, Object};

/// Freeing this many parts at once is quicker than queueing them.
const FEW_PARTS: usize = 64;

#[derive(Default)]
pub struct Garbage {
    objects: Vec<Box<dyn Object>>,
    tables: Vec<Table<Entry>>,
    frozen: Vec<FrozenValue>,
    /// The memory that was in use when garbage was last added or freed.
    level: usize,
    freed: u64,
}

impl Garbage {
    pub fn len(&self) -> usize {
        self.objects.len() + self.tables.iter().map(Table::len).sum::<usize>()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.tables.is_empty() && self.frozen.is_empty()
    }

    #[inline]
    pub fn discard_entry(&mut self, mut entry: Entry) {
        self.discard(entry.take_object());
    }

    #[inline]
    pub fn discard(&mut self, object: Option<Box<dyn Object>>) {
        if let Some(object) = object.filter(|object| object.parts() > FEW_PARTS) {
            self.keep_pace();
            self.objects.push(object);
        }
    }

    pub fn discard_table(&mut self, mut table: Table<Entry>) {
        if table.len() <= FEW_PARTS {
            while table.release_some_to(|entry| self.discard_entry(entry)) > 0 {}
        } else {
            self.keep_pace();
            self.tables.push(table);
        }
    }

    pub fn discard_frozen(&mut self, mut value: FrozenValue) {
        if value.release_some() > 0 {
            self.frozen.push(value);
        }
    }

    /// Frees as much as was allocated since the last piece went, so that a script or pipeline that
    /// builds and deletes in a loop cannot pile garbage up.
    fn keep_pace(&mut self) {
        while memory::used() > self.level && self.release_piece() {}
        self.level = memory::used();
    }

    fn release_piece(&mut self) -> bool {
        if let Some(value) = self.frozen.pop() {
            self.discard_frozen(value);
        } else if let Some(object) = self.objects.last_mut() {
            if object.release_some() == 0 {
                self.objects.pop();
                self.freed += 1;
            }
        } else if let Some(table) = self.tables.last_mut() {
            let dispose = |mut entry: Entry| match entry.take_object() {
                Some(object) if object.parts() > FEW_PARTS => self.objects.push(object),
                _ => self.freed += 1,
            };
            if table.release_some_to(dispose) == 0 {
                self.tables.pop();
            }
        } else {
            return false;
        }
        true
    }

    /// Frees one piece, and adds the values now wholly freed to `freed`. False when none was left.
    pub fn release_some(&mut self, freed: &mut u64) -> bool {
        let released = self.release_piece();
        self.level = memory::used();
        *freed += std::mem::take(&mut self.freed);
        released
    }
}
