//! The world that scripts see: Lua's safe libraries and ours, all read-only.
//!
//! Stock Lua cannot freeze a table, so scripts get empty stand-ins (views) whose metatables read
//! from the real tables and refuse writes. Each builtin that bypasses metatables is wrapped to
//! honour views. No script can reach a real table or a view's metatable.
//!
//! A view triples the cost of a lookup. So code that provably only reads globals and the fields of
//! libraries is given the shortcut instead: a copy of the globals that has the real libraries.

use super::bridge::{Handle, Kind, Native, Raise, Result, Stack};
use super::host::Host;
use super::{api, bytecode, libraries, number};

const READ_ONLY: &str = "Attempt to modify a readonly table";
const LUA_LIBRARIES: [&str; 4] = ["coroutine", "math", "string", "table"];
/// Where the metatable of the globals' view keeps the shortcut.
const SHORTCUT: i32 = 2;
const REMOVED_GLOBALS: [&str; 6] =
    ["dofile", "getfenv", "loadfile", "newproxy", "print", "setfenv"];
/// The most values that a Lua frame holds.
const MAX_RESULTS: i64 = 8000;
/// The most indexes that a function of `table` goes through, unless they could all hold values.
const MAX_SPARSE_WALK: i64 = 1 << 16;

/// Checks that run before functions of Lua's own libraries: library, function, guard.
const GUARDS: &[(&str, &str, Native)] = &[
    ("_G", "collectgarbage", |lua, _| {
        lua.distrust_collector();
        Ok(0)
    }),
    ("_G", "next", see_through_view),
    ("_G", "rawget", see_through_view),
    ("_G", "rawset", refuse_view),
    ("_G", "setmetatable", refuse_view),
    ("_G", "unpack", check_unpack_range),
    ("coroutine", "create", poll_host),
    ("coroutine", "wrap", poll_host),
    ("table", "foreach", see_through_view),
    ("table", "foreachi", |lua, _| check_walk(lua, 1)),
    ("table", "insert", |lua, host| refuse_view(lua, host).and_then(|_| check_shift(lua, 3))),
    ("table", "remove", |lua, _| check_shift(lua, 2)),
    ("table", "sort", |lua, _| check_walk(lua, 1)),
];

/// Marks the metatable of a view, at index 1.
#[derive(Clone, Copy)]
struct ViewMark;

/// Locks down a new interpreter, and pushes its real table of globals.
pub fn install(lua: &mut Stack) -> Result<()> {
    lua.push_globals()?;
    let globals = lua.top();
    for name in REMOVED_GLOBALS {
        lua.set_field(globals, name, Stack::push_nil)?;
    }
    wrap_builtins(lua, globals)?;
    libraries::install(lua, globals)?;
    protect_string_metatable(lua, globals)?;
    for name in LUA_LIBRARIES.iter().chain(&libraries::NAMES) {
        lua.push_field(globals, name)?;
        lua.set_field(globals, name, |lua| push_view(lua, globals + 1))?;
        lua.pop(1);
    }
    refuse_unknown_names(lua, globals)?;
    push_view(lua, globals)?;
    lua.set_field(globals, "_G", |lua| lua.push_copy(globals + 1))?;
    // What the shortcut lacks is found as the view finds it.
    lua.push_metatable(-1)?;
    lua.push_table(0, 128)?;
    lua.push_copy(-2)?;
    lua.set_metatable(-2);
    lua.set_item(-2, SHORTCUT)?;
    lua.pop(1);
    lua.set_globals();
    Ok(())
}

fn is_library(name: &[u8]) -> bool {
    let mut all = LUA_LIBRARIES.iter().chain(&libraries::NAMES).chain(&api::TABLE_NAMES);
    all.any(|library| library.as_bytes() == name)
}

/// Makes the shortcut show the globals as they are now. A global that changes must come later.
pub fn renew_shortcut(lua: &mut Stack) -> Result<()> {
    let top = lua.top();
    let (metatable, real, shortcut) = (top + 2, top + 3, top + 4);
    lua.push_globals()?;
    lua.push_metatable(-1)?;
    lua.push_field(metatable, "__index")?;
    lua.push_item(metatable, SHORTCUT)?;
    lua.for_each(shortcut, |lua| {
        lua.push_copy(-2)?;
        lua.push_nil()?;
        lua.set(shortcut).map(|()| true)
    })?;
    lua.for_each(real, |lua| {
        let (name, value) = (lua.top() - 1, lua.top());
        if lua.bytes(name).is_some_and(is_library) && lua.push_metatable(value)? {
            lua.push_field(-1, "__index")?;
        }
        let shown = lua.top();
        lua.push_copy(name)?;
        lua.push_copy(shown)?;
        lua.set(shortcut).map(|()| true)
    })?;
    lua.truncate(top);
    Ok(())
}

/// Gives the newly compiled function at the top the shortcut, if it can be trusted with it.
pub fn offer_shortcut(lua: &mut Stack) -> Result<()> {
    let function = lua.top();
    if lua.dump().is_some_and(|dump| bytecode::only_reads_globals(&dump, &is_library)) {
        lua.push_globals()?;
        lua.push_metatable(-1)?;
        lua.push_item(-1, SHORTCUT)?;
        lua.set_globals_of(function);
        lua.truncate(function);
    }
    Ok(())
}

fn wrap_builtins(lua: &mut Stack, globals: i32) -> Result<()> {
    let (first, second) = (globals + 1, globals + 2);
    lua.push_field(globals, "next")?;
    for &(library, name, guard) in GUARDS {
        lua.push_field(globals, library)?;
        lua.push_field(second, name)?;
        lua.set_field(second, name, |lua| lua.push_guarded(guard, second + 1))?;
        lua.truncate(first);
    }
    lua.push_field(globals, "next")?;
    lua.set_natives(globals, &[("pairs", pairs)], &[first, second])?;
    lua.truncate(globals);

    lua.push_field(globals, "pcall")?;
    lua.set_field(globals, "pcall", |lua| lua.push_filtered(unwrap_error_table, first))?;
    lua.pop(1);
    lua.set_natives(globals, &[("load", load), ("loadstring", loadstring)], &[])
}

/// Strings keep indexing the real library, but `getmetatable` shows a read-only imitation.
fn protect_string_metatable(lua: &mut Stack, globals: i32) -> Result<()> {
    let top = lua.top();
    let (library, imitation, metatable) = (top + 1, top + 2, top + 4);
    lua.push_field(globals, "string")?;
    lua.push_table(0, 1)?;
    lua.set_field(imitation, "__index", |lua| push_view(lua, library))?;
    lua.push_bytes(b"")?;
    lua.push_metatable(-1)?;
    lua.set_field(metatable, "__metatable", |lua| push_view(lua, imitation))?;
    lua.truncate(top);
    Ok(())
}

/// Pushes a read-only view of the table in the slot `real`, counted from the bottom.
pub fn push_view(lua: &mut Stack, real: i32) -> Result<()> {
    push_view_showing(lua, real, |lua| {
        lua.push_table(0, 0)?;
        let empty = lua.top();
        push_view_showing(lua, empty, |lua| lua.push_boolean(false))?;
        lua.replace(empty);
        Ok(())
    })
}

/// `push_shown` pushes what `getmetatable` returns for the view.
fn push_view_showing(
    lua: &mut Stack,
    real: i32,
    push_shown: fn(&mut Stack) -> Result<()>,
) -> Result<()> {
    lua.push_table(0, 0)?;
    lua.push_table(1, 3)?;
    lua.set_field(-1, "__index", |lua| lua.push_copy(real))?;
    lua.set_natives(-1, &[("__newindex", |_, _| Err(Raise::message(READ_ONLY)))], &[])?;
    lua.set_field(-1, "__metatable", push_shown)?;
    lua.push_cell(ViewMark)?;
    lua.set_item(-2, 1)?;
    lua.set_metatable(-2);
    Ok(())
}

/// Makes all code see the table `real` as its globals.
pub fn switch_globals(lua: &mut Stack, real: Handle) {
    let switched = lua.without_limit(|lua| {
        lua.push_globals()?;
        lua.push_metatable(-1)?;
        lua.set_field(-1, "__index", |lua| lua.push_kept(real))?;
        renew_shortcut(lua)
    });
    switched.expect("the frame has room");
    lua.pop(2);
}

/// Makes reading a missing key of `table`, counted from the bottom, an error.
pub fn refuse_unknown_names(lua: &mut Stack, table: i32) -> Result<()> {
    lua.push_library(&[("__index", |lua, _| {
        Err(Raise::message(match lua.text_argument(2)? {
            Some(name) => format!(
                "Script attempted to access nonexistent global variable '{}'",
                String::from_utf8_lossy(name)
            ),
            None => "Second argument to luaProtectedTableError must be a string or number".into(),
        }))
    })])?;
    lua.set_metatable(table);
    Ok(())
}

/// Whether the first argument is a view. If so, its metatable is left at -2.
#[inline]
fn is_given_view(lua: &mut Stack) -> Result<bool> {
    Ok(lua.arguments() > 0 && lua.push_metatable(1)? && lua.push_item(-1, 1)? == Kind::Cell)
}

fn refuse_view(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    if is_given_view(lua)? { Err(Raise::bare(READ_ONLY)) } else { Ok(0) }
}

fn see_through_view(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    if is_given_view(lua)? {
        lua.push_field(-2, "__index")?;
        lua.replace(1);
    }
    Ok(0)
}

/// Captures Lua's own `next` and the wrapped one, so that ordinary loops pay nothing for views.
fn pairs(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    lua.expect_kind(1, Kind::Table)?;
    let is_view = is_given_view(lua)?;
    lua.push_captured(is_view.into())?;
    lua.push_copy(1)?;
    lua.push_nil()?;
    Ok(3)
}

/// Each coroutine counts instructions from zero, so a tree of short ones would never be polled.
fn poll_host(lua: &mut Stack, host: &mut dyn Host) -> Result<i32> {
    lua.poll(host).map(|()| 0)
}

/// Lua 5.1.5 computes the size of the range in an `int`, which overflows (CVE-2025-46817).
fn check_unpack_range(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    lua.expect_kind(1, Kind::Table)?;
    let first = lua.integer_or(2, 1)?;
    let last = lua.integer_or(3, lua.length(1) as i64)?;
    let (Ok(first), Ok(last)) = (i32::try_from(first), i32::try_from(last)) else {
        return Err(Raise::message("too many results to unpack"));
    };
    if i64::from(last) - i64::from(first) >= MAX_RESULTS || (first <= last && last == i32::MAX) {
        return Err(Raise::message("too many results to unpack"));
    }
    Ok(0)
}

/// The length of a table with holes can be any of its indexes, and these functions go through
/// every index from `first` up to it, with no instruction to count.
fn check_walk(lua: &mut Stack, first: i64) -> Result<i32> {
    let length = if lua.kind(1) == Kind::Table { lua.length(1) as i64 } else { 0 };
    let steps = length - i64::from(first as i32);
    if steps > MAX_SPARSE_WALK && steps > lua.most_table_entries() as i64 {
        return Err(Raise::message("table is too sparse"));
    }
    Ok(0)
}

/// Moving the items after a position is a walk.
fn check_shift(lua: &mut Stack, arguments: i32) -> Result<i32> {
    let position = (lua.arguments() >= arguments).then(|| lua.number(2)).flatten();
    position.map_or(Ok(0), |position| check_walk(lua, number::truncate(position)))
}

/// `redis.call` raises a table, but scripts expect `pcall` to give them its text.
fn unwrap_error_table(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    if !lua.is_true(1)
        && lua.kind(2) == Kind::Table
        && matches!(lua.push_field(2, "err")?, Kind::String | Kind::Number)
    {
        lua.replace(2);
    }
    lua.truncate(lua.arguments());
    Ok(lua.arguments())
}

fn loadstring(lua: &mut Stack, _: &mut dyn Host) -> Result<i32> {
    let source = lua.expect_text(1)?;
    let name = if lua.is_missing(2) { source } else { lua.expect_text(2)? };
    if lua.compile(source, name)? { Ok(1) } else { nil_and_top_value(lua) }
}

/// Gathers the whole source first: no Lua code may run while the compiler does.
fn load(lua: &mut Stack, host: &mut dyn Host) -> Result<i32> {
    let name = if lua.is_missing(2) { b"=(load)" } else { lua.expect_text(2)? };
    lua.expect_kind(1, Kind::Function)?;
    let mut source = Vec::new();
    loop {
        lua.poll(host)?;
        lua.push_copy(1)?;
        if !lua.call(host, 0) {
            return nil_and_top_value(lua);
        }
        match lua.to_text(-1) {
            Some(piece) if piece.is_empty() => break,
            Some(piece) => source.extend(piece),
            None if lua.kind(-1) == Kind::Nil => break,
            None => {
                lua.push_bytes(b"reader function must return a string")?;
                return nil_and_top_value(lua);
            }
        }
        lua.afford(source.len())?;
        lua.pop(1);
    }
    if lua.compile(&source, name)? { Ok(1) } else { nil_and_top_value(lua) }
}

fn nil_and_top_value(lua: &mut Stack) -> Result<i32> {
    lua.push_nil()?;
    lua.push_copy(-2)?;
    Ok(2)
}
