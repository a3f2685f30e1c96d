use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use super::*;
use crate::config::Config;
use crate::types::{Edit, Entry, Limits};

type Model = BTreeSet<Vec<u8>>;

fn limits() -> Limits {
    Limits { set_integers: 24, set_entries: 16, set_value: 12, ..(&Config::default()).into() }
}

fn texts<'a>(items: impl IntoIterator<Item = Item<'a>>) -> Vec<Vec<u8>> {
    let mut texts: Vec<_> = items.into_iter().map(|item| item.with_text(<[u8]>::to_vec)).collect();
    texts.sort();
    texts
}

fn any_members(random: &mut SmallRng, kinds: u32, most: usize) -> Vec<Vec<u8>> {
    let member = |random: &mut SmallRng| match random.random_range(0..kinds) {
        0..8 => random.random_range(-12..12).to_string(),
        8 => (random.random_range(-1..=1i64) << (8 * random.random_range(1..=8) - 1)).to_string(),
        9..20 => format!("m{}", random.random_range(0..9)),
        _ => "a member too long to pack".to_owned(),
    };
    (0..random.random_range(1..=most)).map(|_| member(random).into_bytes()).collect()
}

fn entry_of(members: &[Vec<u8>]) -> Entry {
    let mut entry = Entry::new(b"key", Kind::Set, None, &[]);
    Edit::<Set>::new(&mut entry, &limits()).add(members.iter().map(Vec::as_slice));
    entry
}

#[test]
fn every_form_matches_a_plain_set() {
    let (mut random, limits) = (SmallRng::seed_from_u64(4), limits());
    for round in 0..300 {
        let (mut entry, mut model) = (Entry::new(b"key", Kind::Set, Some(9), &[]), Model::new());
        for step in 0..30 {
            let kinds = [8, 9, 20, 21][if step < 20 { round % 4 } else { round / 4 % 4 }];
            let members = any_members(&mut random, kinds, [1, 4, 40][step % 3]);
            let (mut set, before) = (Edit::<Set>::new(&mut entry, &limits), model.len());
            let mut answers = Vec::new();
            let items = members.iter().map(|member| Item::new(member));
            set.view().contains_each(items, |_, is_there| answers.push(is_there));
            assert!(members.iter().map(|member| model.contains(member)).eq(answers));
            let count = if random.random_bool(0.5) {
                model.extend(members.iter().cloned());
                set.add(members.iter().map(Vec::as_slice))
            } else {
                model.retain(|member| !members.contains(member));
                set.remove(members.iter().map(Vec::as_slice))
            };
            assert_eq!((count, set.is_changed()), (model.len().abs_diff(before), count > 0));
            assert_eq!(set.view().len(), model.len());
            assert!(texts(set.view().iter()).iter().eq(&model));
        }
    }
}

#[test]
fn algebra_matches_plain_sets() {
    let mut random = SmallRng::seed_from_u64(5);
    for round in 0..1000 {
        let lists = [round, round / 4, round / 16]
            .map(|turn| any_members(&mut random, [8, 9, 20, 21][turn % 4], [60, 60, 3][turn % 3]));
        let entries = lists.each_ref().map(|members| entry_of(members));
        let sets = entries.each_ref().map(|entry| Set::view(entry));
        let [a, b, c] = lists.map(Model::from_iter);
        assert!(
            texts(algebra::difference(sets.to_vec(), usize::MAX)).iter().eq(&(&(&a - &b) - &c))
        );
        let mut stored = entry_of(&[b"old".to_vec()]);
        Edit::<Set>::new(&mut stored, &limits()).assign(&algebra::union(sets.to_vec(), usize::MAX));
        assert!(texts(Set::view(&stored).iter()).iter().eq(&(&(&a | &b) | &c)));
        let common = &(&a & &b) & &c;
        assert!(texts(algebra::intersection(sets.to_vec(), usize::MAX)).iter().eq(&common));
        assert_eq!(algebra::intersection_len(sets.to_vec(), 3), common.len().min(3));
    }
}

#[test]
fn picks_are_fair_in_every_form() {
    let mut random = SmallRng::seed_from_u64(6);
    for (prefix, len) in [("", 24), ("m", 16), ("m", 40)] {
        let members: Vec<_> = (0..len).map(|n| format!("{prefix}{n}").into_bytes()).collect();
        let entry = entry_of(&members);
        let set = Set::view(&entry);
        for (count, is_distinct) in [(1, false), (5, false), (50, false), (2, true), (9, true)] {
            let mut tally = BTreeMap::new();
            for _ in 0..len * 300 / count {
                let mut picks = Vec::new();
                if is_distinct {
                    set.distinct(count, &mut random, |pick| picks.push(pick));
                    assert_eq!(Model::from_iter(texts(picks.clone())).len(), count);
                } else {
                    picks.extend(set.repeated(count, &mut random).take(count));
                }
                texts(picks).into_iter().for_each(|text| *tally.entry(text).or_insert(0) += 1);
            }
            assert_eq!(tally.len(), len);
            assert!(tally.values().all(|times| (200..400).contains(times)), "{tally:?}");
        }
    }
}

#[test]
fn no_setting_keeps_a_huge_set_packed() {
    let limits = Limits { set_entries: usize::MAX, set_value: usize::MAX, ..limits() };
    let mut entry = entry_of(&[b"small".to_vec()]);
    Edit::<Set>::new(&mut entry, &limits).add([&vec![b'x'; 1 << 20][..]].into_iter());
    assert_eq!(entry.any_object().map(|object| object.parts()), Some(2));
}
