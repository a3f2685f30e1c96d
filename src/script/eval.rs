//! EVAL and its forms, and SCRIPT.

use super::bridge::{self, Handle, Stack};
use super::busy::{self, Origin};
use super::cache::Digest;
use super::flags::{Flags, Malformed, Shebang};
use super::inputs::GlobalArray;
use super::run::{self, Invocation, Words};
use super::state::{Berth, Interpreter, Scripting, World};
use super::{READ_KEYS, WRITE_KEYS, api, is_flush_mode};
use crate::command;
use crate::engine::{Args, Categories, Engine, Family, container, help};
use crate::resp::{Error, Result};

const ALL_NODES: &str = "request_policy:all_nodes response_policy:all_succeeded";

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "scripting", categories: Categories::SCRIPTING, commands: &[
    command!("eval", -3, [NOSCRIPT STALE SKIP_MONITOR NO_MANDATORY_KEYS MAY_REPLICATE], [WRITE_KEYS], eval,
        "script numkeys [key [key ...]] [arg [arg ...]]", "Runs a Lua script, and caches it."),
    command!("eval_ro", -3, [READONLY NOSCRIPT STALE SKIP_MONITOR NO_MANDATORY_KEYS], [READ_KEYS], eval,
        "script numkeys [key [key ...]] [arg [arg ...]]", "Runs a Lua script that may not write."),
    command!("evalsha", -3, [NOSCRIPT STALE SKIP_MONITOR NO_MANDATORY_KEYS MAY_REPLICATE], [WRITE_KEYS], evalsha,
        "sha1 numkeys [key [key ...]] [arg [arg ...]]", "Runs the cached script that has this digest."),
    command!("evalsha_ro", -3, [READONLY NOSCRIPT STALE SKIP_MONITOR NO_MANDATORY_KEYS], [READ_KEYS], evalsha,
        "sha1 numkeys [key [key ...]] [arg [arg ...]]", "Runs a cached script that may not write."),
    command!("script", -2, [], [], container,
        "", "Manages the cache of Lua scripts."),
    command!("script|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("script|load", 3, [NOSCRIPT STALE], [], load,
        "script", "Caches a script until the next flush, and returns its digest.", ALL_NODES),
    command!("script|exists", -3, [NOSCRIPT], [], exists,
        "sha1 [sha1 ...]", "Says which of the scripts are cached.",
        "request_policy:all_shards response_policy:agg_logical_and"),
    command!("script|flush", -2, [NOSCRIPT], [], flush,
        "[ASYNC | SYNC]", "Forgets every cached script.", ALL_NODES),
    command!("script|kill", 2, [NOSCRIPT ALLOW_BUSY], [], |cx, _| busy::kill(cx, Origin::Eval),
        "", "Stops the running script, unless it has written.",
        "request_policy:all_shards response_policy:one_succeeded"),
]};

#[derive(Clone, Copy)]
pub struct Script {
    function: Handle,
    pub flags: Option<Flags>,
}

pub struct EvalWorld {
    keys: GlobalArray,
    arguments: GlobalArray,
}

impl World for EvalWorld {
    fn install(lua: &mut Stack) -> bridge::Result<Self> {
        api::install(lua, lua.top(), Origin::Eval)?;
        super::sandbox::renew_shortcut(lua)?;
        let globals = lua.keep();
        let keys = GlobalArray::new(lua, globals, "KEYS")?;
        Ok(Self { keys, arguments: GlobalArray::new(lua, globals, "ARGV")? })
    }

    #[inline]
    fn berth(state: &mut Scripting) -> &mut Berth<Self> {
        &mut state.eval
    }

    fn drop_inputs(&self, lua: &mut Stack) -> bridge::Result<()> {
        self.keys.renew(lua, &[])?;
        self.arguments.renew(lua, &[])
    }
}

fn eval(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let source = args.bytes()?;
    let inputs = run::split_inputs(args.integer()?, args.rest())?;
    let (digest, script) = find_or_compile(cx, source, false)?;
    run_script(cx, args, &digest, script, inputs)
}

fn evalsha(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let missing = || Error::coded("NOSCRIPT No matching script. Please use EVAL.");
    let digest = Digest::parse(args.bytes()?).ok_or_else(missing)?;
    let inputs = run::split_inputs(args.integer()?, args.rest())?;
    let script = Scripting::of(cx).scripts.get(&digest).ok_or_else(missing)?;
    run_script(cx, args, &digest, script, inputs)
}

fn run_script(
    cx: &mut Engine,
    request: &Args,
    digest: &Digest,
    script: Script,
    (keys, arguments): (Words, Words),
) -> Result<()> {
    let invocation =
        Invocation { origin: Origin::Eval, name: &digest.0, flags: script.flags, request };
    run::invoke(cx, &invocation, |lua, world: &EvalWorld| {
        world.keys.set(lua, keys)?;
        world.arguments.set(lua, arguments)?;
        lua.push_kept(script.function).map(|()| 0)
    })
}

fn find_or_compile(cx: &mut Engine, source: &[u8], pin: bool) -> Result<(Digest, Script)> {
    let digest = Digest::of(source);
    if let Some(script) = Scripting::of(cx).scripts.get(&digest) {
        if pin {
            Scripting::of(cx).scripts.pin(digest, script);
        }
        return Ok((digest, script));
    }
    let (flags, code) = read_shebang(source)?;
    Interpreter::<EvalWorld>::lend(cx, |cx, interpreter| {
        let limit = cx.script_memory_limit();
        // Few scripts can fill memory if they are large, and must not shut out those that follow.
        let is_crowded = interpreter.vm.used_bytes() > limit / 2;
        interpreter.vm.enter(limit, |lua| {
            if is_crowded {
                for evicted in Scripting::of(cx).scripts.evict_half() {
                    lua.release(evicted.function);
                    cx.stats.evicted_scripts += 1;
                }
            }
            run::compile(lua, code, b"@user_script", "Error compiling script (new function)")?;
            let script = Script { function: lua.keep(), flags };
            let scripts = &mut Scripting::of(cx).scripts;
            if pin {
                scripts.pin(digest, script);
            } else if let Some(evicted) = scripts.insert(digest, script) {
                lua.release(evicted.function);
                cx.stats.evicted_scripts += 1;
            }
            Ok((digest, script))
        })
    })
}

/// The flags of a script that has a `#!` line, and the code to compile.
pub fn read_shebang(source: &[u8]) -> Result<(Option<Flags>, &[u8])> {
    let Shebang { engine, options, code } = match Shebang::parse(source) {
        Ok(Some(shebang)) => shebang,
        Ok(None) => return Ok((None, source)),
        Err(Malformed::Unterminated) => return Err(Error::new("Invalid script shebang")),
        Err(Malformed::Quotes) => return Err(Error::new("Invalid engine in script shebang")),
    };
    if engine != b"lua" {
        return Err(Error::from_parts(&[b"ERR Unexpected engine in script shebang: #!", &engine]));
    }
    let mut flags = Flags::empty();
    for option in &options {
        let names = option
            .strip_prefix(b"flags=")
            .ok_or_else(|| Error::from_parts(&[b"ERR Unknown lua shebang option: ", option]))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags |= Flags::named(name).ok_or_else(|| {
                Error::from_parts(&[b"ERR Unexpected flag in script shebang: ", name])
            })?;
        }
    }
    Ok((Some(flags), code))
}

fn load(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (digest, _) = find_or_compile(cx, args.bytes()?, true)?;
    cx.reply.bulk(digest.0);
    Ok(())
}

fn exists(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.array(args.rest().len());
    for word in args.rest() {
        let scripts = &Scripting::of(cx).scripts;
        let is_cached = Digest::parse(word).is_some_and(|digest| scripts.contains(&digest));
        cx.reply.flag(is_cached);
    }
    Ok(())
}

fn flush(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if !is_flush_mode(args.rest()) {
        return Err(Error::new("SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    let state = Scripting::of(cx);
    (state.scripts, state.eval) = Default::default();
    cx.reply.ok();
    Ok(())
}
