//! Lua: scripts (EVAL) and libraries of functions (FCALL), each kind in its own interpreter.
//!
//! `bridge` is the safe interface to the interpreter. `sandbox`, `libraries`, `api` and
//! `registration` build what a script sees, and reach the server only through `host`. `run` and
//! `busy` join one run to the engine. `eval` and `functions` are the commands.

mod api;
mod bridge;
mod busy;
mod bytecode;
mod cache;
mod catalog;
mod eval;
mod flags;
mod from_reply;
mod functions;
mod host;
mod inputs;
mod libraries;
mod number;
mod registration;
mod run;
mod sandbox;
mod state;
mod to_reply;

use self::state::Scripting;
use crate::engine::{CommandId, Engine, Family, KeySpec, counted_keys};

pub static FAMILIES: &[&Family] = &[&eval::FAMILY, &functions::FAMILY];

const WRITE_KEYS: KeySpec = counted_keys(2, "RW access update");
const READ_KEYS: KeySpec = counted_keys(2, "RO access");

/// What INFO reports about scripting.
#[derive(Default)]
pub struct Usage {
    pub cached_scripts: usize,
    pub libraries: usize,
    pub functions: usize,
    pub eval_vm_bytes: usize,
    pub functions_vm_bytes: usize,
    /// Outside Lua: the index of cached scripts, and the sources of libraries.
    pub cache_bytes: usize,
    pub library_bytes: usize,
}

pub fn usage(cx: &Engine) -> Usage {
    let state = cx.scripting.as_ref().and_then(|state| state.downcast_ref::<Scripting>());
    state.map_or_else(Usage::default, |state| Usage {
        cached_scripts: state.scripts.len(),
        libraries: state.catalog.libraries().len(),
        functions: state.catalog.function_count(),
        eval_vm_bytes: state.eval.used_bytes,
        functions_vm_bytes: state.functions.used_bytes,
        cache_bytes: state.scripts.footprint(),
        library_bytes: state.catalog.libraries().map(|library| library.code.len()).sum(),
    })
}

/// The source of each library of functions.
pub fn library_sources(cx: &Engine) -> Vec<Box<[u8]>> {
    let state = cx.scripting.as_ref().and_then(|state| state.downcast_ref::<Scripting>());
    state
        .into_iter()
        .flat_map(|state| state.catalog.libraries())
        .map(|library| library.code.clone())
        .collect()
}

pub fn delete_libraries(cx: &mut Engine) {
    let state = Scripting::of(cx);
    (state.catalog, state.functions) = Default::default();
}

/// If a request runs a script or function that has flags, whether they lack `no-writes`.
pub fn declares_writes(cx: &mut Engine, id: CommandId, words: &[&[u8]]) -> Option<bool> {
    let (name, state) = (cx.table[id].command.name, Scripting::of(cx));
    let flags = match name {
        "eval" => eval::read_shebang(words[1]).ok().and_then(|(flags, _)| flags),
        "evalsha" => cache::Digest::parse(words[1]).and_then(|sum| state.scripts.get(&sum)?.flags),
        "fcall" => state.catalog.function(words[1]).map(|function| function.flags),
        _ => None,
    };
    flags.map(|flags| !flags.contains(flags::Flags::NO_WRITES))
}

/// Lets scripts call commands that are flagged `noscript`, as a DEBUG subcommand asks.
pub fn allow_every_command(cx: &mut Engine, is_allowed: bool) {
    Scripting::of(cx).allows_every_command = is_allowed;
}

/// Both modes free the interpreter at once.
fn is_flush_mode(words: &[&[u8]]) -> bool {
    match words {
        [] => true,
        [mode] => mode.eq_ignore_ascii_case(b"sync") || mode.eq_ignore_ascii_case(b"async"),
        _ => false,
    }
}
