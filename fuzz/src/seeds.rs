//! Seeds enter through the mutator, so that a target needs no corpus or dictionary to start from.

use libfuzzer_sys::fuzzer_mutate;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Gives a target a mutator that mixes libFuzzer's own changes with calls of `$change`.
#[macro_export]
macro_rules! mutator {
    ($change:expr) => {
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate_with(data, size, most, seed, $change)
        });
    };
}

/// Gives a target a mutator that plants `$seeds`.
#[macro_export]
macro_rules! seeds {
    ($seeds:expr) => {
        $crate::mutator!(|input, random| {
            static SEEDS: std::sync::LazyLock<Vec<Vec<u8>>> =
                std::sync::LazyLock::new(|| $seeds.into_iter().map(Into::into).collect());
            $crate::plant(&SEEDS, input, random)
        });
    };
}

/// `change` says whether it changed the input. If not, libFuzzer does.
pub fn mutate_with(
    data: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
    change: fn(&mut Vec<u8>, &mut SmallRng) -> bool,
) -> usize {
    let (mut input, mut random) = (data[..size].to_vec(), SmallRng::seed_from_u64(seed.into()));
    if random.random_ratio(1, 8) || !change(&mut input, &mut random) {
        return fuzzer_mutate(data, size, most);
    }
    input.truncate(most);
    data[..input.len()].copy_from_slice(&input);
    input.len()
}

/// Now and then puts one of `seeds` in, alone or among the rest, and says whether it did.
pub fn plant(seeds: &[Vec<u8>], input: &mut Vec<u8>, random: &mut SmallRng) -> bool {
    let at = random.random_range(0..=input.len());
    let replaced = match random.random_range(0..16) {
        0 => 0..input.len(),
        1 | 2 => at..at,
        _ => return false,
    };
    input.splice(replaced, seeds.choose(random).unwrap().iter().copied());
    true
}
