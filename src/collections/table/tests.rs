use std::collections::{HashMap, HashSet};

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::{Key, POSITIONS, Table};
use crate::base::slab;
use crate::collections::record::Record;

type Pairs = Table<Record<(), true>>;

fn add(table: &mut Pairs, number: u32) {
    let key = number.to_le_bytes();
    table.insert_new(Key::new(&key), Record::new((), &key, &[]));
}

fn remove(table: &mut Pairs, number: u32) -> bool {
    table.remove(Key::new(&number.to_le_bytes())).is_some()
}

fn number(key: &[u8]) -> u32 {
    u32::from_le_bytes(key.try_into().unwrap())
}

fn filled(count: u32) -> Pairs {
    let mut table = Pairs::default();
    (0..count).for_each(|number| add(&mut table, number));
    table
}

#[test]
fn matches_a_map_while_growing_and_shrinking() {
    let mut random = SmallRng::seed_from_u64(3);
    let before = slab::used();
    let (mut table, mut model) = (Pairs::default(), HashMap::new());
    for (writing_share, keys) in [(0.6, 20), (0.9, 9000), (0.02, 9000), (0.8, 4000), (0.0, 9000)] {
        for _ in 0..30_000 {
            let bytes = random.random_range(0..keys as u32).to_le_bytes();
            let key = Key::new(&bytes);
            assert_eq!(
                table.get(key).map(|pair| pair.value()),
                model.get(&bytes).map(Vec::as_slice)
            );
            if random.random_bool(writing_share) {
                let value = vec![random.random(); random.random_range(0..40)];
                if model.insert(bytes, value.clone()).is_some() {
                    *table.get_mut(key).unwrap() = Record::new((), &bytes, &[&value]);
                } else {
                    table.insert_new(key, Record::new((), &bytes, &[&value]));
                }
            } else {
                assert_eq!(
                    table.remove(key).map(|pair| pair.value().to_vec()),
                    model.remove(&bytes)
                );
            }
        }
        let copy = table.clone();
        assert_eq!((table.len(), copy.iter().count()), (model.len(), model.len()));
        assert!(copy.iter().all(|pair| model[pair.key()] == pair.value()));
    }
    drop(table);
    assert_eq!(slab::used(), before);
}

#[test]
fn a_scan_returns_every_lasting_element_across_splits_and_merges() {
    let mut random = SmallRng::seed_from_u64(4);
    for lasting in [1, 50, 2000] {
        let mut table = filled(lasting);
        let (mut seen, mut cursor, mut top) = (HashSet::new(), 0, lasting);
        loop {
            let count = 1 + table.len() / 30;
            cursor = table.scan(cursor, count, |pair| _ = seen.insert(number(pair.key())));
            if cursor == 0 {
                break;
            }
            assert!(cursor < POSITIONS);
            let target = lasting + random.random_range(0..2) * random.random_range(0..5000);
            (top..target).for_each(|number| add(&mut table, number));
            (target..top).for_each(|number| assert!(remove(&mut table, number)));
            top = target;
        }
        assert!((0..lasting).all(|number| seen.contains(&number)));
    }
}

#[test]
fn a_scan_of_a_still_table_repeats_nothing_and_keeps_near_its_count() {
    let table = filled(10_000);
    let (mut seen, mut cursor) = (Vec::new(), 0);
    loop {
        let before = seen.len();
        cursor = table.scan(cursor, 10, |pair| seen.push(number(pair.key())));
        assert!(seen.len() - before < 50);
        if cursor == 0 {
            break;
        }
    }
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..10_000));
    assert_eq!(table.scan(u64::MAX, 10, |_| panic!("nothing lies past the end")), 0);
}

#[test]
fn deleting_in_hash_order_gives_the_memory_back() {
    let mut table = filled(20_000);
    assert!(table.footprint() < 14 * table.len());
    let order: Vec<u32> = table.iter().map(|pair| number(pair.key())).collect();
    order.into_iter().for_each(|number| assert!(remove(&mut table, number)));
    assert_eq!((table.len(), table.directory.len()), (0, 1));
    assert!(table.footprint() < 300);
}

#[test]
fn random_picks_are_even_in_a_lopsided_table() {
    let mut random = SmallRng::seed_from_u64(5);
    let mut table = filled(4000);
    let order: Vec<u32> = table.iter().map(|pair| number(pair.key())).collect();
    order[100..3000].iter().for_each(|&number| assert!(remove(&mut table, number)));
    let mut picks = HashMap::new();
    for _ in 0..table.len() * 100 {
        *picks.entry(number(table.random(&mut random).unwrap().key())).or_insert(0) += 1;
    }
    assert_eq!(picks.len(), table.len());
    assert!(picks.values().all(|count| (35..180).contains(count)));
    assert!(Pairs::default().random(&mut random).is_none());
}

#[test]
fn a_prefetched_key_stays_right_whatever_happens_before_its_lookup() {
    let mut random = SmallRng::seed_from_u64(8);
    let mut tables = [Pairs::default(), Pairs::default()];
    let mut models = [HashMap::new(), HashMap::new()];
    let names: Vec<Vec<u8>> =
        (0..80).map(|index| [vec![b'k'; index / 2], vec![index as u8]].concat()).collect();
    for _ in 0..2000 {
        let mut keys: Vec<Key> =
            (0..16).map(|_| Key::new(&names[random.random_range(0..80)])).collect();
        tables[0].prefetch_elements(&mut keys, 1);
        for key in keys {
            let which = usize::from(random.random_ratio(1, 4));
            let (table, model) = (&mut tables[which], &mut models[which]);
            assert_eq!(
                table.get(key).map(|pair| pair.value().len()),
                model.get(key.bytes).copied()
            );
            let value = vec![0; random.random_range(0..30)];
            match random.random_range(0..8) {
                0 => assert_eq!(table.remove(key).is_some(), model.remove(key.bytes).is_some()),
                1 | 2 if model.insert(key.bytes, value.len()).is_none() => {
                    table.insert_new(key, Record::new((), key.bytes, &[&value]));
                }
                1 | 2 => *table.get_mut(key).unwrap() = Record::new((), key.bytes, &[&value]),
                _ => {}
            }
        }
    }
}

#[test]
fn a_reader_sees_a_frozen_table_as_it_was() {
    let mut random = SmallRng::seed_from_u64(8);
    let before = slab::used();
    for (keys, adding_share, dropping_share) in [
        (0, 0.9, 0.0),
        (30, 0.5, 0.0),
        (3000, 0.95, 0.0),
        (6000, 0.02, 0.0),
        (4000, 0.5, 0.0),
        (4000, 0.5, 0.05),
    ] {
        let (mut table, mut other) = (filled(keys), filled(keys));
        let (frozen, searched) = (table.freeze(), other.freeze());
        let mut read = Vec::new();
        loop {
            for _ in 0..300 {
                let (number, adds) =
                    (random.random_range(0..=keys + keys / 2), random.random_bool(adding_share));
                let bytes = number.to_le_bytes();
                for table in [&mut table, &mut other] {
                    if !adds {
                        remove(table, number);
                    } else if table.get(Key::new(&bytes)).is_some() {
                        table.get_mut(Key::new(&bytes)).unwrap().splice(0..0, &[b"changed"]);
                    } else {
                        add(table, number);
                    }
                }
                let found = searched.find(Key::new(&bytes), |pair| pair.value().len());
                assert_eq!(found, (number < keys).then_some(0));
            }
            if random.random_bool(dropping_share) {
                (table, other) = (filled(10), filled(10));
            }
            if !frozen.visit_piece(|pair| read.push((number(pair.key()), pair.value().len()))) {
                break;
            }
        }
        read.sort_unstable();
        assert!(read.into_iter().eq((0..keys).map(|number| (number, 0))));
        assert!(frozen.count() == keys as usize && !table.is_frozen());
    }
    assert_eq!(slab::used(), before);
}
