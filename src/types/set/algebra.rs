//! Intersection, union and difference. Results borrow their members from the sets, and may stop
//! short once they have `limit` of them.

use ahash::AHashSet;

use super::Members;
use crate::collections::packed::Item;

/// Candidates that are tested together: enough to overlap cache misses, few enough to stay cached.
const BATCH: usize = 128;

pub fn intersection(sets: Vec<Members<'_>>, limit: usize) -> Vec<Item<'_>> {
    let mut result = Vec::new();
    intersect(sets, limit, |batch| result.extend_from_slice(batch));
    result
}

/// Counts no further than `limit`.
pub fn intersection_len(sets: Vec<Members>, limit: usize) -> usize {
    let mut len = 0;
    intersect(sets, limit, |batch| len += batch.len());
    len.min(limit)
}

fn intersect<'a>(mut sets: Vec<Members<'a>>, limit: usize, take: impl FnMut(&[Item<'a>])) {
    sets.sort_by_key(|set| set.len());
    if let Some((smallest, others)) = sets.split_first() {
        sift(smallest.iter(), others, true, limit, take);
    }
}

pub fn union(sets: Vec<Members<'_>>, limit: usize) -> Vec<Item<'_>> {
    let largest = sets.iter().map(|set| set.len()).max().unwrap_or(0);
    let mut seen = AHashSet::with_capacity(largest.min(limit));
    let members = sets.iter().flat_map(|set| set.iter());
    members.filter(|&member| seen.insert(member.canonical())).take(limit).collect()
}

/// The members of the first set that are in no other.
pub fn difference(sets: Vec<Members<'_>>, limit: usize) -> Vec<Item<'_>> {
    let Some((first, others)) = sets.split_first() else { return Vec::new() };
    // Reading a much smaller set once is cheaper than asking it about every candidate.
    let most_read = (first.len() / 4).min(limit / 2 / sets.len());
    let (small, large): (Vec<Members>, Vec<Members>) =
        others.iter().partition(|set| set.len() < most_read);
    let excluded: AHashSet<_> =
        small.iter().flat_map(|set| set.iter()).map(Item::canonical).collect();
    let candidates = first.iter().filter(|&member| !excluded.contains(&member.canonical()));
    let mut result = Vec::new();
    sift(candidates, &large, false, limit, |batch| result.extend_from_slice(batch));
    result
}

/// Gives `take` the candidates that are in every one of `sets` if `is_wanted`, and otherwise in
/// none, a batch at a time until it has had at least `limit`.
fn sift<'a>(
    mut candidates: impl Iterator<Item = Item<'a>>,
    sets: &[Members],
    is_wanted: bool,
    mut limit: usize,
    mut take: impl FnMut(&[Item<'a>]),
) {
    let mut size = limit.min(BATCH);
    let (mut batch, mut kept) = (Vec::with_capacity(size), Vec::with_capacity(size));
    while limit > 0 {
        batch.extend(candidates.by_ref().take(size));
        size = (2 * size).min(BATCH);
        if batch.is_empty() {
            return;
        }
        for set in sets {
            set.contains_each(batch.iter().copied(), |member, is_there| {
                if is_there == is_wanted {
                    kept.push(member);
                }
            });
            batch.clear();
            std::mem::swap(&mut batch, &mut kept);
            if batch.is_empty() {
                break;
            }
        }
        limit = limit.saturating_sub(batch.len());
        take(&batch);
        batch.clear();
    }
}
