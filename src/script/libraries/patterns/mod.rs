//! `string.find`, `match`, `gmatch` and `gsub`. Lua's own cannot be interrupted, and a pattern of a
//! few dozen bytes can keep them busy for years.

mod matcher;
mod single;

use std::ops::Range;

use self::matcher::{Capture, Matcher};
use crate::script::bridge::{Kind, Raise, Result, Stack};
use crate::script::host::Host;

/// The slot of `gsub`'s replacement.
const REPLACEMENT: i32 = 3;

pub fn install(lua: &mut Stack, globals: i32) -> Result<()> {
    lua.push_field(globals, "string")?;
    let library = lua.top();
    lua.set_natives(
        library,
        &[("find", find), ("match", first_match), ("gmatch", gmatch), ("gfind", gmatch)],
        &[],
    )?;
    // The bridge reads tables raw, so Lua code looks a replacement up where `__index` may count.
    if !lua.compile(b"local table, key = ... return table[key]", b"=gsub")? {
        return Err(Raise::out_of_memory());
    }
    lua.set_natives(library, &[("gsub", gsub)], &[library + 1])?;
    lua.pop(2);
    Ok(())
}

/// The text, the pattern and where to start.
fn search_arguments<'a>(lua: &mut Stack<'a>) -> Result<(&'a [u8], &'a [u8], usize)> {
    let (text, pattern, start) = (lua.expect_text(1)?, lua.expect_text(2)?, lua.integer_or(3, 1)?);
    let length = text.len() as i64;
    let from = if start < 0 { start + length } else { start - 1 };
    Ok((text, pattern, from.clamp(0, length) as usize))
}

fn push_capture(lua: &mut Stack, capture: Capture) -> Result<()> {
    match capture {
        Capture::Text(text) => lua.push_bytes(text),
        Capture::Position(position) => lua.push_number(position as f64),
    }
}

/// Pushes the captures, at least `least` of them, and returns their number.
fn push_captures(
    lua: &mut Stack,
    matcher: &Matcher,
    whole: &Range<usize>,
    least: usize,
) -> Result<i32> {
    let count = matcher.captures().max(least);
    (0..count).try_for_each(|index| push_capture(lua, matcher.capture(index, whole)?))?;
    Ok(count as i32)
}

fn push_ends(lua: &mut Stack, whole: &Range<usize>) -> Result<i32> {
    lua.push_number(whole.start as f64 + 1.0)?;
    lua.push_number(whole.end as f64).map(|()| 2)
}

fn find(lua: &mut Stack, host: &mut dyn Host) -> Result<i32> {
    let (text, pattern, from) = search_arguments(lua)?;
    let is_special = |byte: &u8| {
        matches!(byte, b'^' | b'$' | b'*' | b'+' | b'?' | b'.' | b'(' | b'[' | b'%' | b'-')
    };
    if lua.is_true(4) || !pattern.iter().take_while(|&&byte| byte != 0).any(is_special) {
        let found = match pattern {
            &[byte] => memchr::memchr(byte, &text[from..]),
            _ => memchr::memmem::find(&text[from..], pattern),
        };
        if let Some(at) = found {
            return push_ends(lua, &(from + at..from + at + pattern.len()));
        }
    } else if let mut matcher = Matcher::new(text, pattern, true)
        && let Some(whole) = matcher.find(from, &mut || lua.poll(host))?
    {
        return Ok(push_ends(lua, &whole)? + push_captures(lua, &matcher, &whole, 0)?);
    }
    lua.push_nil().map(|()| 1)
}

fn first_match(lua: &mut Stack, host: &mut dyn Host) -> Result<i32> {
    let (text, pattern, from) = search_arguments(lua)?;
    let mut matcher = Matcher::new(text, pattern, true);
    match matcher.find(from, &mut || lua.poll(host))? {
        Some(whole) => push_captures(lua, &matcher, &whole, 1),
        None => lua.push_nil().map(|()| 1),
    }
}

/// Where the search goes on after a match: an empty one must not be found again.
fn after(whole: &Range<usize>) -> usize {
    whole.end.max(whole.start + 1)
}

fn gmatch(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    lua.expect_text(1)?;
    lua.expect_text(2)?;
    lua.push_cell(0usize)?;
    lua.push_native(next_match, &[1, 2, lua.top()]).map(|()| 1)
}

/// Captures the text, the pattern and where to go on.
fn next_match(lua: &mut Stack, host: &mut dyn Host) -> Result<i32> {
    let mut matcher = Matcher::new(lua.captured_bytes(0), lua.captured_bytes(1), false);
    lua.push_captured(2)?;
    let from = lua.cell::<usize>(-1).expect("gmatch made it").get();
    let Some(whole) = matcher.find(from, &mut || lua.poll(host))? else { return Ok(0) };
    lua.cell(-1).expect("gmatch made it").set(after(&whole));
    push_captures(lua, &matcher, &whole, 1)
}

fn gsub(lua: &mut Stack, host: &mut dyn Host) -> Result<i32> {
    let (text, pattern) = (lua.expect_text(1)?, lua.expect_text(2)?);
    let most = lua.integer_or(4, i32::MAX.into())? as i32;
    let template = lua.text_argument(REPLACEMENT)?;
    if template.is_none() && !matches!(lua.kind(REPLACEMENT), Kind::Table | Kind::Function) {
        return Err(Raise::argument(REPLACEMENT, "string/function/table expected"));
    }
    let mut matcher = Matcher::new(text, pattern, true);
    let most = if matcher.is_anchored() { most.min(1) } else { most };
    let (mut output, mut count, mut copied, mut from) = (Vec::new(), 0, 0, 0);
    while count < most
        && let Some(whole) = matcher.find(from, &mut || lua.poll(host))?
    {
        output.reserve(text.len() - copied);
        output.extend_from_slice(&text[copied..whole.start]);
        let matched = &text[whole.clone()];
        match template {
            Some(template) => {
                matcher.spend(template.len(), &mut || lua.poll(host))?;
                fill_in(lua, template, &mut output, |digit| match digit.checked_sub(1) {
                    Some(index) => matcher.capture(index, &whole),
                    None => Ok(Capture::Text(matched)),
                })?;
            }
            None => {
                push_replacement(lua, host, &matcher, &whole)?;
                append_replacement(lua, matched, &mut output)?;
            }
        }
        lua.afford(output.len())?;
        (count, copied, from) = (count + 1, whole.end, after(&whole));
    }
    if count == 0 {
        lua.push_copy(1)?;
    } else {
        output.extend_from_slice(&text[copied..]);
        lua.push_bytes(&output)?;
    }
    lua.push_number(count.into()).map(|()| 2)
}

/// Appends `template`, with a capture for each `%` and digit.
fn fill_in<'a>(
    lua: &Stack,
    mut template: &[u8],
    output: &mut Vec<u8>,
    capture: impl Fn(usize) -> Result<Capture<'a>>,
) -> Result<()> {
    while let Some(&byte) = template.split_off_first() {
        if byte != b'%' {
            output.push(byte);
            continue;
        }
        // Lua reads the string's terminator after a `%` at the end.
        match template.split_off_first().copied().unwrap_or(0) {
            digit @ b'0'..=b'9' => match capture((digit - b'0').into())? {
                Capture::Text(text) => output.extend_from_slice(text),
                Capture::Position(at) => output.extend(itoa::Buffer::new().format(at).bytes()),
            },
            escaped => output.push(escaped),
        }
        lua.afford(output.len())?;
    }
    Ok(())
}

/// Pushes what the table or function gives for a match.
fn push_replacement(
    lua: &mut Stack,
    host: &mut dyn Host,
    matcher: &Matcher,
    whole: &Range<usize>,
) -> Result<()> {
    let arguments = if lua.kind(REPLACEMENT) == Kind::Function {
        lua.push_copy(REPLACEMENT)?;
        push_captures(lua, matcher, whole, 1)?
    } else {
        lua.push_captured(0)?;
        lua.push_copy(REPLACEMENT)?;
        push_capture(lua, matcher.capture(0, whole)?).map(|()| 2)?
    };
    if lua.call(host, arguments) { Ok(()) } else { Err(Raise::top_value()) }
}

/// Pops a replacement. If it is `nil` or `false`, what was `matched` stays.
fn append_replacement(lua: &mut Stack, matched: &[u8], output: &mut Vec<u8>) -> Result<()> {
    match lua.bytes(-1) {
        Some(text) => output.extend_from_slice(text),
        None if !lua.is_true(-1) => output.extend_from_slice(matched),
        None => output.extend(lua.to_text(-1).ok_or_else(|| {
            Raise::message(format!("invalid replacement value (a {})", lua.kind(-1).name()))
        })?),
    }
    lua.pop(1);
    Ok(())
}
