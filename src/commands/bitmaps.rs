//! Strings as rows of bits, and of integers of any width.

use std::ops::Range;

use crate::base::integer;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key, keys};
use crate::keyspace::{Event, Key};
use crate::resp::{Error, Result};
use crate::types::Edit;
use crate::types::bitmap::{self, Field, Operator, Overflow};
use crate::types::string::Text;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "bitmap", categories: Categories::BITMAP, commands: &[
    command!("getbit", 3, [READONLY FAST], [key(1, "RO access")], getbit,
        "key offset", "Returns one bit of a string."),
    command!("setbit", 4, [WRITE DENYOOM], [key(1, "RW access update")], setbit,
        "key offset value", "Changes one bit of a string, and returns what it was."),
    command!("bitcount", -2, [READONLY], [key(1, "RO access")], bitcount,
        "key [start end [BYTE | BIT]]", "Counts the ones in a string."),
    command!("bitpos", -3, [READONLY], [key(1, "RO access")], bitpos,
        "key bit [start [end [BYTE | BIT]]]", "Finds the first one, or the first zero, in a string."),
    command!("bitop", -4, [WRITE DENYOOM], [key(2, "OW update"), keys(3, -1, 1, "RO access")], bitop,
        "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]", "Combines strings bit by bit into another."),
    command!("bitfield", -2, [WRITE DENYOOM], [key(1, "RW access update variable_flags")], |cx, args| bitfield(cx, args, true),
        "key [GET encoding offset | OVERFLOW <WRAP | SAT | FAIL> | SET encoding offset value | INCRBY encoding offset increment ...]",
        "Reads, writes and adds to integers of any width inside a string."),
    command!("bitfield_ro", -2, [READONLY FAST], [key(1, "RO access")], |cx, args| bitfield(cx, args, false),
        "key [GET encoding offset ...]", "Reads integers of any width inside a string."),
]};

const WRITTEN: Event = Event::string("setbit");

/// An offset in bits, from a number of units of `width` bits.
fn offset(cx: &Engine, units: &[u8], width: usize) -> Result<usize> {
    integer::parse(units)
        .and_then(|units| usize::try_from(units.checked_mul(width as i64)?).ok())
        .filter(|offset| offset / 8 < cx.config.longest_string())
        .ok_or_else(|| Error::new("bit offset is not an integer or out of range"))
}

fn getbit(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, bit) = (args.key()?, Field::bit(offset(cx, args.bytes()?, 1)?));
    cx.reply.integer(bit.read(cx.db.read::<Text>(key)?.unwrap_or_default()));
    Ok(())
}

fn setbit(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, bit) = (args.key()?, Field::bit(offset(cx, args.bytes()?, 1)?));
    let new = args.choice(&[("0", 0), ("1", 1)]);
    let new = new.ok_or_else(|| Error::new("bit is not an integer or out of range"))?;
    cx.afford_string(key, bit.bytes().end)?;
    let old = cx.db.update::<Text, _>(key, WRITTEN, |text| {
        let old = bit.read(text.view());
        overwrite(text, bit, old, new);
        Ok(old)
    })?;
    cx.reply.integer(old);
    Ok(())
}

/// Makes the string reach the field, and leaves it unchanged if it already holds `new` there.
#[inline]
fn overwrite(text: &mut Edit<Text>, field: Field, old: i64, new: i64) {
    if new != old || text.view().len() < field.bytes().end {
        field.write(text.part_mut(field.bytes()), new);
    }
}

/// The last argument of a range, as the number of bits in its unit.
fn unit(word: Option<&[u8]>) -> Result<usize> {
    match word {
        Some(word) if word.eq_ignore_ascii_case(b"BIT") => Ok(1),
        Some(word) if !word.eq_ignore_ascii_case(b"BYTE") => Err(Error::Syntax),
        _ => Ok(8),
    }
}

/// The bits of the units from `start` to `end`, both included. An end before the string's start
/// still takes the first unit.
fn bits_between(text: &[u8], start: i64, end: i64, unit: usize) -> Range<usize> {
    let len = text.len() * 8 / unit;
    let [start, end] =
        [start, end].map(|at| if at < 0 { (at + len as i64).max(0) } else { at } as usize);
    start.min(len) * unit..len.min(end + 1) * unit
}

fn bitcount(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let (start, end) = match args.rest().len() {
        0 => (0, -1),
        2 | 3 => (args.integer()?, args.integer()?),
        _ => return Err(Error::Syntax),
    };
    let (unit, text) = (unit(args.optional())?, cx.db.read::<Text>(key)?.unwrap_or_default());
    let is_backwards = start < 0 && end < start;
    let bits = if is_backwards { 0..0 } else { bits_between(text, start, end, unit) };
    cx.reply.count(bitmap::count(text, bits));
    Ok(())
}

fn bitpos(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, wanted) = (args.key()?, args.integer()?);
    let wanted =
        bool::try_from(wanted).map_err(|_| Error::new("The bit argument must be 1 or 0."))?;
    let start = match args.rest().len() {
        0 => 0,
        1..=3 => args.integer()?,
        _ => return Err(Error::Syntax),
    };
    let unit = unit(args.rest().get(1).copied())?;
    let end = (!args.is_empty()).then(|| args.integer()).transpose()?;
    let found = match cx.db.read::<Text>(key)? {
        None => (!wanted).then_some(0),
        Some(text) => {
            let bits = bits_between(text, start, end.unwrap_or(-1), unit);
            // With no end given, the search runs on into the zeros that follow the string.
            let beyond = (!wanted && end.is_none() && !bits.is_empty()).then_some(bits.end);
            bitmap::find(text, bits, wanted).or(beyond)
        }
    };
    cx.reply.integer(found.map_or(-1, |at| at as i64));
    Ok(())
}

fn bitop(cx: &mut Engine, args: &mut Args) -> Result<()> {
    use Operator::{And, AndOr, Diff, Diff1, Not, One, Or, Xor};
    #[rustfmt::skip]
    const OPERATORS: [(&str, Operator); 8] = [
        ("AND", And), ("OR", Or), ("XOR", Xor), ("NOT", Not),
        ("DIFF", Diff), ("DIFF1", Diff1), ("ANDOR", AndOr), ("ONE", One),
    ];
    let (name, operator) =
        OPERATORS.into_iter().find(|(name, _)| args.keyword(name)).ok_or(Error::Syntax)?;
    let destination = args.key()?;
    let misuse = |sources| Err(Error::new(format!("BITOP {name} must be called with {sources}.")));
    match (operator, args.rest().len()) {
        (Not, 2..) => return misuse("a single source key"),
        (Diff | Diff1 | AndOr, 1) => return misuse("at least two source keys"),
        _ => {}
    }
    let len = |key: &&[u8]| Some(cx.db.peek::<Text>(Key::new(key)).ok()??.len());
    cx.afford(args.rest().iter().filter_map(len).max().unwrap_or(0))?;
    let read = |key: &&[u8]| Ok(cx.db.read::<Text>(Key::new(key))?.unwrap_or_default());
    let result = operator.combine(&args.rest().iter().map(read).collect::<Result<Vec<_>>>()?);
    cx.reply.count(result.len());
    let entry = (!result.is_empty()).then(|| Text::owning_entry(destination.bytes, None, result));
    let changes = cx.db.changes();
    cx.db.store(destination, entry, Event::string("set"));
    if !matches!(operator, And | Or | Xor | Not) && cx.db.changes() != changes {
        super::portable::log_value(cx, destination);
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Get,
    Set,
    Add,
}

struct Step {
    action: Action,
    field: Field,
    number: i64,
    overflow: Overflow,
}

impl Step {
    /// The number to reply with, unless it failed for overflow.
    fn apply(&self, text: &mut Edit<Text>) -> Option<i64> {
        let Self { action, field, number, overflow } = *self;
        let old = field.read(text.view());
        let new = match action {
            Action::Get => return Some(old),
            Action::Set if field.signed => field.fit(number.into(), overflow),
            // Redis takes a negative number here for a huge one.
            Action::Set => field.fit(number.cast_unsigned().into(), overflow),
            Action::Add => field.fit(i128::from(old) + i128::from(number), overflow),
        };
        overwrite(text, field, old, new.unwrap_or(old));
        new.map(|new| if action == Action::Set { old } else { new })
    }
}

fn field(cx: &Engine, args: &mut Args) -> Result<Field> {
    let encoding =
        args.bytes()?.split_first().and_then(|(sign, width)| Some((sign, integer::parse(width)?)));
    let (signed, width) = match encoding {
        Some((b'i', width @ 1..=64)) => (true, width as usize),
        Some((b'u', width @ 1..=63)) => (false, width as usize),
        _ => {
            return Err(Error::new(
                "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.",
            ));
        }
    };
    let offset = match args.bytes()? {
        [b'#', fields @ ..] => offset(cx, fields, width)?,
        bits => offset(cx, bits, 1)?,
    };
    Ok(Field { offset, width, signed })
}

fn steps(cx: &Engine, args: &mut Args) -> Result<Vec<Step>> {
    const ACTIONS: [(&str, Action); 3] =
        [("GET", Action::Get), ("SET", Action::Set), ("INCRBY", Action::Add)];
    const OVERFLOWS: [(&str, Overflow); 3] =
        [("WRAP", Overflow::Wrap), ("SAT", Overflow::Saturate), ("FAIL", Overflow::Fail)];
    let (mut steps, mut overflow) = (Vec::new(), Overflow::Wrap);
    while !args.is_empty() {
        if args.rest().len() > 1 && args.keyword("OVERFLOW") {
            overflow = args
                .choice(&OVERFLOWS)
                .ok_or_else(|| Error::new("Invalid OVERFLOW type specified"))?;
            continue;
        }
        let action = args.choice(&ACTIONS).ok_or(Error::Syntax)?;
        let has_number = action != Action::Get;
        if args.rest().len() < 2 + usize::from(has_number) {
            return Err(Error::Syntax);
        }
        let (field, number) = (field(cx, args)?, if has_number { args.integer()? } else { 0 });
        steps.push(Step { action, field, number, overflow });
    }
    Ok(steps)
}

fn bitfield(cx: &mut Engine, args: &mut Args, may_write: bool) -> Result<()> {
    let (key, steps) = (args.key()?, steps(cx, args)?);
    cx.reply.array(steps.len());
    if steps.iter().all(|step| step.action == Action::Get) {
        let text = cx.db.read::<Text>(key)?.unwrap_or_default();
        steps.iter().for_each(|step| cx.reply.integer(step.field.read(text)));
        return Ok(());
    }
    if !may_write {
        return Err(Error::new("BITFIELD_RO only supports the GET subcommand"));
    }
    let writes = steps.iter().filter(|step| step.action != Action::Get);
    cx.afford_string(key, writes.map(|step| step.field.bytes().end).max().unwrap_or(0))?;
    cx.db.update::<Text, _>(key, WRITTEN, |text| {
        for step in &steps {
            match step.apply(text) {
                Some(number) => cx.reply.integer(number),
                None => cx.reply.null(),
            }
        }
        Ok(())
    })
}
