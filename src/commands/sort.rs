//! Sorting the elements of a list or a set, by themselves or by the keys that they name.

use std::cmp::Ordering;
use std::ops::Range;

use super::items::WriteItems;
use crate::base::slot::{Slot, slot_of, tag_of};
use crate::base::{float, words};
use crate::collections::deque::End;
use crate::collections::packed::{Buffer, Item};
use crate::command;
use crate::engine::{Args, Begin, Categories, Engine, Family, Find, KeySpec, Workroom, key};
use crate::keyspace::{Event, Key, Keyspace};
use crate::resp::{Error, Reply, Result};
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;
use crate::types::string::Text;
use crate::types::{Kind, Stored, Type};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "generic", categories: Categories::DANGEROUS, commands: &[
    command!("sort", -2, [WRITE DENYOOM @SET @SORTEDSET @LIST], [key(1, "RO access"), NAMED_BY_PATTERNS, DESTINATION], |cx, args| sort(cx, args, true),
        "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA] [STORE destination]",
        "Orders the elements of a list, set or sorted set, and returns or stores the result."),
    command!("sort_ro", -2, [READONLY @SET @SORTEDSET @LIST], [key(1, "RO access"), NAMED_BY_PATTERNS], |cx, args| sort(cx, args, false),
        "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]",
        "As SORT, but cannot store."),
]};

const NAMED_BY_PATTERNS: KeySpec =
    KeySpec { flags: "RO access", begin: Begin::Unknown, find: Find::Unknown };
const DESTINATION: KeySpec =
    KeySpec { flags: "OW update", begin: Begin::Parsed(find_destination), find: Find::Unknown };

/// The word after the last STORE that is not itself the argument of an option.
fn find_destination(words: &[&[u8]]) -> Option<usize> {
    let (mut at, mut found) = (2, None);
    while at + 1 < words.len() {
        let is = |keyword: &str| words[at].eq_ignore_ascii_case(keyword.as_bytes());
        if is("STORE") {
            found = Some(at + 1);
        }
        at += if ["STORE", "BY", "GET"].into_iter().any(is) { 2 } else { 1 };
    }
    found
}

/// The way from an element to a value.
#[derive(Clone, Copy)]
enum Pattern<'a> {
    /// `#`.
    Element,
    /// The element goes between two parts of a key's name. A field follows `->`.
    Key {
        before: &'a [u8],
        after: &'a [u8],
        field: Option<&'a [u8]>,
    },
    Nothing,
}

impl<'a> Pattern<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let searched = words::until_nul(text);
        let Some(star) = memchr::memchr(b'*', searched) else {
            return if searched == b"#" { Self::Element } else { Self::Nothing };
        };
        let (before, after) = (&text[..star], &text[star + 1..]);
        match memchr::memmem::find(&searched[star + 1..], b"->") {
            Some(arrow) if star + arrow + 3 < searched.len() => {
                Self::Key { before, after: &after[..arrow], field: Some(&after[arrow + 2..]) }
            }
            _ => Self::Key { before, after, field: None },
        }
    }

    /// `name` is room in which to spell the key.
    fn follow<'d>(
        self,
        db: &'d Keyspace,
        element: Item<'d>,
        name: &mut Vec<u8>,
    ) -> Option<Item<'d>> {
        let Self::Key { before, after, field } = self else {
            return matches!(self, Self::Element).then_some(element);
        };
        name.clear();
        for part in [before, element.text(&mut Buffer::new()), after] {
            name.extend_from_slice(part);
        }
        match field {
            Some(field) => db.read_field(Key::new(name), field),
            None => db.read::<Text>(Key::new(name)).ok()?.map(Item::new),
        }
    }
}

/// The one slot of all keys that a pattern can name. As in Redis, any special character of a glob
/// must come after the hash tag.
fn slot_of_pattern(text: &[u8]) -> Option<Slot> {
    match text.iter().position(|byte| b"*?[\\".contains(byte)) {
        Some(end) => tag_of(&text[..end]).map(|_| slot_of(text)),
        None => Some(slot_of(text)),
    }
}

struct Request<'a> {
    /// `Nothing` asks for no sorting.
    by: Pattern<'a>,
    as_text: bool,
    descending: bool,
    skipped: usize,
    most: usize,
    columns: Vec<Pattern<'a>>,
    destination: Option<Key<'a>>,
}

impl<'a> Request<'a> {
    fn parse(cx: &Engine, args: &mut Args<'a>, may_store: bool) -> Result<Self> {
        let mut may_follow = None;
        let mut allow = |args: &Args, option: &str, text: &[u8]| {
            if cx.config.cluster_enabled
                && text != b"#"
                && slot_of_pattern(text) != Some(slot_of(args.words()[1]))
            {
                return Err(Error::new(format!(
                    "{option} option of SORT denied in Cluster mode when keys formed by the \
                     pattern may be in different slots."
                )));
            }
            if *may_follow.get_or_insert_with(|| cx.may_read_any_key(args)) {
                return Ok(());
            }
            Err(Error::new(format!(
                "{option} option of SORT denied due to insufficient ACL permissions."
            )))
        };
        let mut request = Self {
            by: Pattern::Element,
            as_text: false,
            descending: false,
            skipped: 0,
            most: usize::MAX,
            columns: Vec::new(),
            destination: None,
        };
        while !args.is_empty() {
            if let Some(descending) = args.choice(&[("ASC", false), ("DESC", true)]) {
                request.descending = descending;
            } else if args.keyword("ALPHA") {
                request.as_text = true;
            } else if args.rest().len() > 2 && args.keyword("LIMIT") {
                request.skipped = args.integer()?.try_into().unwrap_or(0);
                request.most = args.integer()?.try_into().unwrap_or(usize::MAX);
            } else if may_store && args.keyword("STORE") {
                request.destination = Some(args.key()?);
            } else if args.keyword("BY") {
                let text = args.bytes()?;
                let pattern = Pattern::parse(text);
                if matches!(pattern, Pattern::Key { .. }) {
                    allow(args, "BY", text)?;
                }
                request.by = match (request.by, pattern) {
                    (Pattern::Nothing, _) | (_, Pattern::Element) => Pattern::Nothing,
                    (_, pattern) => pattern,
                };
            } else if args.keyword("GET") {
                let text = args.bytes()?;
                request.columns.push(Pattern::parse(text));
                allow(args, "GET", text)?;
            } else {
                return Err(Error::Syntax);
            }
        }
        if request.columns.is_empty() {
            request.columns.push(Pattern::Element);
        }
        Ok(request)
    }

    /// The places that LIMIT leaves of `len`.
    fn window(&self, len: usize) -> Range<usize> {
        self.skipped.min(len)..self.skipped.saturating_add(self.most).min(len)
    }

    /// The elements in the window, in order.
    fn arrange<'d>(
        &self,
        db: &'d Keyspace,
        stored: &'d Stored,
        by_script: bool,
        room: Workroom,
    ) -> Result<Vec<Item<'d>>> {
        let is_sorted = !matches!(self.by, Pattern::Nothing);
        let window = |len| {
            let window = if is_sorted { 0..len } else { self.window(len) };
            room.afford_listing(window.len()).map(|()| window)
        };
        let backward = self.descending && !is_sorted;
        let elements: Vec<_> = match stored.kind() {
            Kind::List => {
                let (list, end) =
                    (List::view(stored), if backward { End::Back } else { End::Front });
                let window = window(list.len())?;
                list.walk(end, window.start).take(window.len()).collect()
            }
            Kind::SortedSet => {
                let set = SortedSet::view(stored);
                let (len, Range { start, end }) = (set.len(), window(set.len())?);
                let ranks = if backward { len - end..len - start } else { start..end };
                set.walk(ranks, backward).map(|member| member.name).collect()
            }
            // A set's own order differs between servers, so it must not decide what is written.
            Kind::Set if !is_sorted && (by_script || self.destination.is_some()) => {
                room.afford_listing(Set::view(stored).len())?;
                return Ok(self.order(Set::view(stored).iter().collect(), |a, b| by_text(*a, *b)));
            }
            Kind::Set => {
                let window = window(Set::view(stored).len())?;
                Set::view(stored).iter().skip(window.start).take(window.len()).collect()
            }
            _ => return Err(Error::WrongType),
        };
        if is_sorted {
            self.order_by_weight(db, elements, stored.is(Kind::List))
        } else {
            Ok(elements)
        }
    }

    fn order_by_weight<'d>(
        &self,
        db: &'d Keyspace,
        elements: Vec<Item<'d>>,
        is_list: bool,
    ) -> Result<Vec<Item<'d>>> {
        let mut name = Vec::new();
        let weighted =
            elements.into_iter().map(|element| (self.by.follow(db, element, &mut name), element));
        if !self.as_text {
            let scored =
                weighted.map(|(weight, element)| Ok((weight.map_or(Ok(0.0), score)?, element)));
            let sorted = self.order(scored.collect::<Result<_>>()?, |a, b| {
                a.0.total_cmp(&b.0).then_with(|| by_text(a.1, b.1))
            });
            return Ok(sorted.into_iter().map(|(_, element)| element).collect());
        }
        let sorted = self.order(weighted.enumerate().collect(), |(a_at, a), (b_at, b)| {
            let weights =
                a.0.zip(b.0).map_or(a.0.is_some().cmp(&b.0.is_some()), |(a, b)| by_text(a, b));
            // Equals in a list keep their order, whichever way it is sorted.
            weights.then_with(|| match (is_list, self.descending) {
                (true, false) => a_at.cmp(b_at),
                (true, true) => b_at.cmp(a_at),
                (false, _) => by_text(a.1, b.1),
            })
        });
        Ok(sorted.into_iter().map(|(_, (_, element))| element).collect())
    }

    /// Sorts only what falls in the window, and drops the rest.
    fn order<T>(&self, mut rows: Vec<T>, ascending: impl Fn(&T, &T) -> Ordering) -> Vec<T> {
        let compare =
            |a: &T, b: &T| if self.descending { ascending(b, a) } else { ascending(a, b) };
        let window = self.window(rows.len());
        if window.end < rows.len() {
            rows.select_nth_unstable_by(window.end, compare);
            rows.truncate(window.end);
        }
        if (1..rows.len()).contains(&window.start) {
            rows.select_nth_unstable_by(window.start, compare);
        }
        rows.drain(..window.start);
        rows.sort_unstable_by(compare);
        rows
    }
}

fn by_text(a: Item, b: Item) -> Ordering {
    if a == b { Ordering::Equal } else { a.with_text(|a| b.with_text(|b| a.cmp(b))) }
}

fn score(weight: Item) -> Result<f64> {
    let score = match weight {
        Item::Integer(number) => Some(number as f64),
        Item::Bytes(text) => float::parse(text),
    };
    // Adding zero turns -0 into 0, which it must tie with.
    score
        .map(|score| score + 0.0)
        .ok_or_else(|| Error::new("One or more scores can't be converted into double"))
}

fn sort(cx: &mut Engine, args: &mut Args, may_store: bool) -> Result<()> {
    let (key, request) = (args.key()?, Request::parse(cx, args, may_store)?);
    let (db, mut name) = (&cx.db, Vec::new());
    let elements = db
        .read_any(key)
        .map(|stored| request.arrange(db, stored, cx.is_called_by_script(), cx.workroom()));
    let elements = elements.transpose()?.unwrap_or_default();
    let len = elements.len() * request.columns.len();
    // GET can fetch one value any number of times, so it is held to the limit on repetition.
    let is_multiplied = !matches!(request.columns[..], [Pattern::Element]);
    let cells =
        elements.iter().flat_map(|element| request.columns.iter().map(|column| (column, *element)));
    let mut values = cells.map(|(column, element)| column.follow(db, element, &mut name));
    let mut size = len * b"$0\r\n\r\n".len();
    let most_size = if request.destination.is_some() { cx.affordable_memory() } else { usize::MAX };
    let mut admit = |reply: &Reply, value: Option<Item>| {
        size += value.map_or(0, Item::text_len);
        if size > most_size {
            return Err(Error::OutOfMemory);
        }
        if is_multiplied { reply.check_length(reply.mark(), size) } else { Ok(()) }
    };
    let Some(destination) = request.destination else {
        cx.reply.array(len);
        for value in values {
            admit(&cx.reply, value)?;
            cx.reply.item_or_null(value);
        }
        return Ok(());
    };
    let mut outcome = Ok(());
    let entry = db.build::<List>(destination, |list| {
        outcome = values.try_for_each(|value| {
            admit(&cx.reply, value)
                .map(|()| list.push(End::Back, value.unwrap_or(Item::Bytes(b""))))
        });
    });
    outcome?;
    cx.db.store(destination, entry, Event::list("sortstore"));
    cx.reply.count(len);
    Ok(())
}
