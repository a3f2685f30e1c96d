//! Reading, copying, counting and removing the members between two ranks, scores or names.

use std::ops::Range;

use super::{Layout, Product};
use crate::base::integer;
use crate::commands::lists::positions;
use crate::commands::portable::{is_unusual_number, log_value};
use crate::engine::{Args, Engine};
use crate::keyspace::Event;
use crate::resp::{Error, Result};
use crate::types::sorted_set::{NameBound, Ranking, ScoreBound, SortedSet};

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Rank,
    Score,
    Name,
}

#[derive(Clone, Copy)]
enum Bounds<'a> {
    Ranks(i64, i64),
    Scores(ScoreBound, ScoreBound),
    Names(NameBound<'a>, NameBound<'a>),
}

impl<'a> Bounds<'a> {
    fn parse(by: By, min: &'a [u8], max: &'a [u8]) -> Result<Self> {
        match by {
            By::Rank => integer::parse(min)
                .zip(integer::parse(max))
                .map(|(min, max)| Self::Ranks(min, max))
                .ok_or(Error::NotInteger),
            By::Score => ScoreBound::parse(min)
                .zip(ScoreBound::parse(max))
                .map(|(min, max)| Self::Scores(min, max))
                .ok_or_else(|| Error::new("min or max is not a float")),
            By::Name => NameBound::parse(min)
                .zip(NameBound::parse(max))
                .map(|(min, max)| Self::Names(min, max))
                .ok_or_else(|| Error::new("min or max not valid string range item")),
        }
    }

    fn ranks(self, ranking: Ranking) -> Range<usize> {
        match self {
            Self::Ranks(first, last) => positions(first, last, ranking.len()),
            Self::Scores(min, max) => ranking.ranks_by_score(min, max),
            Self::Names(min, max) => ranking.ranks_by_name(min, max),
        }
    }
}

/// What follows the key in ZRANGE and its relatives.
struct Query<'a> {
    bounds: Bounds<'a>,
    backward: bool,
    offset: i64,
    /// Negative means all.
    limit: i64,
    with_scores: bool,
}

impl<'a> Query<'a> {
    /// An older command's name fixes the kind of bounds and the direction.
    fn parse(
        args: &mut Args<'a>,
        fixed: Option<(By, bool)>,
        may_show_scores: bool,
    ) -> Result<Self> {
        let (from, to) = (args.bytes()?, args.bytes()?);
        let (mut by, mut backward) = fixed.unzip();
        let (mut offset, mut limit, mut with_scores) = (0, -1, false);
        while !args.is_empty() {
            if may_show_scores && args.keyword("WITHSCORES") {
                with_scores = true;
            } else if args.rest().len() > 2 && args.keyword("LIMIT") {
                (offset, limit) = (args.integer()?, args.integer()?);
            } else if backward.is_none() && args.keyword("REV") {
                backward = Some(true);
            } else {
                let chosen = args.choice(&[("BYSCORE", By::Score), ("BYLEX", By::Name)]);
                by = Some(chosen.filter(|_| by.is_none()).ok_or(Error::Syntax)?);
            }
        }
        let (by, backward) = (by.unwrap_or(By::Rank), backward.unwrap_or(false));
        if by == By::Rank && limit != -1 {
            return Err(Error::new(
                "syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX",
            ));
        }
        if by == By::Name && with_scores {
            return Err(Error::new(
                "syntax error, WITHSCORES not supported in combination with BYLEX",
            ));
        }
        let (min, max) = if backward && by != By::Rank { (to, from) } else { (from, to) };
        Ok(Self { bounds: Bounds::parse(by, min, max)?, backward, offset, limit, with_scores })
    }

    fn ranks(&self, ranking: Ranking) -> Range<usize> {
        let within = self.bounds.ranks(ranking);
        // `part` counts from the end of `whole` at which the reply starts.
        let (whole, part) = if let Bounds::Ranks(..) = self.bounds {
            (0..ranking.len(), within)
        } else {
            let at_most =
                |count, most| usize::try_from(count).map_or(most, |count| count.min(most));
            let start = at_most(self.offset, within.len());
            let end = start + at_most(self.limit, within.len() - start);
            (within, start..end)
        };
        if self.backward {
            whole.end - part.end..whole.end - part.start
        } else {
            whole.start + part.start..whole.start + part.end
        }
    }
}

pub fn zrange(cx: &mut Engine, args: &mut Args, fixed: Option<(By, bool)>) -> Result<()> {
    let (key, query) = (args.key()?, Query::parse(args, fixed, true)?);
    let ranking = cx.db.read::<SortedSet>(key)?.unwrap_or_default();
    let (ranks, layout) = (query.ranks(ranking), Layout::of(&cx.reply, query.with_scores));
    layout.list(&mut cx.reply, ranks.len(), ranking.walk(ranks, query.backward));
    Ok(())
}

fn has_unusual_bound(cx: &Engine, bounds: &[&[u8]]) -> bool {
    cx.effects.is_enabled() && bounds.iter().any(|bound| is_unusual_number(bound))
}

pub fn zrangestore(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (target, source, query) = (args.key()?, args.key()?, Query::parse(args, None, false)?);
    let ranking = cx.db.read::<SortedSet>(source)?.unwrap_or_default();
    let ranks = query.ranks(ranking);
    cx.workroom().afford_listing(ranks.len())?;
    let members: Vec<_> = ranking.walk(ranks, false).collect();
    let changes = cx.db.changes();
    Product::new(cx, target, &members)?.store(cx, "zrangestore");
    if cx.db.changes() != changes && has_unusual_bound(cx, &args.words()[3..5]) {
        log_value(cx, target);
    }
    Ok(())
}

pub fn count(cx: &mut Engine, args: &mut Args, by: By) -> Result<()> {
    let (key, bounds) = (args.key()?, Bounds::parse(by, args.bytes()?, args.bytes()?)?);
    cx.reply.count(bounds.ranks(cx.db.read::<SortedSet>(key)?.unwrap_or_default()).len());
    Ok(())
}

pub fn remove(cx: &mut Engine, args: &mut Args, by: By) -> Result<()> {
    let (key, bounds) = (args.key()?, Bounds::parse(by, args.bytes()?, args.bytes()?)?);
    let event = Event::sorted_set(args.command.name);
    let removed = cx.db.update_existing::<SortedSet, _>(key, event, |set| {
        let ranks = bounds.ranks(set.view());
        set.remove_ranks(ranks.clone());
        Ok(ranks)
    })?;
    let ranks = removed.unwrap_or_default();
    cx.reply.count(ranks.len());
    if !ranks.is_empty() && has_unusual_bound(cx, &args.words()[2..]) {
        let [first, last] = [ranks.start, ranks.end - 1].map(|rank| rank.to_string());
        cx.log_as(&[b"ZREMRANGEBYRANK", key.bytes, first.as_bytes(), last.as_bytes()]);
    }
    Ok(())
}
