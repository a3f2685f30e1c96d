//! Turns the value that a script returns into its client's reply.

use super::api::trim_line_breaks;
use super::bridge::{Kind, Raise, Result, Stack};
use super::from_reply::COUNTED_FIELD;
use super::number;
use crate::base::words::until_nul;
use crate::engine::Engine;
use crate::resp::{Error, Mark, Reply};

const MAX_DEPTH: u32 = 1000;

pub struct Writer<'a> {
    cx: &'a mut Engine,
    start: Mark,
    /// Whether the script chose RESP3, in which booleans stay booleans.
    keeps_booleans: bool,
    /// Zero once it has been reached, so that a cycle with many branches is walked only once.
    depth_limit: u32,
    /// Whether the reply has an error in it.
    pub has_error: bool,
}

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(cx: &'a mut Engine, keeps_booleans: bool) -> Self {
        Self {
            start: cx.reply.mark(),
            cx,
            keeps_booleans,
            depth_limit: MAX_DEPTH,
            has_error: false,
        }
    }

    /// Writes the value in `slot`, which is counted from the bottom.
    #[inline]
    pub fn value(&mut self, lua: &mut Stack, slot: i32, depth: u32) -> Result<()> {
        let reply = &mut self.cx.reply;
        match lua.kind(slot) {
            Kind::Number => reply.integer(number::truncate(lua.number(slot).unwrap_or_default())),
            Kind::String => reply.bulk(lua.bytes(slot).unwrap_or_default()),
            Kind::Boolean if self.keeps_booleans => reply.boolean(lua.is_true(slot)),
            Kind::Boolean if lua.is_true(slot) => reply.integer(1),
            Kind::Table if depth < self.depth_limit => {
                let top = lua.top();
                self.table(lua, slot, depth + 1)?;
                lua.truncate(top);
            }
            Kind::Table => {
                self.depth_limit = 0;
                self.error(&Error::new("reached lua stack limit"), false);
            }
            _ => reply.null(),
        }
        // A few values that appear many times can describe a larger reply than memory holds.
        if depth > 0
            && (self.cx.reply.is_cut
                || self.cx.reply.since(self.start).len() > self.cx.script_memory_limit())
        {
            return Err(Raise::out_of_memory());
        }
        Ok(())
    }

    /// `is_counted` if it came from a command, so that the statistics already include it.
    #[cold]
    pub fn error(&mut self, error: &Error, is_counted: bool) {
        self.has_error = true;
        if is_counted { self.cx.reply.error(error) } else { self.cx.reply_error(error) }
    }

    fn table(&mut self, lua: &mut Stack, table: i32, depth: u32) -> Result<()> {
        if has_field(lua, table, "err", Kind::String)? {
            let error = Error::coded(trim_line_breaks(until_nul(top_bytes(lua))));
            self.error(&error, is_counted(lua, table)?);
        } else if write_scalar(&mut self.cx.reply, lua, table)? {
        } else if has_field(lua, table, "map", Kind::Table)? {
            self.members(lua, depth, Reply::map, 2)?;
        } else if has_field(lua, table, "set", Kind::Table)? {
            self.members(lua, depth, Reply::set, 1)?;
        } else {
            self.array(lua, table, depth)?;
        }
        Ok(())
    }

    /// An array ends at its first nil.
    fn array(&mut self, lua: &mut Stack, table: i32, depth: u32) -> Result<()> {
        let mut length = 0;
        while lua.push_item(table, length + 1)? != Kind::Nil {
            lua.pop(1);
            length += 1;
        }
        self.cx.reply.array(length as usize);
        for index in 1..=length {
            lua.pop(1);
            lua.push_item(table, index)?;
            self.value(lua, lua.top(), depth)?;
        }
        Ok(())
    }

    /// Writes the keys of the table at the top, and their values too if `width` is 2.
    fn members(
        &mut self,
        lua: &mut Stack,
        depth: u32,
        header: fn(&mut Reply, usize),
        width: i32,
    ) -> Result<()> {
        // Counted on the way, because the collector may take entries from a weak table meanwhile.
        let (start, mut count) = (self.cx.reply.mark(), 0);
        lua.for_each(-1, |lua| {
            count += 1;
            let key = lua.top() - 1;
            (key..key + width).try_for_each(|slot| self.value(lua, slot, depth)).map(|()| true)
        })?;
        self.cx.reply.insert(start, |reply| header(reply, count));
        Ok(())
    }
}

/// Whether an error table came from a command.
pub fn is_counted(lua: &mut Stack, table: i32) -> Result<bool> {
    Ok(has_field(lua, table, COUNTED_FIELD, Kind::Boolean)? && lua.is_true(-1))
}

/// If the field is of that kind, it is left at the top of the stack.
fn has_field(lua: &mut Stack, table: i32, name: &str, kind: Kind) -> Result<bool> {
    let found = lua.push_field(table, name)? == kind;
    lua.pop((!found).into());
    Ok(found)
}

fn top_bytes<'a>(lua: &'a Stack) -> &'a [u8] {
    lua.bytes(-1).unwrap_or_default()
}

/// Writes a table that stands for a single value, and returns whether it is one.
fn write_scalar(reply: &mut Reply, lua: &mut Stack, table: i32) -> Result<bool> {
    if has_field(lua, table, "ok", Kind::String)? {
        reply.status(until_nul(top_bytes(lua)));
    } else if has_field(lua, table, "double", Kind::Number)? {
        reply.double(lua.number(-1).unwrap_or_default());
    } else if has_field(lua, table, "big_number", Kind::String)? {
        let on_one_line = |&byte: &u8| if b"\r\n".contains(&byte) { b' ' } else { byte };
        reply.big_number(&top_bytes(lua).iter().map(on_one_line).collect::<Vec<_>>());
    } else if has_field(lua, table, "verbatim_string", Kind::Table)?
        && has_field(lua, -1, "format", Kind::String)?
        && has_field(lua, -2, "string", Kind::String)?
    {
        let format = until_nul(lua.bytes(-2).unwrap_or_default());
        let format = std::array::from_fn(|at| format.get(at).copied().unwrap_or(b' '));
        reply.verbatim(&format, top_bytes(lua));
    } else {
        return Ok(false);
    }
    Ok(true)
}
