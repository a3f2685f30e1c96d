//! A stream against a plain map of entries and a plain list of pending ones.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::*;

type Entries = Vec<(Id, Vec<Vec<u8>>)>;

const LIMITS: ChunkLimits = ChunkLimits { bytes: 600, entries: 7 };
const START: Position = Position { last_id: Id::ZERO, entries_read: None };

fn owned<'a>(messages: impl Iterator<Item = Message<'a>>) -> Entries {
    let texts = |message: Message| {
        assert_eq!(message.fields().count(), message.width);
        message.fields().flatten().map(|item| item.with_text(<[u8]>::to_vec)).collect()
    };
    messages.map(|message| (message.id, texts(message))).collect()
}

fn add(stream: &mut Stream, id: Id, texts: &[Vec<u8>]) {
    let texts: Vec<&[u8]> = texts.iter().map(Vec::as_slice).collect();
    stream.add(id, texts.as_chunks().0, LIMITS).unwrap();
}

fn any_fields(random: &mut SmallRng) -> Vec<Vec<u8>> {
    let width = if random.random_bool(0.8) { 2 } else { random.random_range(1..4) };
    let field = |index: usize| {
        let name = if random.random_bool(0.9) { ["a", "7", ""][index] } else { "other" };
        let value = match random.random_range(0..8) {
            0 => vec![b'x'; random.random_range(0..700)],
            1 => random.random::<i64>().to_string().into_bytes(),
            _ => random.random_range(0..100).to_string().into_bytes(),
        };
        [name.into(), value]
    };
    (0..width).flat_map(field).collect()
}

#[test]
fn entries_match_a_map() {
    let mut random = SmallRng::seed_from_u64(1);
    let (mut stream, mut model) = (Stream::default(), BTreeMap::new());
    for _ in 0..10_000 {
        let counters = stream.log().counters();
        let last = counters.last_id;
        let mut any_id = || Id {
            ms: (last.ms + 1).saturating_sub(random.random_range(0..30)),
            seq: [0, 1, 2, u64::MAX][random.random_range(0..4)],
        };
        let (id, other) = (any_id(), any_id());
        match random.random_range(0..40) {
            0..24 => {
                let id = if id > last { id } else { last.successor().unwrap() };
                let fields = any_fields(&mut random);
                add(&mut stream, id, &fields);
                model.insert(id, fields);
            }
            24..38 => {
                let is_done = stream.delete(id, References::Keep) == Deletion::Done;
                assert_eq!(is_done, model.remove(&id).is_some());
            }
            38 => {
                let most = random.random_range(0..60);
                let threshold = [Threshold::MaxLen(most), Threshold::MinId(id)][most % 2];
                let approximate = random.random_bool(0.5).then_some(20);
                let due = [model.len().saturating_sub(most), model.range(..id).count()][most % 2];
                let count = stream
                    .trim(Trim { threshold, references: References::Keep, approximate }, |_, _| ())
                    .count;
                assert!(if approximate.is_some() { count <= due.min(20) } else { count == due });
                (0..count).for_each(|_| drop(model.pop_first()));
            }
            _ => {
                let last_id = model.keys().next_back().copied().unwrap_or(id);
                stream.set_counters(Counters { last_id, ..counters }).unwrap();
            }
        }
        let log = stream.log();
        let wanted = model.iter().filter(|(key, _)| (id..=other).contains(key));
        let mut wanted: Entries = wanted.map(|(&id, fields)| (id, fields.clone())).collect();
        assert_eq!(owned(log.range(id, other)), wanted);
        wanted.reverse();
        assert_eq!(owned(log.range_reversed(id, other)), wanted);
        assert_eq!((log.len(), log.get(id).is_some()), (model.len(), model.contains_key(&id)));
        assert_eq!(log.first_id(), model.keys().next().copied().unwrap_or_default());
    }
}

type PendingList = Vec<(Id, Option<Name>, i64, i64)>;

fn pending_list(group: &Group) -> PendingList {
    let row = |id| {
        let Pending { owner, time, deliveries, .. } = group.pending()[&id].clone();
        (id, owner, time, deliveries)
    };
    group.claim_order().map(row).collect()
}

#[test]
fn pending_entries_match_a_list() {
    let mut random = SmallRng::seed_from_u64(2);
    let (mut stream, mut model) = (Stream::default(), PendingList::new());
    stream.create_group(b"g", START);
    let mut group = stream.edit_group(b"g").unwrap();
    for step in 0..5000 {
        let (id, time) = (Id::from(random.random_range(0..40)), random.random_range(0..9));
        let (name, _) = group.visit(&[random.random_range(0..4)], step);
        let action = random.random_range(0..20);
        let before = model.len();
        model.retain(|row| if action == 0 { row.1 != Some(name.clone()) } else { row.0 != id });
        match action {
            0 => assert_eq!(group.remove_consumer(&name), Some(before - model.len())),
            1..5 => assert_eq!(group.acknowledge(id), before > model.len()),
            5..8 => {
                group.release(id, step);
                model.push((id, None, 0, step));
            }
            _ => {
                group.assign(id, &name, time, step);
                model.push((id, Some(name), time, step));
            }
        }
        model.sort_by_key(|row| (row.1.is_some(), row.2));
        assert_eq!(pending_list(&group), model);
        assert_eq!(group.released_len(), model.iter().filter(|row| row.1.is_none()).count());
        for (name, consumer) in group.consumers() {
            let held = model.iter().filter(|row| row.1.as_ref() == Some(name)).map(|row| row.0);
            assert_eq!(consumer.held(), &held.collect());
        }
        if step > 100 {
            assert!(group.by_idleness().map(|(id, _)| id).eq(model.iter().map(|row| row.0)));
        }
    }
}

fn busy_stream() -> Stream {
    let (mut stream, mut random) = (Stream::default(), SmallRng::seed_from_u64(3));
    stream.create_group(b"g", Position { last_id: Id::from(9), entries_read: Some(9) });
    for id in (1..3000).map(Id::from) {
        add(&mut stream, id, &any_fields(&mut random));
        let mut group = stream.edit_group(b"g").unwrap();
        let (name, _) = group.visit(&[random.random_range(0..4)], 5);
        match random.random_range(0..4) {
            0 => group.release(id, 2),
            1 => _ = stream.delete(id, References::Keep),
            _ => group.assign(id, &name, random.random_range(0..9), 1),
        }
    }
    stream
}

#[test]
fn a_stream_can_be_rebuilt_from_what_it_shows() {
    let (stream, mut copy) = (busy_stream(), Stream::default());
    for (id, fields) in owned(stream.log().chunks().flatten()) {
        add(&mut copy, id, &fields);
    }
    copy.set_counters(stream.log().counters()).unwrap();
    for (name, group) in stream.groups() {
        copy.create_group(name, group.position());
        let mut edit = copy.edit_group(name).unwrap();
        group.consumers().iter().for_each(|(name, consumer)| _ = edit.visit(name, consumer.seen));
        for (id, owner, time, deliveries) in pending_list(group) {
            match owner {
                Some(owner) => edit.assign(id, &owner, time, deliveries),
                None => edit.release(id, deliveries),
            }
        }
        assert_eq!(pending_list(&edit), pending_list(group));
    }
    assert_eq!(owned(copy.log().after(Id::ZERO)), owned(stream.log().after(Id::ZERO)));
}

#[test]
fn a_big_stream_is_freed_in_pieces() {
    let mut stream = busy_stream();
    let pieces = std::iter::repeat_with(|| stream.release_some()).take_while(|&parts| parts > 0);
    assert!((3..10).contains(&pieces.count()));
    assert_eq!(stream.parts(), 1);
}

#[test]
fn a_trim_looks_at_nothing_above_its_highest_id() {
    let (mut stream, id) = (Stream::default(), |ms| Id { ms, seq: 0 });
    (1..=100).for_each(|ms| add(&mut stream, id(ms), &[b"a".into(), b"b".into()]));
    let mut asked = Vec::new();
    let trimmed = stream.log.trim_entries(Threshold::MaxLen(0), usize::MAX, id(10), |id| {
        asked.push(id.ms);
        id.ms % 2 == 0
    });
    assert_eq!((trimmed.count, asked), (5, Vec::from_iter(1..=10)));
}
