//! ZUNION, ZINTER, ZDIFF, and their forms that store or count.

use super::{Layout, Product};
use crate::base::float;
use crate::commands::portable::{is_unusual_number, log_value};
use crate::engine::{Args, Engine, Workroom};
use crate::keyspace::Keyspace;
use crate::resp::{Error, Result};
use crate::types::set::Set;
use crate::types::sorted_set::algebra::{self, Aggregate, Operand, Source};
use crate::types::sorted_set::{Ranking, Scored, SortedSet};
use crate::types::{Kind, Type};

const AGGREGATES: [(&str, Aggregate); 4] = [
    ("SUM", Aggregate::Sum),
    ("MIN", Aggregate::Min),
    ("MAX", Aggregate::Max),
    ("COUNT", Aggregate::Count),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

fn operands<'a>(db: &'a Keyspace, args: &mut Args) -> Result<Vec<Operand<'a>>> {
    let Ok(count @ 1..) = usize::try_from(args.integer()?) else {
        let name = args.command.name;
        return Err(Error::new(format!("at least 1 input key is needed for '{name}' command")));
    };
    if count > args.rest().len() {
        return Err(Error::Syntax);
    }
    let operand = |_| {
        let source = match db.read_any(args.key()?) {
            None => Source::Sorted(Ranking::default()),
            Some(stored) if stored.is(Kind::SortedSet) => Source::Sorted(SortedSet::view(stored)),
            Some(stored) if stored.is(Kind::Set) => Source::Plain(Set::view(stored)),
            Some(_) => return Err(Error::WrongType),
        };
        Ok(Operand { source, weight: 1.0 })
    };
    (0..count).map(operand).collect()
}

/// The result, in order. `take_option` takes any option that only this form of the command has.
fn combine<'a>(
    db: &'a Keyspace,
    room: Workroom,
    args: &mut Args,
    operation: Operation,
    mut take_option: impl FnMut(&mut Args) -> bool,
) -> Result<Vec<Scored<'a>>> {
    let (mut operands, mut aggregate) = (operands(db, args)?, Aggregate::Sum);
    let is_weighed = operation != Operation::Difference;
    while !args.is_empty() {
        if is_weighed && args.keyword("WEIGHTS") {
            for (weight, operand) in args.take(operands.len())?.iter().zip(&mut operands) {
                operand.weight = float::parse(weight)
                    .ok_or_else(|| Error::new("weight value is not a float"))?;
            }
        } else if is_weighed && args.keyword("AGGREGATE") {
            aggregate = args.choice(&AGGREGATES).ok_or(Error::Syntax)?;
        } else if !take_option(args) {
            return Err(Error::Syntax);
        }
    }
    room.list(|limit| match operation {
        Operation::Union => algebra::sorted(algebra::union(&mut operands, aggregate, limit)),
        Operation::Intersection => {
            algebra::sorted(algebra::intersection(&mut operands, aggregate).take(limit))
        }
        Operation::Difference => algebra::sorted(algebra::difference(&operands, limit).take(limit)),
    })
}

pub fn show(cx: &mut Engine, args: &mut Args, operation: Operation) -> Result<()> {
    let mut with_scores = false;
    let members = combine(&cx.db, cx.workroom(), args, operation, |args| {
        args.flag("WITHSCORES", &mut with_scores)
    })?;
    Layout::of(&cx.reply, with_scores).list(&mut cx.reply, members.len(), members.into_iter());
    Ok(())
}

pub fn keep(cx: &mut Engine, args: &mut Args, operation: Operation) -> Result<()> {
    let (target, changes) = (args.key()?, cx.db.changes());
    let members = combine(&cx.db, cx.workroom(), args, operation, |_| false)?;
    Product::new(cx, target, &members)?.store(cx, args.command.name);
    let is = |word: &[u8], name: &str| word.eq_ignore_ascii_case(name.as_bytes());
    let counts = |pair: &[&[u8]]| is(pair[0], "AGGREGATE") && is(pair[1], "COUNT");
    let is_unusual = |pair: &[&[u8]]| counts(pair) || is_unusual_number(pair[1]);
    if cx.effects.is_enabled()
        && cx.db.changes() != changes
        && args.words().windows(2).any(is_unusual)
    {
        log_value(cx, target);
    }
    Ok(())
}

pub fn zintercard(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (mut operands, mut limit) = (operands(&cx.db, args)?, 0);
    while args.keyword("LIMIT") {
        limit = args.count(0, "LIMIT can't be negative")?;
    }
    args.end()?;
    let common = algebra::intersection(&mut operands, Aggregate::Sum);
    cx.reply.count(common.take(if limit == 0 { usize::MAX } else { limit }).count());
    Ok(())
}
