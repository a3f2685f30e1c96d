//! DEBUG: levers for tests, off unless `enable-debug-command` allows them.
//!
//! Redis's command table has no rows for these subcommands, so they have a small table of their own.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::digest::{Digest, serialized};
use crate::base::{float, integer, process};
use crate::command;
use crate::commands::object::encoding_name;
use crate::engine::{Args, Categories, Engine, Family, Handler, list_subcommands};
use crate::keyspace::Key;
use crate::persist::requests;
use crate::resp::{Error, Reply, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("debug", -2, [ADMIN NOSCRIPT LOADING STALE], [], debug,
        "subcommand [arg [arg ...]]", "Runs one of the aids to testing that DEBUG HELP lists, if enable-debug-command allows it."),
]};

/// A name, how many arguments it takes, its handler, its syntax and its summary.
type Subcommand = (&'static str, RangeInclusive<usize>, Handler, &'static str, &'static str);

#[rustfmt::skip]
const SUBCOMMANDS: &[Subcommand] = &[
    ("DIGEST", 0..=0, digest, "", "Returns a fingerprint of all the data."),
    ("DIGEST-VALUE", 0..=usize::MAX, digest_value, "[key [key ...]]", "Returns a fingerprint of each key's value."),
    ("ERROR", 1..=1, |_, args| Err(Error::coded(args.bytes()?)), "text", "Replies with this error."),
    ("HELP", 0..=0, help, "", "Lists these subcommands."),
    ("LOADAOF", 0..=0, load_log, "", "Replaces the data by what the append-only log gives."),
    ("LOG", 1..=1, log, "message", "Writes a warning to the server's log."),
    ("OBJECT", 1..=1, object, "key", "Describes how a key's value is kept."),
    ("POPULATE", 1..=3, populate, "count [prefix [size]]", "Makes the strings key:0, key:1 and so on, where they are missing."),
    ("PROTOCOL", 1..=1, protocol, "type", "Replies with a sample of one of RESP's types."),
    ("RELOAD", 0..=2, reload, "[NOSAVE] [NOFLUSH]", "Saves a snapshot, deletes the data, and loads the snapshot."),
    ("SET-ACTIVE-EXPIRE", 1..=1, set_active_expire, "<0 | 1>", "Stops or starts deleting the expired keys that no command meets."),
    ("SLEEP", 1..=1, sleep, "seconds", "Holds the whole server still."),
];

const NOT_ALLOWED: &str = "DEBUG command not allowed. If the enable-debug-command option is set to \
    \"local\", you can run it from a local connection, otherwise you need to set this option in the \
    configuration file, and then restart the server.";

fn debug(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if !cx.config.enable_debug_command.allows(cx.client().endpoints.is_loopback()) {
        return Err(Error::new(NOT_ALLOWED));
    }
    match SUBCOMMANDS.iter().find(|(name, ..)| args.keyword(name)) {
        Some((_, counts, handler, ..)) if counts.contains(&args.rest().len()) => handler(cx, args),
        _ => Err(args.subcommand_error()),
    }
}

fn help(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let lines = SUBCOMMANDS.iter().map(|&(name, _, _, syntax, summary)| [name, syntax, summary]);
    list_subcommands(&mut cx.reply, "DEBUG", lines);
    Ok(())
}

fn digest(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.status(Digest::of_all(&cx.db).to_string());
    Ok(())
}

fn digest_value(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.array(args.rest().len());
    while let Ok(key) = args.key() {
        let stored = cx.db.database().entries().get(key);
        cx.reply.status(stored.map(Digest::of_value).unwrap_or_default().to_string());
    }
    Ok(())
}

fn load_log(cx: &mut Engine, _: &mut Args) -> Result<()> {
    requests::reload_log(cx)?;
    cx.reply.ok();
    Ok(())
}

fn reload(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let mut steps = [true; 2];
    while let Some(index) = args.choice(&[("NOSAVE", 0), ("NOFLUSH", 1)]) {
        steps[index] = false;
    }
    args.end()?;
    requests::reload_snapshot(cx, steps[0], steps[1])?;
    cx.reply.ok();
    Ok(())
}

fn log(cx: &mut Engine, args: &mut Args) -> Result<()> {
    tracing::warn!("DEBUG LOG: {}", args.bytes()?.escape_ascii());
    cx.reply.ok();
    Ok(())
}

/// It sees a key that has expired and is not yet deleted, and leaves it so.
fn object(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let stored = cx.db.database().entries().get(args.key()?).ok_or(Error::NoSuchKey)?;
    cx.reply.status(format!(
        "Value at:{stored:p} refcount:1 encoding:{} serializedlength:{} lru:{} lru_seconds_idle:{}",
        encoding_name(stored),
        serialized(stored).len(),
        stored.stamp(),
        cx.db.idle_seconds(stored),
    ));
    Ok(())
}

fn populate(cx: &mut Engine, args: &mut Args) -> Result<()> {
    /// About what a small key takes, beyond its prefix and its value.
    const KEY_BYTES: usize = 32;
    let positive = |args: &mut Args| args.count(0, "value is out of range, must be positive");
    let (count, prefix) = (positive(args)?, args.optional().unwrap_or(b"key"));
    let size = if args.is_empty() { 0 } else { positive(args)? };
    if size > cx.config.proto_max_bulk_len {
        return Err(Error::StringTooLong);
    }
    let room = Some(cx.config.maxmemory).filter(|&limit| limit > 0).or_else(process::system_memory);
    if room.is_some_and(|room| count.saturating_mul(size + prefix.len() + KEY_BYTES) > room) {
        return Err(Error::coded("OOM these keys would not fit in memory"));
    }
    let (mut name, mut text, mut digits) =
        ([prefix, b":"].concat(), Vec::new(), itoa::Buffer::new());
    for index in 0..count {
        let number = digits.format(index).as_bytes();
        name.splice(prefix.len() + 1.., number.iter().copied());
        text.splice(.., b"value:".iter().chain(number).copied());
        if size > 0 {
            text.resize(size, 0);
        }
        let key = Key::new(&name);
        if cx.db.peek_any(key).is_none() {
            cx.db.set_text(key, &text, None);
            cx.log_as(&[b"SET", &name, &text]);
        }
    }
    cx.reply.ok();
    Ok(())
}

fn set_active_expire(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.set_active_expiry(integer::parse(args.bytes()?).is_some_and(|number| number != 0));
    cx.reply.ok();
    Ok(())
}

fn sleep(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let seconds = float::parse(args.bytes()?).unwrap_or(0.0);
    std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    cx.reply.ok();
    Ok(())
}

/// Client libraries test their parsers against these very samples.
fn protocol(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let reply = &mut cx.reply;
    let three = |reply: &mut Reply, header: fn(&mut Reply, usize)| {
        header(reply, 3);
        (0..3).for_each(|number| reply.integer(number));
    };
    match &args.bytes()?.to_ascii_lowercase()[..] {
        b"string" => reply.bulk("Hello World"),
        b"integer" => reply.integer(12345),
        b"double" => reply.decimal(b"3.141"),
        b"bignum" => reply.big_number(b"1234567999999999999999999999999999999"),
        b"null" => reply.null(),
        b"array" => three(reply, Reply::array),
        b"set" => three(reply, Reply::set),
        b"map" => {
            reply.map(3);
            for number in 0..3 {
                reply.integer(number);
                reply.boolean(number == 1);
            }
        }
        b"attrib" => {
            if reply.is_resp3() {
                reply.raw(b"|1\r\n");
                reply.field("key-popularity").array(2);
                reply.field("key:123").integer(90);
            }
            reply.bulk("Some real reply following the attribute");
        }
        b"push" if !reply.is_resp3() => {
            return Err(Error::new("RESP2 is not supported by this command"));
        }
        b"push" => {
            reply.bulk("Some real reply following the push reply");
            reply.push(2);
            reply.field("server-cpu-usage").integer(42);
        }
        b"verbatim" => reply.verbatim(b"txt", b"This is a verbatim\nstring"),
        b"true" => reply.boolean(true),
        b"false" => reply.boolean(false),
        _ => {
            return Err(Error::new(
                "Wrong protocol type name. Please use one of the following: \
                 string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false",
            ));
        }
    }
    Ok(())
}
