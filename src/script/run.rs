//! One run of a script or function: what it may do, the commands it calls, and how it ends.

use rand::RngExt;

use super::bridge::{self, Failure, Kind, Place, Stack};
use super::busy::{Origin, Watch};
use super::flags::Flags;
use super::host::{Host, Locals};
use super::registration::Function;
use super::state::{Interpreter, Scripting, World};
use super::to_reply::{self, Writer};
use crate::base::words::until_nul;
use crate::engine::acl::Context;
use crate::engine::{self, Args, Categories, CommandId, Engine, ScriptScope};
use crate::resp::{Error, Protocol, Reply, Result};

pub type Words<'a> = &'a [&'a [u8]];

/// A request to run something.
pub struct Invocation<'a> {
    pub origin: Origin,
    /// The digest of a script, or the name of a function.
    pub name: &'a [u8],
    /// `None` for a script with no `#!` line, which is judged one command at a time.
    pub flags: Option<Flags>,
    pub request: &'a Args<'a>,
}

/// Splits what follows the count of keys into keys and arguments.
#[inline]
pub fn split_inputs<'a>(key_count: i64, rest: Words<'a>) -> Result<(Words<'a>, Words<'a>)> {
    let count =
        usize::try_from(key_count).map_err(|_| Error::new("Number of keys can't be negative"))?;
    rest.split_at_checked(count)
        .ok_or_else(|| Error::new("Number of keys can't be greater than number of args"))
}

/// Runs the function that `push_call` pushes, with the number of arguments that it returns, and
/// replies with the result.
#[inline]
pub fn invoke<W: World>(
    cx: &mut Engine,
    invocation: &Invocation,
    push_call: impl FnOnce(&mut Stack, &W) -> bridge::Result<i32>,
) -> Result<()> {
    let rules = Rules::new(cx, invocation)?;
    let (database, limit) = (cx.db.selected(), cx.script_memory_limit());
    let has_error = Interpreter::lend(cx, |cx, Interpreter { vm, world, scratch }| {
        vm.enter(limit, |lua| {
            let arguments = push_call(lua, world)?;
            let watch = Watch::script(cx, invocation);
            let mut run = Run { cx, scratch, rules, watch, locals: Locals::default() };
            let outcome = lua.run(&mut run, arguments);
            let Run { cx, watch, locals, .. } = run;
            cx.db.select(database);
            cx.effects.is_muted = false;

            let mut writer = Writer::new(cx, locals.resp3);
            match outcome {
                Ok(()) => writer.value(lua, lua.top(), 0)?,
                Err(failure) => {
                    let (text, is_counted) = error_text(lua, &watch)?;
                    writer.error(&located(text, invocation.name, failure), is_counted);
                }
            }
            Ok(writer.has_error)
        })
    });
    if has_error.map_err(to_error)? {
        let id = cx.table.resolve_true(invocation.request.words()).expect("it is running");
        cx.stats.commands[id].failed += 1;
    }
    Ok(())
}

/// Runs the function at the top of the stack as the body of a library, and returns what it
/// registered, with the reason if it failed.
pub fn load_library(cx: &mut Engine, lua: &mut Stack) -> (Vec<Function>, Result<()>) {
    let locals = Locals { registered: Some(Vec::new()), ..Locals::default() };
    let (watch, rules) = (
        Watch::library(cx),
        Rules { read_only: true, lacks_memory: false, scope: ScriptScope::AnySlot },
    );
    let mut run = Run { cx, scratch: &mut Reply::default(), rules, watch, locals };
    let outcome = lua.run(&mut run, 0).or_else(|_| {
        let (text, _) = error_text(lua, &run.watch).map_err(to_error)?;
        Err(Error::from_parts(&[b"ERR Error registering functions: ", &text]))
    });
    (run.locals.registered.unwrap_or_default(), outcome)
}

/// Pushes `code` compiled, or fails with the compiler's message after `context`.
pub fn compile(lua: &mut Stack, code: &[u8], name: &[u8], context: &str) -> Result<()> {
    if lua.compile(code, name).map_err(to_error)? {
        return super::sandbox::offer_shortcut(lua).map_err(to_error);
    }
    Err(Error::from_parts(&[b"ERR ", context.as_bytes(), b": ", lua.bytes(-1).unwrap_or_default()]))
}

/// An error from the bridge outside any script: the memory limit.
#[cold]
fn to_error(raise: bridge::Raise) -> Error {
    Error::new(raise.text())
}

/// The text of the error at the top of the stack, and whether the statistics include it.
#[cold]
fn error_text(lua: &mut Stack, watch: &Watch) -> bridge::Result<(Vec<u8>, bool)> {
    if let Some(reason) = watch.stopped {
        return Ok((reason.into(), false));
    }
    let text = match lua.kind(-1) {
        Kind::Table => {
            let table = lua.top();
            lua.push_field(table, "err")?;
            let text = lua.to_text(-1).unwrap_or_else(|| b"ERR unknown error".into());
            return Ok((until_nul(&text).into(), to_reply::is_counted(lua, table)?));
        }
        Kind::Boolean => lua.is_true(-1).to_string().into(),
        other => lua.to_text(-1).unwrap_or_else(|| other.name().into()),
    };
    Ok(([b"ERR ", until_nul(&text)].concat(), false))
}

#[cold]
fn located(text: Vec<u8>, name: &[u8], failure: Failure) -> Error {
    let Some(Place { source, line }) = failure.place else { return Error::coded(text) };
    Error::from_parts(&[
        &text,
        b" script: ",
        name,
        b", on ",
        &source,
        format!(":{line}.").as_bytes(),
    ])
}

#[derive(Clone, Copy)]
struct Rules {
    read_only: bool,
    /// Memory was over its limit at the start, and the script has no leave to ignore that.
    lacks_memory: bool,
    scope: ScriptScope,
}

impl Rules {
    #[inline]
    fn new(cx: &mut Engine, invocation: &Invocation) -> Result<Self> {
        let read_only = invocation.request.command.flags.contains(engine::Flags::READONLY);
        if invocation.flags.is_some_and(|flags| flags.contains(Flags::NO_CLUSTER)) {
            cx.refuse_in_cluster("Can not run script on cluster, 'no-cluster' flag is set.")?;
        }
        if cx.is_stale() && !invocation.flags.is_some_and(|it| it.contains(Flags::ALLOW_STALE)) {
            const NOT_ALLOWED: &str = "MASTERDOWN Link with MASTER is down, \
                replica-serve-stale-data is set to 'no' and 'allow-stale' flag is not set on the script.";
            return Err(invocation
                .flags
                .map_or(Engine::stale_refusal(), |_| Error::coded(NOT_ALLOWED)));
        }
        let Some(flags) = invocation.flags else {
            return Ok(Self {
                read_only,
                lacks_memory: cx.is_out_of_memory(),
                scope: ScriptScope::AnySlot,
            });
        };
        if !flags.intersects(Flags::ALLOW_OOM | Flags::NO_WRITES) && cx.is_out_of_memory() {
            return Err(Error::OutOfMemory);
        }
        if !flags.contains(Flags::NO_WRITES)
            && let Some(error) = cx.why_no_writes()
        {
            const READ_ONLY: &str =
                "READONLY Can not run script with write flag on readonly replica";
            return Err(if cx.is_read_only() && cx.is_nested() {
                Error::coded(READ_ONLY)
            } else {
                error
            });
        }
        if read_only && !flags.contains(Flags::NO_WRITES) {
            return Err(Error::new("Can not execute a script with write flag using *_ro command."));
        }
        let scope = if cx.routing.is_none() || flags.contains(Flags::ALLOW_CROSS_SLOT_KEYS) {
            ScriptScope::AnySlot
        } else {
            ScriptScope::OneSlot(cx.first_slot(invocation.request.id, invocation.request.words()))
        };
        Ok(Self { read_only: flags.contains(Flags::NO_WRITES), lacks_memory: false, scope })
    }
}

struct Run<'a> {
    cx: &'a mut Engine,
    scratch: &'a mut Reply,
    rules: Rules,
    watch: Watch<'a>,
    locals: Locals,
}

impl Run<'_> {
    #[inline]
    fn admit(&mut self, id: CommandId, words: Words) -> Result<()> {
        let row = &self.cx.table[id];
        let flags = row.flags;
        if !row.command.accepts(words.len()) {
            return Err(Error::new("Wrong number of args calling Redis command from script"));
        }
        // Not even a test may start, flush or replace a script from inside one.
        let is_scripting = row.categories.contains(Categories::SCRIPTING);
        if flags.contains(engine::Flags::NOSCRIPT)
            && (is_scripting || !Scripting::of(self.cx).allows_every_command)
        {
            return Err(Error::new("This Redis command is not allowed from script"));
        }
        if self.cx.is_stale() && !flags.contains(engine::Flags::STALE) {
            return Err(Error::new("Can not execute the command on a stale replica"));
        }
        self.cx.authorize(id, words, Context::Script)?;
        if self.rules.read_only
            && flags.intersects(engine::Flags::WRITE | engine::Flags::MAY_REPLICATE)
        {
            return Err(Error::new("Write commands are not allowed from read-only scripts."));
        }
        // Once it has written, a script must be able to finish what it began.
        if flags.contains(engine::Flags::DENYOOM)
            && (self.rules.lacks_memory && !self.watch.has_written || self.cx.is_far_past_ceiling())
        {
            return Err(Error::OutOfMemory);
        }
        let is_first_write = flags.contains(engine::Flags::WRITE) && !self.watch.has_written;
        if is_first_write && let Some(error) = self.cx.why_no_writes() {
            return Err(error);
        }
        if self.cx.routing.is_some() {
            self.cx.route_for_script(id, words, &mut self.rules.scope)?;
        }
        self.watch.has_written |= is_first_write;
        Ok(())
    }
}

impl Host for Run<'_> {
    fn may_continue(&mut self) -> bool {
        self.watch.may_continue(self.cx)
    }

    fn call(&mut self, words: Words) -> Option<&[u8]> {
        let mut restored;
        let (id, words) = match self.cx.table.resolve(words) {
            None => {
                restored = words.to_vec();
                (self.cx.table.resolve_renamed(&mut restored), &restored[..])
            }
            id => (id, words),
        };
        // The count of instructions says little about a script that runs slow commands.
        let is_slow = id.is_some_and(|id| !self.cx.table[id].flags.contains(engine::Flags::QUICK));
        if self.watch.stopped.is_some() || is_slow && !self.may_continue() {
            return None;
        }
        let admitted = id.map(|id| (id, self.admit(id, words)));
        self.scratch.buffer.clear();
        self.scratch.protocol = if self.locals.resp3 { Protocol::Resp3 } else { Protocol::Resp2 };
        self.cx.replying_to(self.scratch, |cx| match admitted {
            Some((id, Ok(()))) => _ = cx.call_nested(id, words),
            Some((id, Err(error))) => cx.refuse(id, &error),
            None => cx.reply_error(&Error::new("Unknown Redis command called from script")),
        });
        if self.scratch.buffer.is_empty() {
            self.scratch.null();
        }
        Some(&self.scratch.buffer)
    }

    fn is_permitted(&mut self, words: Words) -> Result<bool, &'static str> {
        let id = self
            .cx
            .table
            .resolve_as_named(words)
            .ok_or("Invalid command passed to redis.acl_check_cmd()")?;
        if !self.cx.table[id].command.accepts(words.len()) {
            return Err("Wrong number of args for redis.acl_check_cmd()");
        }
        Ok(self.cx.judge_client(id, words).is_ok())
    }

    fn log_effects(&mut self, is_wanted: bool) {
        self.cx.effects.is_muted = !is_wanted;
    }

    fn locals(&mut self) -> &mut Locals {
        &mut self.locals
    }

    fn entropy(&mut self) -> u64 {
        self.cx.random.random()
    }
}
