//! The index of slots against a plain set of keys.

use std::collections::BTreeSet;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::config::Config;
use crate::types::Limits;
use crate::types::string::Text;

type Model = BTreeSet<Box<[u8]>>;

fn keyspace() -> Keyspace {
    Keyspace::new(2, Limits::from(&Config::default()))
}

fn name(number: u32) -> Box<[u8]> {
    format!("{{{}}}{number}", number % 40).into_bytes().into()
}

fn check(db: &mut Keyspace, model: &Model, tag: u32, most: usize) {
    let (slot, start) = (slot_of(&name(tag)), format!("{{{tag}}}").into_bytes());
    let count = model.range(Box::from(&start[..])..).take_while(|key| key.starts_with(&start));
    let count = count.count();
    assert_eq!(db.count_in_slot(slot), count);
    let listed = db.keys_in_slot(slot, most);
    assert!(listed.iter().all(|key| model.contains(key) && key.starts_with(&start)));
    assert_eq!([listed.len(), Model::from_iter(listed).len()], [count.min(most); 2]);
}

#[test]
fn the_index_follows_every_change_while_it_is_built_and_after() {
    let (mut db, mut random) = (keyspace(), SmallRng::seed_from_u64(1));
    let (mut model, mut other) = (Model::new(), Model::new());
    for round in 0..60 {
        for _ in 0..2000 {
            let name = name(random.random_range(0..16_000));
            let key = Key::new(&name);
            match random.random_range(0..6) {
                0 => assert_eq!(db.remove(key), model.remove(&name)),
                1 => {
                    db.set_text(key, b"v", Some(db.now() + 1));
                    db.set_now(db.now() + 2);
                    assert!(!db.remove(key));
                    model.remove(&name);
                }
                2 => {
                    let is_new = db.add_loaded(key, Text::entry(&name, None, b"v"));
                    assert_eq!(is_new, model.insert(name));
                }
                _ => {
                    db.set_text(key, b"v", None);
                    model.insert(name);
                }
            }
        }
        match round {
            30 | 33 => {
                db.swap(0, 1);
                std::mem::swap(&mut model, &mut other);
            }
            45 => {
                db.flush(0);
                model.clear();
            }
            _ if round % 7 == 0 => db.drop_slot_index(),
            _ => {}
        }
        if db.index_slots_some() {
            for tag in 0..40 {
                check(&mut db, &model, tag, [0, 1, 10, 10, usize::MAX][random.random_range(0..5)]);
            }
        }
    }
}

#[test]
fn draining_a_slot_keeps_the_index_and_leaves_no_marks_behind() {
    let mut db = keyspace();
    (0..20_000).for_each(|number| db.set_text(Key::new(&name(number * 40)), b"v", None));
    for left in (1..=2000).rev() {
        for key in db.keys_in_slot(slot_of(b"0"), 10) {
            assert!(db.remove(Key::new(&key)));
        }
        assert!(db.databases[0].slots.as_ref().unwrap().marks <= left * 10);
    }
    assert!(db.database().entries.is_empty());
}

#[test]
fn an_index_that_is_mostly_stale_goes_and_comes_back() {
    let (mut db, kept) = (keyspace(), name(0));
    db.set_text(Key::new(&kept), b"v", None);
    assert!(!db.has_slot_index() && db.index_slots_some() && db.has_slot_index());
    for _ in 0..SLOTS {
        db.set_text(Key::new(b"{0}brief"), b"v", None);
        db.remove(Key::new(b"{0}brief"));
    }
    assert!(!db.has_slot_index());
    assert_eq!(db.keys_in_slot(slot_of(b"0"), 5), [kept]);
}
