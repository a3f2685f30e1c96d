//! Bloom filters, under the commands of the RedisBloom module.

use crate::base::{float, integer};
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Result};
use crate::types::bloom::{Bloom, Filter, Plan, Refusal};
use crate::types::{Edit, Object};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "bf", categories: Categories::BLOOM, commands: &[
    command!("bf.reserve", -4, [WRITE DENYOOM FAST], [key(1, "RW insert")], reserve,
        "key error_rate capacity [EXPANSION expansion] [NONSCALING]", "Makes a Bloom filter for some number of items and rate of false positives."),
    command!("bf.add", 3, [WRITE DENYOOM QUICK], [key(1, "RW insert")], add,
        "key item", "Puts an item in a Bloom filter, and says whether it seemed new."),
    command!("bf.madd", -3, [WRITE DENYOOM], [key(1, "RW insert")], |cx, args| add_all(cx, args.key()?, Some(DEFAULT_PLAN), args.rest()),
        "key item [item ...]", "Puts items in a Bloom filter, and says which seemed new."),
    command!("bf.insert", -4, [WRITE DENYOOM], [key(1, "RW insert")], insert,
        "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item [item ...]",
        "As BF.MADD, with a say in how a missing filter is made."),
    command!("bf.exists", 3, [READONLY QUICK], [key(1, "RO access")], exists,
        "key item", "Says whether a Bloom filter may have an item."),
    command!("bf.mexists", -3, [READONLY], [key(1, "RO access")], mexists,
        "key item [item ...]", "Says which items a Bloom filter may have."),
    command!("bf.card", 2, [READONLY FAST], [key(1, "RO")], card,
        "key", "Counts the items that seemed new when a Bloom filter took them."),
    command!("bf.info", -2, [READONLY FAST], [key(1, "RO")], info,
        "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", "Describes how big and how full a Bloom filter is."),
]};

const DEFAULT_PLAN: Plan = Plan { error_rate: 0.01, capacity: 100, expansion: Some(2) };
const ADDED: Event = Event::module("bf.add");

fn refused(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Full => Error::new("non scaling filter is full"),
        Refusal::TooBig => Error::new("problem inserting into filter"),
        Refusal::NoRoom => Error::OutOfMemory,
    }
}

fn not_found() -> Error {
    Error::new("not found")
}

fn error_rate(args: &mut Args) -> Result<f64> {
    let rate = float::parse(args.bytes()?).ok_or_else(|| Error::new("bad error rate"))?;
    let outside = || Error::new("error rate must be in the range (0.000000, 1.000000)");
    (0.0 < rate && rate < 1.0).then_some(rate).ok_or_else(outside)
}

fn amount(args: &mut Args, name: &str, least: i64, most: i64) -> Result<u32> {
    let text = args.optional().ok_or_else(|| Error::new(format!("no {name}")))?;
    let amount = integer::parse(text).ok_or_else(|| Error::new(format!("bad {name}")))?;
    let outside = || Error::new(format!("{name} must be in the range [{least}, {most}]"));
    (least..=most).contains(&amount).then_some(amount as u32).ok_or_else(outside)
}

fn capacity(args: &mut Args) -> Result<u64> {
    amount(args, "capacity", 1, 1 << 30).map(u64::from)
}

/// The options about growth, which BF.RESERVE and BF.INSERT share.
#[derive(Default)]
struct Growth {
    factor: Option<u32>,
    is_forbidden: bool,
}

impl Growth {
    fn take(&mut self, args: &mut Args) -> Result<()> {
        if args.keyword("EXPANSION") {
            self.factor = Some(amount(args, "expansion", 0, 1 << 15)?);
        } else if args.keyword("NONSCALING") {
            self.is_forbidden = true;
        } else {
            return Err(Error::Syntax);
        }
        Ok(())
    }

    fn expansion(&self) -> Result<Option<u32>> {
        match (self.factor, self.is_forbidden) {
            (Some(0), _) | (None, true) => Ok(None),
            (Some(_), true) => Err(Error::coded("Nonscaling filters cannot expand")),
            (factor, false) => Ok(factor.or(DEFAULT_PLAN.expansion)),
        }
    }
}

/// Makes the filter if there is none, and says whether it did.
fn ensure(filter: &mut Edit<Bloom>, plan: Option<Plan>, room: usize) -> Result<bool> {
    if filter.is_new() {
        filter.reserve(plan.ok_or_else(not_found)?, room).map_err(|refusal| match refusal {
            Refusal::NoRoom => refused(refusal),
            _ => Error::new("could not create filter"),
        })?;
    }
    Ok(filter.is_new())
}

fn reserve(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, error_rate, capacity) = (args.key()?, error_rate(args)?, capacity(args)?);
    let mut growth = Growth::default();
    while !args.is_empty() {
        growth.take(args)?;
    }
    let plan = Plan { error_rate, capacity, expansion: growth.expansion()? };
    let room = cx.affordable_memory();
    if !cx.db.update(key, Event::module("bf.reserve"), |filter| ensure(filter, Some(plan), room))? {
        return Err(Error::new("item exists"));
    }
    cx.reply.ok();
    Ok(())
}

fn add(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, item) = (args.key()?, args.bytes()?);
    let room = cx.affordable_memory();
    let is_new = cx.db.update(key, ADDED, |filter| {
        ensure(filter, Some(DEFAULT_PLAN), room)?;
        filter.add(item, room).map_err(refused)
    })?;
    cx.reply.boolean(is_new);
    Ok(())
}

/// The reply ends early, with an error in place of an item, if the filter can take no more.
fn add_all(cx: &mut Engine, key: Key, plan: Option<Plan>, items: &[&[u8]]) -> Result<()> {
    let (start, room) = (cx.reply.mark(), cx.affordable_memory());
    let (len, refusal) = cx.db.update(key, ADDED, |filter| {
        ensure(filter, plan, room)?;
        for (index, item) in items.iter().enumerate() {
            match filter.add(item, room) {
                Ok(is_new) => cx.reply.boolean(is_new),
                Err(refusal) => return Ok((index + 1, Some(refusal))),
            }
        }
        Ok((items.len(), None))
    })?;
    if let Some(refusal) = refusal {
        cx.reply_error(&refused(refusal));
    }
    cx.reply.insert(start, |reply| reply.array(len));
    Ok(())
}

fn insert(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, mut growth) = (args.key()?, Growth::default());
    let (mut rate, mut items, mut may_create) = (None, None, true);
    while !args.is_empty() && !args.keyword("ITEMS") {
        if args.keyword("ERROR") {
            rate = Some(error_rate(args)?);
        } else if args.keyword("CAPACITY") {
            items = Some(capacity(args)?);
        } else if args.keyword("NOCREATE") {
            may_create = false;
        } else {
            growth.take(args)?;
        }
    }
    if args.is_empty() {
        return Err(args.arity_error());
    }
    if !may_create && (rate.is_some() || items.is_some()) {
        return Err(Error::new("NOCREATE cannot be used together with CAPACITY or ERROR"));
    }
    let plan = Plan {
        error_rate: rate.unwrap_or(DEFAULT_PLAN.error_rate),
        capacity: items.unwrap_or(DEFAULT_PLAN.capacity),
        expansion: growth.expansion()?,
    };
    add_all(cx, key, may_create.then_some(plan), args.rest())
}

/// As in RedisBloom, a key of another type has no items rather than an error.
fn reply_presence(cx: &mut Engine, key: Key, items: &[&[u8]]) {
    let filter = cx.db.read::<Bloom>(key).ok().flatten();
    items
        .iter()
        .for_each(|item| cx.reply.boolean(filter.is_some_and(|filter| filter.contains(item))));
}

fn exists(cx: &mut Engine, args: &mut Args) -> Result<()> {
    reply_presence(cx, args.key()?, args.rest());
    Ok(())
}

fn mexists(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    cx.reply.array(args.rest().len());
    reply_presence(cx, key, args.rest());
    Ok(())
}

fn card(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.db.read::<Bloom>(args.key()?)?.map_or(0, Filter::items) as usize);
    Ok(())
}

fn info(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, wanted) = (args.key()?, args.optional());
    args.end().map_err(|_| args.arity_error())?;
    let filter = cx.db.read::<Bloom>(key)?.ok_or_else(not_found)?;
    let figures = [
        ("CAPACITY", "Capacity", Some(filter.capacity() as usize)),
        ("SIZE", "Size", Some(filter.footprint(0))),
        ("FILTERS", "Number of filters", Some(filter.layers().len())),
        ("ITEMS", "Number of items inserted", Some(filter.items() as usize)),
        ("EXPANSION", "Expansion rate", filter.expansion().map(|factor| factor as usize)),
    ];
    let shown = match wanted {
        None => &figures[..],
        Some(wanted) => {
            let figure = figures
                .iter()
                .find(|(keyword, ..)| wanted.eq_ignore_ascii_case(keyword.as_bytes()));
            std::slice::from_ref(figure.ok_or_else(|| Error::coded("Invalid information value"))?)
        }
    };
    let is_labelled = wanted.is_none() || cx.reply.is_resp3();
    if is_labelled {
        cx.reply.map(shown.len())
    } else {
        cx.reply.array(1)
    }
    for (_, label, figure) in shown {
        if is_labelled {
            cx.reply.status(label);
        }
        match figure {
            Some(figure) => cx.reply.count(*figure),
            None => cx.reply.null(),
        }
    }
    Ok(())
}
