//! What happened to which key, kept for the engine to act on once the command is done.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::config::EventClasses;

/// A keyspace event, under the name that subscribers see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub class: EventClasses,
    pub name: &'static str,
}

macro_rules! constructors {
    ($($function:ident $class:ident),*) => {$(
        pub const fn $function(name: &'static str) -> Self {
            Self { class: EventClasses::$class, name }
        }
    )*};
}

impl Event {
    constructors!(
        generic GENERIC, string STRING, list LIST, set SET, hash HASH, sorted_set SORTED_SET,
        stream STREAM, module MODULE
    );

    pub const DELETED: Self = Self::generic("del");
    pub const EXPIRED: Self = Self { class: EventClasses::EXPIRED, name: "expired" };
    pub const EVICTED: Self = Self { class: EventClasses::EVICTED, name: "evicted" };
    /// The names come from [`Journal::take_expired_fields`].
    pub const FIELDS_EXPIRED: Self = Self::hash("hexpired");
    pub const NEW: Self = Self { class: EventClasses::NEW, name: "new" };
    pub const MISS: Self = Self { class: EventClasses::MISS, name: "keymiss" };
    pub const OVERWRITTEN: Self = Self { class: EventClasses::OVERWRITTEN, name: "overwritten" };
    pub const TYPE_CHANGED: Self = Self { class: EventClasses::TYPE_CHANGED, name: "type_changed" };
    /// A change that no subscriber is told of.
    pub const SILENT: Self = Self { class: EventClasses::empty(), name: "" };
    /// A change to a stream's groups that no subscriber is told of.
    pub const GROUP_STATE: Self = Self { class: EventClasses::empty(), name: "group" };

    /// False for an event that is only a remark on a read, or on the change that comes with it.
    /// As in Redis, a stream changes only when its entries do.
    pub fn is_change(self) -> bool {
        if self.class == EventClasses::STREAM || self == Self::GROUP_STATE {
            return matches!(self.name, "xadd" | "xdel" | "xtrim");
        }
        let remarks = [Self::NEW, Self::MISS, Self::OVERWRITTEN, Self::TYPE_CHANGED];
        !remarks.iter().any(|remark| remark.class == self.class)
    }
}

pub enum Change<'a> {
    /// The event may also be one that changes nothing: see [`Event::is_change`].
    Key { database: usize, key: &'a [u8], event: Event },
    /// The database was emptied, or swapped with another.
    Database(usize),
}

#[derive(Default)]
struct Records {
    /// The database, and the event with the length of its key unless the whole database changed.
    events: Vec<(usize, Option<(Event, usize)>)>,
    keys: Vec<u8>,
}

#[derive(Default)]
pub struct Journal {
    /// While nobody looks, nothing is recorded.
    pub is_observed: bool,
    pub records_misses: bool,
    /// Set while it is observed, and for the log of effects, which needs nothing else from it.
    pub records_removals: bool,
    has_news: Cell<bool>,
    records: RefCell<Records>,
    expired_fields: VecDeque<Vec<Vec<u8>>>,
}

impl Journal {
    #[inline]
    pub(super) fn record(&self, database: usize, key: &[u8], event: Event) {
        if self.is_observed {
            self.push(database, key, Some(event));
        }
    }

    /// For a change that no command asked for, and so that none is logged for.
    #[inline]
    pub(super) fn record_removal(&self, database: usize, key: &[u8], event: Event) {
        if self.records_removals {
            self.push(database, key, Some(event));
        }
    }

    pub(super) fn record_expired_fields(
        &mut self,
        database: usize,
        key: &[u8],
        names: Vec<Vec<u8>>,
    ) {
        self.expired_fields.extend(self.records_removals.then_some(names));
        self.record_removal(database, key, Event::FIELDS_EXPIRED);
    }

    /// The fields that a `FIELDS_EXPIRED` event stands for. Call it once for each such event.
    pub fn take_expired_fields(&mut self) -> Vec<Vec<u8>> {
        self.expired_fields.pop_front().unwrap_or_default()
    }

    pub(super) fn record_database(&self, database: usize) {
        if self.is_observed {
            self.push(database, &[], None);
        }
    }

    #[inline(never)]
    fn push(&self, database: usize, key: &[u8], event: Option<Event>) {
        let mut records = self.records.borrow_mut();
        records.events.push((database, event.map(|event| (event, key.len()))));
        records.keys.extend_from_slice(key);
        self.has_news.set(true);
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        self.has_news.get()
    }

    /// Hands each change, in order, to `act`. The journal is found by `journal` within `owner`,
    /// which `act` may then use freely.
    pub fn drain<O>(
        owner: &mut O,
        journal: impl Fn(&O) -> &Self,
        mut act: impl FnMut(&mut O, Change),
    ) {
        while journal(owner).has_news.take() {
            let mut records = journal(owner).records.take();
            let mut keys = &records.keys[..];
            for (database, event) in records.events.drain(..) {
                act(
                    owner,
                    match event {
                        None => Change::Database(database),
                        Some((event, len)) => {
                            let key = keys.split_off(..len).expect("each event has its key");
                            Change::Key { database, key, event }
                        }
                    },
                );
            }
            if !journal(owner).has_news() {
                records.keys.clear();
                records.keys.shrink_to(16 << 10);
                records.events.shrink_to(1 << 10);
                journal(owner).records.replace(records);
            }
        }
    }
}
