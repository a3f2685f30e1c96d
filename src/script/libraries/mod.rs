//! The libraries that Redis gives scripts beyond Lua's own, with its behaviour and error texts.

mod bit;
mod cjson;
mod cmsgpack;
mod packing;
mod patterns;
mod standard;

pub use self::cjson::Settings as JsonSettings;
pub use self::standard::Random;
use super::bridge::{Kind, Result, Stack};

/// The global tables that [`install`] adds.
pub const NAMES: [&str; 5] = ["bit", "cjson", "cmsgpack", "os", "struct"];

/// The initial capacity of an encoder's output, enough for most values.
const OUTPUT_BYTES: usize = 512;

pub fn install(lua: &mut Stack, globals: i32) -> Result<()> {
    lua.set_field(globals, "bit", bit::push_module)?;
    lua.set_field(globals, "cjson", |lua| cjson::push_module(lua, &[]))?;
    lua.set_field(globals, "cmsgpack", cmsgpack::push_module)?;
    lua.set_field(globals, "struct", |lua| lua.push_library(packing::FUNCTIONS))?;
    patterns::install(lua, globals)?;
    standard::install(lua, globals)
}

/// Sets the fields by which scripts recognise the module at the top of the stack.
fn label_module(lua: &mut Stack, name: &str, version: &str) -> Result<()> {
    lua.set_field(-1, "_NAME", |lua| lua.push_bytes(name.as_bytes()))?;
    lua.set_field(-1, "_VERSION", |lua| lua.push_bytes(version.as_bytes()))
}

/// The highest key and the number of keys of a table whose keys are all positive integers.
fn sequence_extent(lua: &mut Stack, table: i32) -> Result<Option<(i32, i32)>> {
    let (mut highest, mut count) = (0, 0);
    let is_sequence = lua.for_each(table, |lua| {
        let key = (lua.kind(-2) == Kind::Number).then(|| lua.number(-2)).flatten();
        let Some(index) = key.filter(|&key| key >= 1.0 && key.fract() == 0.0) else {
            return Ok(false);
        };
        (highest, count) = (highest.max(index as i32), count + 1);
        Ok(true)
    })?;
    Ok(is_sequence.then_some((highest, count)))
}
