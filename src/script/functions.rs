//! FUNCTION and FCALL.

use std::rc::Rc;

use super::bridge::{self, Handle, Stack};
use super::busy::{self, Origin};
use super::catalog::{Catalog, Library, Policy};
use super::flags::Shebang;
use super::run::{self, Invocation};
use super::state::{Berth, Interpreter, Scripting, World};
use super::{READ_KEYS, WRITE_KEYS, api, inputs, is_flush_mode, registration, sandbox};
use crate::base::glob::Glob;
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, container, help};
use crate::rdb::payload;
use crate::resp::{Error, Reply, Result};

const ALL_SHARDS: &str = "request_policy:all_shards response_policy:all_succeeded";
const ENGINE: &str = "LUA";

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "scripting", categories: Categories::SCRIPTING, commands: &[
    command!("fcall", -3, [NOSCRIPT STALE SKIP_MONITOR NO_MANDATORY_KEYS MAY_REPLICATE], [WRITE_KEYS], fcall,
        "function numkeys [key [key ...]] [arg [arg ...]]", "Runs a function of a loaded library."),
    command!("fcall_ro", -3, [READONLY NOSCRIPT STALE SKIP_MONITOR NO_MANDATORY_KEYS], [READ_KEYS], fcall,
        "function numkeys [key [key ...]] [arg [arg ...]]", "Runs a function that is flagged no-writes."),
    command!("function", -2, [], [], container,
        "", "Manages libraries of Lua functions."),
    command!("function|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("function|load", -3, [WRITE DENYOOM NOSCRIPT], [], load,
        "[REPLACE] function-code", "Loads a library, and returns its name.", ALL_SHARDS),
    command!("function|delete", 3, [WRITE NOSCRIPT], [], delete,
        "library-name", "Removes a library and its functions.", ALL_SHARDS),
    command!("function|flush", -2, [WRITE NOSCRIPT], [], flush,
        "[ASYNC | SYNC]", "Removes every library.", ALL_SHARDS),
    command!("function|dump", 2, [NOSCRIPT], [], dump,
        "", "Returns every library as a payload for FUNCTION RESTORE."),
    command!("function|restore", -3, [WRITE DENYOOM NOSCRIPT], [], restore,
        "serialized-value [FLUSH | APPEND | REPLACE]", "Loads all the libraries in a payload, or none.", ALL_SHARDS),
    command!("function|list", -2, [NOSCRIPT], [], list,
        "[LIBRARYNAME library-name-pattern] [WITHCODE]", "Describes the libraries and their functions.",
        "nondeterministic_output_order"),
    command!("function|stats", 2, [NOSCRIPT ALLOW_BUSY], [], stats,
        "", "Shows the running function, and counts the loaded ones.",
        "nondeterministic_output request_policy:all_shards response_policy:special"),
    command!("function|kill", 2, [NOSCRIPT ALLOW_BUSY], [], |cx, _| busy::kill(cx, Origin::Function),
        "", "Stops the running function, unless it has written.",
        "request_policy:all_shards response_policy:one_succeeded"),
]};

/// The two tables of globals that a library's code sees in turn.
pub struct FunctionWorld {
    while_loading: Handle,
    while_running: Handle,
}

impl World for FunctionWorld {
    fn install(lua: &mut Stack) -> bridge::Result<Self> {
        api::install(lua, lua.top(), Origin::Function)?;
        let while_running = lua.keep();
        registration::push_globals(lua)?;
        Ok(Self { while_loading: lua.keep(), while_running })
    }

    #[inline]
    fn berth(state: &mut Scripting) -> &mut Berth<Self> {
        &mut state.functions
    }
}

fn fcall(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let function = Scripting::of(cx).catalog.function(args.bytes()?);
    let function = function.ok_or_else(|| Error::new("Function not found"))?;
    let key_count = args.integer().map_err(|_| Error::new("Bad number of keys provided"))?;
    let (keys, arguments) = run::split_inputs(key_count, args.rest())?;
    let (name, flags) = (function.name.as_bytes(), Some(function.flags));
    let invocation = Invocation { origin: Origin::Function, name, flags, request: args };
    run::invoke(cx, &invocation, |lua, _: &FunctionWorld| {
        lua.push_kept(function.callback)?;
        inputs::push_array(lua, keys)?;
        inputs::push_array(lua, arguments).map(|()| 2)
    })
}

fn load(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (&source, options) = args.rest().split_last().ok_or(Error::Syntax)?;
    if let Some(unknown) = options.iter().find(|option| !option.eq_ignore_ascii_case(b"replace")) {
        return Err(Error::from_parts(&[b"ERR Unknown option given: ", unknown]));
    }
    let (name, code) = read_metadata(source)?;
    if options.is_empty() && Scripting::of(cx).catalog.has_library(&name) {
        return Err(name_taken(&name));
    }
    cx.reply.bulk(&name);
    with_lua(cx, |cx, lua, world| {
        let library = compile(cx, lua, world, (name, code), source)?;
        add(lua, &mut Scripting::of(cx).catalog, library)
    })?;
    note_change(cx, args.words());
    Ok(())
}

/// Libraries are data too: a change is logged, and counts towards the next save.
fn note_change(cx: &mut Engine, words: &[&[u8]]) {
    cx.db.count_change();
    cx.log_as(words);
}

fn name_taken(name: &str) -> Error {
    Error::new(format!("Library '{name}' already exists"))
}

fn with_lua(
    cx: &mut Engine,
    work: impl FnOnce(&mut Engine, &mut Stack, &FunctionWorld) -> Result<()>,
) -> Result<()> {
    Interpreter::<FunctionWorld>::lend(cx, |cx, Interpreter { vm, world, .. }| {
        vm.enter(cx.script_memory_limit(), |lua| work(cx, lua, world))
    })
}

/// Runs a library's code, which registers its functions.
fn compile(
    cx: &mut Engine,
    lua: &mut Stack,
    world: &FunctionWorld,
    (name, code): (String, &[u8]),
    source: &[u8],
) -> Result<Library> {
    run::compile(lua, code, b"@user_function", "Error compiling function")?;
    sandbox::switch_globals(lua, world.while_loading);
    let (functions, outcome) = run::load_library(cx, lua);
    sandbox::switch_globals(lua, world.while_running);

    let functions: Vec<_> = functions.into_iter().map(Rc::new).collect();
    let library = Library { name, code: source.into(), functions };
    match outcome {
        Ok(()) if library.functions.is_empty() => Err(Error::new("No functions registered")),
        Ok(()) => Ok(library),
        Err(error) => {
            release(lua, [library]);
            Err(error)
        }
    }
}

/// Puts `library` in place of any of its name, unless another has one of its functions' names.
fn add(lua: &mut Stack, catalog: &mut Catalog, library: Library) -> Result<()> {
    let outcome = catalog.check_names(&library);
    release(lua, if outcome.is_ok() { catalog.insert(library) } else { Some(library) });
    outcome
}

fn dump(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let mut dumped = Vec::new();
    let libraries = Scripting::of(cx).catalog.libraries();
    payload::dump_libraries(&mut dumped, libraries.map(|library| &*library.code));
    cx.reply.bulk(dumped);
    Ok(())
}

fn restore(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let dumped = args.bytes()?;
    if args.rest().len() > 1 {
        return Err(args.subcommand_error());
    }
    let policies =
        [("FLUSH", Policy::Flush), ("APPEND", Policy::Append), ("REPLACE", Policy::Replace)];
    let policy = args.choice(&policies).unwrap_or(Policy::Append);
    args.end().map_err(|_| {
        Error::new("Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
    })?;
    let (mut sources, mut staged) =
        (payload::libraries(dumped, cx.affordable_memory())?, Catalog::default());
    let compiled = sources.try_for_each(|source| {
        let source = source?;
        let (name, code) = read_metadata(&source)?;
        if staged.has_library(&name) {
            return Err(name_taken(&name));
        }
        with_lua(cx, |cx, lua, world| {
            let library = compile(cx, lua, world, (name, code), &source)?;
            add(lua, &mut staged, library)
        })
    });
    with_lua(cx, |cx, lua, _| {
        let outcome = compiled.and_then(|()| Scripting::of(cx).catalog.merge(&mut staged, policy));
        release(lua, staged.into_libraries());
        outcome
    })?;
    // Sealed anew, as Redis and Valkey each refuse the other's versions.
    let sources = Vec::from_iter(payload::libraries(dumped, usize::MAX)?.flatten());
    let (mut words, mut portable) = (args.words().to_vec(), Vec::new());
    payload::dump_libraries(&mut portable, sources.iter().map(Vec::as_slice));
    words[2] = &portable;
    note_change(cx, &words);
    cx.reply.ok();
    Ok(())
}

/// The library's name and the code to compile.
fn read_metadata(source: &[u8]) -> Result<(String, &[u8])> {
    let Shebang { engine, options, code } = Shebang::parse(source)
        .map_err(|_| Error::new("Invalid library metadata"))?
        .ok_or_else(|| Error::new("Missing library metadata"))?;
    let mut name = None;
    for option in &options {
        let (_, value) = option
            .split_at_checked("name=".len())
            .filter(|(label, _)| label.eq_ignore_ascii_case(b"name="))
            .ok_or_else(|| Error::from_parts(&[b"ERR Invalid metadata value given: ", option]))?;
        if name.replace(value).is_some() {
            return Err(Error::new(
                "Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    let name = name.ok_or_else(|| Error::new("Library name was not given"))?;
    let name = registration::valid_name(name).ok_or_else(|| Error::new(registration::BAD_NAME))?;
    if !engine.eq_ignore_ascii_case(ENGINE.as_bytes()) {
        return Err(Error::from_parts(&[b"ERR Engine '", &engine, b"' not found"]));
    }
    Ok((name, code))
}

fn release(lua: &mut Stack, libraries: impl IntoIterator<Item = Library>) {
    for function in libraries.into_iter().flat_map(|library| library.functions) {
        lua.release(function.callback);
    }
}

fn delete(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let library = Scripting::of(cx).catalog.remove(args.bytes()?);
    if library.is_none() {
        return Err(Error::new("Library not found"));
    }
    Interpreter::<FunctionWorld>::lend(cx, |_, interpreter| {
        interpreter.vm.enter(0, |lua| release(lua, library));
    });
    note_change(cx, args.words());
    cx.reply.ok();
    Ok(())
}

fn flush(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if args.rest().len() > 1 {
        return Err(args.subcommand_error());
    }
    if !is_flush_mode(args.rest()) {
        return Err(Error::new("FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    super::delete_libraries(cx);
    note_change(cx, args.words());
    cx.reply.ok();
    Ok(())
}

fn list(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (mut pattern, mut with_code) = (None, false);
    while !args.is_empty() {
        if !with_code && args.keyword("WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && args.keyword("LIBRARYNAME") {
            pattern =
                Some(args.bytes().map_err(|_| Error::new("library name argument was not given"))?);
        } else {
            return Err(Error::from_parts(&[b"ERR Unknown argument ", args.bytes()?]));
        }
    }
    let mut reply = Reply::new(cx.reply.protocol);
    let pattern = pattern.map(Glob::ignoring_case);
    let is_wanted = |library: &&Library| {
        pattern.as_ref().is_none_or(|pattern| pattern.matches(library.name.as_bytes()))
    };
    let libraries: Vec<_> = Scripting::of(cx).catalog.libraries().filter(is_wanted).collect();
    reply.array(libraries.len());
    libraries.into_iter().for_each(|library| describe(&mut reply, library, with_code));
    cx.reply.raw(&reply.buffer);
    Ok(())
}

fn describe(reply: &mut Reply, library: &Library, with_code: bool) {
    reply.map(3 + usize::from(with_code));
    reply.field("library_name").bulk(&library.name);
    reply.field("engine").bulk(ENGINE);
    reply.field("functions").array(library.functions.len());
    for function in &library.functions {
        reply.map(3);
        reply.field("name").bulk(&function.name);
        reply.field("description").bulk_or_null(function.description.as_ref());
        reply.field("flags").set(function.flags.names().count());
        function.flags.names().for_each(|name| reply.status(name));
    }
    if with_code {
        reply.field("library_code").bulk(&library.code);
    }
}

fn stats(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let reply = &mut Reply::new(cx.reply.protocol);
    reply.map(2);
    reply.bulk("running_script");
    if let Some(running) = busy::running(cx, Origin::Function)? {
        reply.map(3);
        reply.field("name").bulk(&running.name);
        reply.field("command").bulks(&running.command);
        reply.field("duration_ms").integer(running.millis as i64);
    } else {
        reply.null();
    }
    let catalog = &Scripting::of(cx).catalog;
    reply.field("engines").map(1);
    reply.field(ENGINE).map(2);
    reply.field("libraries_count").count(catalog.libraries().len());
    reply.field("functions_count").count(catalog.function_count());
    cx.reply.raw(&reply.buffer);
    Ok(())
}
