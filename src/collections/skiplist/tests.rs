use std::collections::HashMap;

use crossbeam_skiplist::SkipSet;
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use super::*;
use crate::base::slab;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
struct Scored(f64, Vec<u8>);

impl Eq for Scored {}

#[expect(clippy::derive_ord_xor_partial_ord, reason = "no score is NaN")]
impl Ord for Scored {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.partial_cmp(other).unwrap()
    }
}

#[derive(Default)]
struct Model {
    scores: HashMap<Vec<u8>, f64>,
    order: SkipSet<Scored>,
}

impl Model {
    fn remove(&mut self, name: &[u8]) -> Option<f64> {
        let score = self.scores.remove(name)?;
        self.order.remove(&Scored(score, name.to_vec()));
        Some(score)
    }

    fn sorted(&self) -> Vec<Scored> {
        self.order.iter().map(|entry| entry.value().clone()).collect()
    }
}

fn walked(list: &SkipList, ranks: Range<usize>, backward: bool) -> Vec<Scored> {
    let walk = list.walk(ranks, backward).into_iter().flatten();
    walk.map(|(name, score)| Scored(score, name.to_vec())).collect()
}

type Draw = fn(&mut SmallRng) -> Scored;

fn check_reads(list: &SkipList, sorted: &[Scored], random: &mut SmallRng, draw: Draw) {
    assert_eq!(walked(list, 0..list.len(), false), sorted);
    for _ in 0..100 {
        let probe = draw(random);
        let start = sorted.partition_point(|member| *member < probe);
        assert_eq!(list.count_before(probe.0, &probe.1), start);
        let end = sorted.len().min(start + random.random_range(0..100));
        assert!(walked(list, start..end, true).iter().eq(sorted[start..end].iter().rev()));
        if let Some(Scored(score, name)) = sorted.get(start) {
            assert_eq!(list.rank(Key::new(name)), Some((start, *score)));
        }
    }
}

fn matches_the_model(draw: Draw) {
    let mut random = SmallRng::seed_from_u64(7);
    let before = slab::used();
    let (mut list, mut model) = (SkipList::default(), Model::default());
    for adding_share in [1.0, 0.9, 0.5, 0.0, 0.0, 0.8] {
        for _ in 0..4000 {
            let Scored(score, name) = draw(&mut random);
            let old = model.remove(&name);
            if random.random_bool(adding_share) {
                list.update(Key::new(&name), |found| (found == old).then_some(score));
                model.order.insert(Scored(score, name.clone()));
                model.scores.insert(name, score);
            } else {
                assert_eq!(list.remove(Key::new(&name)), old.is_some());
            }
        }
        let mut sorted = model.sorted();
        check_reads(&list, &sorted, &mut random, draw);
        let start = random.random_range(0..=sorted.len());
        let most = if adding_share == 0.0 { sorted.len() } else { 200 };
        let ranks = start..sorted.len().min(start + most);
        list.remove_ranks(ranks.clone());
        for Scored(_, name) in sorted.drain(ranks) {
            model.remove(&name);
        }
        check_reads(&list.clone(), &sorted, &mut random, draw);
    }
    list.remove_ranks(0..list.len());
    check_reads(&list, &[], &mut random, draw);
    drop(list);
    assert_eq!(slab::used(), before);
}

fn numbered(random: &mut SmallRng, prefix: &str) -> Vec<u8> {
    format!("{prefix}{}", random.random_range(0..8000)).into_bytes()
}

#[test]
fn matches_the_model_with_scattered_scores() {
    matches_the_model(|random| Scored(random.random_range(-1e3..1e3), numbered(random, "")));
}

#[test]
fn matches_the_model_with_small_groups_of_ties() {
    matches_the_model(|random| {
        let fraction = if random.random_bool(0.01) { 0.5 } else { 0.0 };
        Scored(f64::from(random.random_range(-99..99)) + fraction, numbered(random, "player"))
    });
}

#[test]
fn matches_the_model_with_names_that_share_a_long_start() {
    matches_the_model(|random| Scored(1.0, numbered(random, "https://example.com/page/")));
}

#[test]
fn matches_the_model_with_extreme_scores_and_names() {
    matches_the_model(|random| {
        let score = [0.0, 5e-324, 1.0, f64::MAX, f64::INFINITY][random.random_range(0..5)];
        let name = (0..random.random_range(0..20)).map(|_| [0, 0, 255][random.random_range(0..3)]);
        let name = name.collect();
        Scored(if random.random() { score } else { -score }, name)
    });
}

fn filled(numbers: &[u32]) -> SkipList {
    let mut list = SkipList::default();
    for &number in numbers {
        list.update(Key::new(&number.to_be_bytes()), |_| Some(number.into()));
    }
    list
}

#[test]
fn nodes_stay_dense_whatever_the_order_of_changes() {
    let bytes_each = |list: &SkipList| list.top.footprint(usize::MAX) / list.len();
    let mut numbers: Vec<u32> = (0..20_000).collect();
    assert!(bytes_each(&filled(&numbers)) <= 11);
    numbers.reverse();
    assert!(bytes_each(&filled(&numbers)) <= 11);
    numbers.shuffle(&mut SmallRng::seed_from_u64(8));
    let mut list = filled(&numbers);
    assert!(bytes_each(&list) <= 15);
    for number in &numbers[4000..] {
        assert!(list.remove(Key::new(&number.to_be_bytes())));
    }
    assert!(bytes_each(&list) <= 20);
}

#[test]
fn is_freed_in_small_pieces() {
    let before = slab::used();
    let mut list = filled(&(0..50_000).collect::<Vec<_>>());
    let pieces = std::iter::repeat_with(|| list.release_some()).take_while(|&work| work > 0);
    assert!(pieces.max().unwrap() < 1000);
    assert_eq!(slab::used() - before, base::Base::FOOTPRINT);
}

#[test]
fn batches_in_any_order_match_the_model() {
    let mut random = SmallRng::seed_from_u64(9);
    let draw: Draw = |random| Scored(random.random_range(-99..99).into(), numbered(random, ""));
    let (mut list, mut model) = (SkipList::default(), Model::default());
    let mut pool: Vec<Scored> = (0..9000).map(|_| draw(&mut random)).collect();
    pool.sort();
    let mut higher = pool.split_off(pool.len() / 2);
    higher.reverse();
    list.plan_for(5000);
    while !pool.is_empty() && !higher.is_empty() {
        // From the middle outwards, so that most batches go at an end.
        let (len, side) = (random.random_range(0..=BATCH), random.random_bool(0.5));
        let side = if side { &mut pool } else { &mut higher };
        let mut batch = side.split_off(side.len().saturating_sub(len));
        match random.random_range(0..12) {
            0 => batch.shuffle(&mut random),
            1 => batch.fill_with(|| {
                Scored(random.random_range(-2..2).into(), numbered(&mut random, "x"))
            }),
            2..7 => batch.reverse(),
            _ => {}
        }
        let before = model.scores.len();
        for member in &batch {
            if !model.scores.contains_key(&member.1) {
                model.scores.insert(member.1.clone(), member.0);
                model.order.insert(member.clone());
            }
        }
        let members: Vec<_> = batch.iter().map(|Scored(score, name)| (&name[..], *score)).collect();
        assert_eq!(list.add_new(&members), model.scores.len() - before);
    }
    check_reads(&list, &model.sorted(), &mut random, draw);
    model.scores.keys().for_each(|name| assert!(list.remove(Key::new(name))));
}
