//! Unions, intersections and differences of sorted sets and plain sets.
//!
//! Sums of doubles depend on their order, so operands are combined as in Redis: smallest first.

use ahash::{AHashMap, AHashSet};

use super::{Ranking, Scored};
use crate::collections::packed::Item;
use crate::types::set::Members;

/// The members of a plain set all score 1.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    Sorted(Ranking<'a>),
    Plain(Members<'a>),
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub source: Source<'a>,
    pub weight: f64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Aggregate {
    #[default]
    Sum,
    Min,
    Max,
    /// Sums the weights alone.
    Count,
}

fn or_zero(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

impl Aggregate {
    fn weigh(self, score: f64, weight: f64) -> f64 {
        if self == Self::Count { weight } else { score * weight }
    }

    /// `score` may be NaN, and the result is not.
    fn fold(self, total: f64, score: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => or_zero(total + score),
            Self::Min if score < total => score,
            Self::Max if score > total => score,
            Self::Min | Self::Max => total,
        }
    }
}

impl<'a> Operand<'a> {
    fn len(&self) -> usize {
        match self.source {
            Source::Sorted(ranking) => ranking.len(),
            Source::Plain(members) => members.len(),
        }
    }

    fn score(&self, name: Item) -> Option<f64> {
        match self.source {
            Source::Sorted(ranking) => name.with_text(|name| ranking.score(name)),
            Source::Plain(members) => members.contains_item(name).then_some(1.0),
        }
    }

    fn members(&self) -> impl Iterator<Item = Scored<'a>> + use<'a> {
        let (sorted, plain) = match self.source {
            Source::Sorted(ranking) => (ranking, Members::default()),
            Source::Plain(members) => (Ranking::default(), members),
        };
        sorted.iter().chain(plain.iter().map(|name| Scored { name, score: 1.0 }))
    }
}

/// The results below are in no order until they are given to this.
pub fn sorted<'a>(members: impl Iterator<Item = Scored<'a>>) -> Vec<Scored<'a>> {
    let mut members: Vec<_> = members.collect();
    members.sort_unstable_by(Scored::order);
    members
}

/// It stops short once it has `limit` members.
pub fn union<'a>(
    operands: &mut [Operand<'a>],
    aggregate: Aggregate,
    limit: usize,
) -> impl Iterator<Item = Scored<'a>> {
    operands.sort_by_key(Operand::len);
    let mut totals = AHashMap::with_capacity(operands.last().map_or(0, Operand::len).min(limit));
    for operand in operands {
        operand.members().for_each(|Scored { name, score }| {
            if totals.len() == limit {
                return;
            }
            let score = or_zero(aggregate.weigh(score, operand.weight));
            let total = totals.entry(name.canonical());
            total.and_modify(|total| *total = aggregate.fold(*total, score)).or_insert(score);
        });
    }
    totals.into_iter().map(|(name, score)| Scored { name, score })
}

pub fn intersection<'a>(
    operands: &mut [Operand<'a>],
    aggregate: Aggregate,
) -> impl Iterator<Item = Scored<'a>> {
    operands.sort_by_key(Operand::len);
    let (smallest, others) = operands.split_first().expect("there is an operand");
    smallest.members().filter_map(move |Scored { name, score }| {
        let first = or_zero(aggregate.weigh(score, smallest.weight));
        let score = others.iter().try_fold(first, |total, other| {
            Some(aggregate.fold(total, aggregate.weigh(other.score(name)?, other.weight)))
        })?;
        Some(Scored { name, score })
    })
}

/// The members of the first operand that are in no other. It lists under `limit` of theirs.
pub fn difference<'a>(operands: &[Operand<'a>], limit: usize) -> impl Iterator<Item = Scored<'a>> {
    let (first, others) = operands.split_first().expect("there is an operand");
    // Each other operand costs only as much as the smaller of it and the first.
    let most_read = first.len().min(limit / 2 / operands.len());
    let (small, big): (Vec<&Operand>, _) =
        others.iter().partition(|other| other.len() <= most_read);
    let names = small.into_iter().flat_map(Operand::members);
    let excluded: AHashSet<_> = names.map(|member| member.name.canonical()).collect();
    first.members().filter(move |member| {
        !excluded.contains(&member.name.canonical())
            && big.iter().all(|other| other.score(member.name).is_none())
    })
}
