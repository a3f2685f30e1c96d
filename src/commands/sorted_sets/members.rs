//! Setting, finding and removing members by name, and picking or scanning them.

use crate::base::{float, significant};
use crate::commands::picks::Picks;
use crate::commands::portable::{is_unusual_number, log_plain_scores};
use crate::commands::scan;
use crate::engine::{Args, Engine};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Reply, Result};
use crate::types::sorted_set::{Outcome, Ranking, Rule, SortedSet};

/// Members of one command that are prefetched together.
const GROUP: usize = 16;

/// The options that ZADD and GEOADD share.
#[derive(Default)]
pub struct Addition {
    pub rule: Rule,
    counts_changes: bool,
}

impl Addition {
    #[inline]
    pub fn take_option(&mut self, args: &mut Args) -> bool {
        let Self { rule, counts_changes } = self;
        args.flag("NX", &mut rule.only_new)
            || args.flag("XX", &mut rule.only_existing)
            || args.flag("CH", counts_changes)
    }

    /// Sets the scores of `members`, and replies.
    pub fn run(self, cx: &mut Engine, key: Key, members: &[(&[u8], f64)]) -> Result<()> {
        let rule = Rule { batch: members.len(), ..self.rule };
        let event = Event::sorted_set(if rule.increment { "zincr" } else { "zadd" });
        let (mut count, mut last_score) = (0, None);
        cx.db.update::<SortedSet, _>(key, event, |set| {
            for (index, &(name, score)) in members.iter().enumerate() {
                look_ahead(set.view(), members, index, |member| member.0);
                let (score, is_counted) = match set.set(name, score, rule) {
                    Outcome::Added(score) => (score, true),
                    Outcome::Changed(score) => (score, self.counts_changes),
                    Outcome::Same(score) => (score, false),
                    Outcome::Refused => continue,
                    Outcome::NotANumber => {
                        return Err(Error::new("resulting score is not a number (NaN)"));
                    }
                };
                (count, last_score) = (count + usize::from(is_counted), Some(score));
            }
            Ok(())
        })?;
        if rule.increment {
            reply_score(&mut cx.reply, last_score);
        } else {
            cx.reply.count(count);
        }
        Ok(())
    }
}

/// Before the item at `index` is used, prefetches the group that it starts, if it starts one.
#[inline]
fn look_ahead<'a, T>(ranking: Ranking, items: &[T], index: usize, name: impl Fn(&T) -> &'a [u8]) {
    if index.is_multiple_of(GROUP) {
        ranking.prefetch(items[index..].iter().take(GROUP).map(name));
    }
}

fn reply_score(reply: &mut Reply, score: Option<f64>) {
    match score {
        Some(score) => reply.double(score),
        None => reply.null(),
    }
}

pub fn zadd(cx: &mut Engine, args: &mut Args, increment: bool) -> Result<()> {
    let (key, mut addition) = (args.key()?, Addition::default());
    addition.rule.increment = increment;
    while addition.take_option(args)
        || args.flag("GT", &mut addition.rule.only_greater)
        || args.flag("LT", &mut addition.rule.only_less)
        || args.flag("INCR", &mut addition.rule.increment)
    {}
    let pairs = args.pairs().ok().filter(|pairs| !pairs.is_empty()).ok_or(Error::Syntax)?;
    let Rule { only_new, only_existing, only_greater, only_less, increment, .. } = addition.rule;
    if only_new && only_existing {
        return Err(Error::new("XX and NX options at the same time are not compatible"));
    }
    if u8::from(only_new) + u8::from(only_greater) + u8::from(only_less) > 1 {
        return Err(Error::new("GT, LT, and/or NX options at the same time are not compatible"));
    }
    let parse = |&[score, name]: &[_; 2]| Ok((name, float::parse(score).ok_or(Error::NotFloat)?));
    let changes = cx.db.changes();
    match pairs {
        [pair] => addition.run(cx, key, &[parse(pair)?]),
        _ if increment => Err(Error::new("INCR option supports a single increment-element pair")),
        _ => addition.run(cx, key, &pairs.iter().map(parse).collect::<Result<Vec<_>>>()?),
    }?;
    if cx.effects.is_enabled()
        && cx.db.changes() != changes
        && pairs.iter().any(|[score, _]| is_unusual_number(score))
    {
        log_plain_scores(cx, args.words(), pairs);
    }
    Ok(())
}

pub fn zrem(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let removed = cx.db.update_existing::<SortedSet, _>(key, Event::sorted_set("zrem"), |set| {
        let removed = args.rest().iter().enumerate().filter(|&(index, name)| {
            look_ahead(set.view(), args.rest(), index, |name| name);
            set.remove(name)
        });
        Ok(removed.count())
    })?;
    cx.reply.count(removed.unwrap_or(0));
    Ok(())
}

pub fn zcard(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.db.read::<SortedSet>(args.key()?)?.map_or(0, Ranking::len));
    Ok(())
}

pub fn zscore(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let ranking = cx.db.read::<SortedSet>(args.key()?)?.unwrap_or_default();
    reply_score(&mut cx.reply, ranking.score(args.bytes()?));
    Ok(())
}

pub fn zmscore(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let ranking = cx.db.read::<SortedSet>(args.key()?)?.unwrap_or_default();
    cx.reply.array(args.rest().len());
    for (index, name) in args.rest().iter().enumerate() {
        look_ahead(ranking, args.rest(), index, |name| name);
        reply_score(&mut cx.reply, ranking.score(name));
    }
    Ok(())
}

pub fn zrank(cx: &mut Engine, args: &mut Args, backward: bool) -> Result<()> {
    let (key, name) = (args.key()?, args.bytes()?);
    if args.rest().len() > 1 {
        return Err(args.arity_error());
    }
    let with_score = args.keyword("WITHSCORE");
    args.end()?;
    let ranking = cx.db.read::<SortedSet>(key)?.unwrap_or_default();
    let turned = |rank| if backward { ranking.len() - 1 - rank } else { rank };
    match ranking.rank(name) {
        Some((rank, score)) if with_score => {
            cx.reply.array(2);
            cx.reply.count(turned(rank));
            cx.reply.double(score);
        }
        Some((rank, _)) => cx.reply.count(turned(rank)),
        None if with_score => cx.reply.null_array(),
        None => cx.reply.null(),
    }
    Ok(())
}

pub fn zrandmember(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, picks) = (args.key()?, Picks::parse(args, "WITHSCORES")?);
    let ranking = cx.db.read::<SortedSet>(key)?.unwrap_or_default();
    picks.reply(&mut cx.reply, &mut cx.random, ranking, |reply, member| reply.double(member.score))
}

pub fn zscan(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, cursor) = (args.key()?, scan::cursor(args)?);
    let Some(ranking) = cx.db.read::<SortedSet>(key)? else {
        scan::reply_page(&mut cx.reply, |_| (0, 0));
        return Ok(());
    };
    let options = scan::Options::parse(args)?;
    // Redis prints the scores of its two forms differently here.
    let print = |score| {
        if ranking.is_packed() { float::format(score) } else { significant::format(score, 17) }
    };
    scan::reply_page(&mut cx.reply, |reply| {
        let mut len = 0;
        let cursor = ranking.scan(cursor, options.count, |member| {
            member.name.with_text(|name| {
                if options.matches(name) {
                    reply.bulk(name);
                    reply.bulk(&*print(member.score));
                    len += 2;
                }
            });
        });
        (cursor, len)
    });
    Ok(())
}
