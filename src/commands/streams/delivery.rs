//! One consumer's turn at a group. What it gets depends on the clock, so the outcome is logged.

use crate::base::clock::Millis;
use crate::engine::Engine;
use crate::keyspace::{Event, Key};
use crate::resp::{Reply, Result};
use crate::types::stream::{GroupEdit, Id, Name, Position};

/// The most that assigning an entry takes, with its line in the log but for the names there.
const ASSIGNMENT_BYTES: usize = 1024;

enum Effect {
    Assigned {
        id: Id,
        time: Millis,
        deliveries: i64,
    },
    Dropped(Id),
    Moved(Position),
    /// Moved by this many entries, to a count of entries read that XGROUP SETID cannot set.
    Skipped(usize),
    Raised(Id),
}

pub struct Turn<'a> {
    /// Changes to it are logged only when made through the methods here.
    pub group: GroupEdit<'a>,
    pub consumer: Name,
    pub now: Millis,
    /// The most entries that there is memory to assign and log. The rest wait for another turn.
    pub room: usize,
    /// None while there is no log.
    effects: Option<Vec<Effect>>,
}

impl Turn<'_> {
    #[inline]
    fn record(&mut self, effect: Effect) {
        if let Some(effects) = &mut self.effects {
            effects.push(effect);
        }
    }

    #[inline]
    pub fn assign(&mut self, id: Id, time: Millis, deliveries: i64) {
        self.group.assign(id, &self.consumer, time, deliveries);
        self.record(Effect::Assigned { id, time, deliveries });
    }

    pub fn mark_active(&mut self) {
        self.group.mark_active(&self.consumer, self.now);
    }

    /// Forgets an entry that is no longer in the stream.
    pub fn drop_pending(&mut self, id: Id) {
        if self.group.acknowledge(id) {
            self.record(Effect::Dropped(id));
        }
    }

    /// Moves the group on, having read `count` entries.
    pub fn move_to(&mut self, position: Position, count: usize) {
        self.group.set_position(position);
        let most = self.group.log.counters().added.min(i64::MAX as u64);
        let is_settable = position.entries_read <= Some(most);
        self.record(if is_settable { Effect::Moved(position) } else { Effect::Skipped(count) });
    }

    /// Moves the group's last ID up to `last_id`, and leaves its count of entries read.
    pub fn raise_to(&mut self, last_id: Id) {
        let position = self.group.position();
        if last_id > position.last_id {
            self.group.set_position(Position { last_id, ..position });
            self.record(Effect::Raised(last_id));
        }
    }
}

/// Runs `act` for a consumer, which is added if need be, of a group that exists.
#[inline]
pub fn take_turn<R>(
    cx: &mut Engine,
    key: Key,
    [group, consumer]: [&[u8]; 2],
    act: impl FnOnce(&mut Turn, &mut Reply) -> R,
) -> Result<R> {
    let (now, effects) = (cx.db.now(), cx.effects.is_enabled().then(Vec::new));
    let room = cx
        .workroom()
        .holds(ASSIGNMENT_BYTES + 3 * (key.bytes.len() + group.len() + consumer.len()));
    let outcome = super::change_group(&mut cx.db, key, group, |mut group| {
        let (consumer, is_new) = group.visit(consumer, now);
        let mut turn = Turn { group, consumer, now, room, effects };
        (act(&mut turn, &mut cx.reply), is_new, turn.effects)
    })?;
    let (result, is_new, effects) = outcome.expect("the caller has found the group");
    if is_new {
        cx.db.announce(key, Event::stream("xgroup-createconsumer"));
        cx.log_as(&[b"XGROUP", b"CREATECONSUMER", key.bytes, group, consumer]);
    }
    for effect in effects.into_iter().flatten() {
        log(cx, [key.bytes, group, consumer], effect);
    }
    Ok(result)
}

#[rustfmt::skip]
fn log(cx: &mut Engine, [key, group, consumer]: [&[u8]; 3], effect: Effect) {
    let (mut first, mut second) = (itoa::Buffer::new(), itoa::Buffer::new());
    match effect {
        Effect::Assigned { id, time, deliveries } => cx.log_as(&[
            b"XCLAIM", key, group, consumer, b"0", &id.text(), b"TIME", first.format(time).as_bytes(),
            b"RETRYCOUNT", second.format(deliveries).as_bytes(), b"FORCE", b"JUSTID",
        ]),
        Effect::Raised(id) => cx.log_as(&[b"XCLAIM", key, group, consumer, b"0", b"LASTID", &id.text()]),
        Effect::Dropped(id) => cx.log_as(&[b"XACK", key, group, &id.text()]),
        Effect::Moved(Position { last_id, entries_read }) => cx.log_as(&[
            b"XGROUP", b"SETID", key, group, &last_id.text(),
            b"ENTRIESREAD", entries_read.map_or("-1", |read| first.format(read)).as_bytes(),
        ]),
        Effect::Skipped(count) => cx.log_as(&[
            b"XREADGROUP", b"GROUP", group, consumer, b"COUNT", first.format(count).as_bytes(),
            b"NOACK", b"STREAMS", key, b">",
        ]),
    }
}
