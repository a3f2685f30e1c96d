//! Which keys eviction picks, against exact policies on the same traces.

use std::collections::{BTreeMap, HashMap};

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::*;
use crate::types::Limits;

const START: Millis = 1_800_000_000_000;

fn keyspace(policy: EvictionPolicy) -> (Keyspace, SmallRng) {
    let config = Config { maxmemory: 1, maxmemory_policy: policy, ..Config::default() };
    let mut keyspace = Keyspace::new(4, Limits::from(&config));
    keyspace.set_now(START);
    keyspace.configure_eviction(&config);
    (keyspace, SmallRng::seed_from_u64(3))
}

fn put(keyspace: &mut Keyspace, number: u32, deadline: Option<Millis>) {
    keyspace.set_text(Key::new(&number.to_le_bytes()), b"v", deadline);
}

fn keys_held(keyspace: &Keyspace) -> usize {
    keyspace.databases.iter().map(|database| database.entries.len()).sum()
}

/// Requests whose popularity falls as 1/rank. With `scans`, every other thousand is read only once.
fn trace(scans: bool) -> Vec<u32> {
    let mut random = SmallRng::seed_from_u64(4);
    let request = |at: u32| match scans && at / 1000 % 2 == 1 {
        true => 1_000_000 + at,
        false => 50_000f64.powf(random.random()) as u32,
    };
    (0..40_000).map(request).collect()
}

const CAPACITY: usize = 2000;

/// Fifty requests a millisecond: the whole trace takes less than a second.
fn hits(policy: EvictionPolicy, trace: &[u32]) -> usize {
    let (mut keyspace, mut random) = keyspace(policy);
    for (at, &number) in trace.iter().enumerate() {
        keyspace.set_now(START + at as Millis / 50);
        keyspace.select(number as usize % 3);
        if keyspace.read_any(Key::new(&number.to_le_bytes())).is_none() {
            put(&mut keyspace, number, None);
        }
        while keys_held(&keyspace) > CAPACITY {
            keyspace.shed_some(&mut random).unwrap();
        }
    }
    keyspace.stats.hits.get() as usize
}

fn hits_of_exact_lru(trace: &[u32]) -> usize {
    let (mut last_uses, mut by_use, mut hits) = (HashMap::new(), BTreeMap::new(), 0);
    for (at, number) in trace.iter().enumerate() {
        hits +=
            usize::from(last_uses.insert(number, at).and_then(|at| by_use.remove(&at)).is_some());
        by_use.insert(at, number);
        if by_use.len() > CAPACITY {
            last_uses.remove(by_use.pop_first().unwrap().1);
        }
    }
    hits
}

#[test]
fn lru_is_nearly_exact_and_lfu_better_on_zipf_and_scans() {
    for trace in [trace(false), trace(true)] {
        let exact = hits_of_exact_lru(&trace);
        assert!(hits(EvictionPolicy::AllKeysLru, &trace) * 100 >= exact * 98);
        assert!(hits(EvictionPolicy::AllKeysLfu, &trace) > exact);
    }
}

#[test]
fn a_few_deadlines_among_many_keys_are_all_found_in_few_steps() {
    use EvictionPolicy::*;
    for policy in [VolatileLru, VolatileLfu, VolatileLrm, VolatileRandom, VolatileTtl] {
        let (mut keyspace, mut random) = keyspace(policy);
        // Most lose their deadline again, which leaves the index stale.
        (0..20_000).for_each(|number| put(&mut keyspace, number, Some(Millis::MAX)));
        (5..20_000).for_each(|number| put(&mut keyspace, number, None));
        let steps = std::iter::from_fn(|| keyspace.shed_some(&mut random)).take(100).count();
        assert!(steps < 30, "{policy:?} took {steps} steps");
        assert_eq!((keyspace.stats.evicted_keys, keys_held(&keyspace)), (5, 19_995));
        assert!(!keyspace.can_shed());
    }
}

#[test]
fn volatile_ttl_takes_early_deadlines_and_leaves_the_sweep_its_work() {
    let (mut keyspace, mut random) = keyspace(EvictionPolicy::VolatileTtl);
    (0..5000).for_each(|number| put(&mut keyspace, number, Some(START + Millis::from(number))));
    while keyspace.stats.evicted_keys < 2500 {
        keyspace.shed_some(&mut random);
    }
    assert!((3500..5000u32).all(|late| keyspace.peek_any(Key::new(&late.to_le_bytes())).is_some()));
    keyspace.set_now(START + 5000);
    while keyspace.expire_some() {}
    assert_eq!(keys_held(&keyspace), 0);
}

#[test]
fn a_key_that_is_used_while_it_waits_in_the_pool_stays() {
    let (mut keyspace, mut random) = keyspace(EvictionPolicy::AllKeysLru);
    (0..100).for_each(|number| put(&mut keyspace, number, None));
    keyspace.shed_some(&mut random);
    keyspace.set_now(START + 10);
    (0..100u32).for_each(|number| _ = keyspace.read_any(Key::new(&number.to_le_bytes())));
    while !keyspace.pool.victims.is_empty() {
        assert_eq!(keyspace.shed_some(&mut random), Some(0));
    }
    assert_eq!(keys_held(&keyspace), 99);
}

#[test]
fn values_that_a_snapshot_keeps_after_their_eviction_are_accounted_for() {
    let (mut keyspace, mut random) = keyspace(EvictionPolicy::AllKeysRandom);
    (0..4u8).for_each(|name| keyspace.set_text(Key::new(&[name]), &[0; 100_000], None));
    keyspace.begin_snapshot();
    let freed: usize = std::iter::from_fn(|| keyspace.shed_some(&mut random)).sum();
    assert!(freed > 400_000 && keyspace.kept_for_snapshot() == freed);
    while let Some(entry) = keyspace.collected().big.pop() {
        keyspace.discard_frozen(entry.value);
    }
    assert_eq!(keyspace.kept_for_snapshot(), 0);
}
