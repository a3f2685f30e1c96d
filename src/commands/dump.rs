//! DUMP and RESTORE.

use crate::command;
use crate::engine::{Args, Categories, Engine, Family, key};
use crate::keyspace::Event;
use crate::rdb::payload;
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "generic", categories: Categories::KEYSPACE, commands: &[
    command!("dump", 2, [READONLY], [key(1, "RO access")], dump,
        "key", "Returns a key's value as a payload for RESTORE.", "nondeterministic_output"),
    command!("restore", -4, [WRITE DENYOOM @DANGEROUS], [key(1, "OW update")], restore,
        "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
        "Makes a key from a payload that DUMP gave in Ochre, Redis or Valkey."),
    command!("restore-asking", -4, [WRITE DENYOOM ASKING @DANGEROUS], [key(1, "OW update")], restore,
        "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
        "Is RESTORE, as a node of a cluster sends it for MIGRATE."),
]};

fn dump(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    cx.db.expire_all_fields(key);
    match cx.db.read_any(key) {
        Some(stored) => {
            cx.workroom().afford_payload(stored)?;
            cx.reply.bulk_with(|out| payload::dump(out, stored));
        }
        None => cx.reply.null(),
    }
    Ok(())
}

#[derive(Default)]
struct Options {
    replaces: bool,
    is_absolute: bool,
    idle_seconds: Option<u64>,
    /// Counts only under an eviction policy that goes by frequency.
    frequency: Option<u8>,
}

impl Options {
    fn parse(args: &mut Args) -> Result<Self> {
        let mut options = Self::default();
        while !args.is_empty() {
            if args.keyword("REPLACE") {
                options.replaces = true;
            } else if args.keyword("ABSTTL") {
                options.is_absolute = true;
            } else if options.frequency.is_none() && args.keyword("IDLETIME") {
                let invalid = |_| Error::new("Invalid IDLETIME value, must be >= 0");
                options.idle_seconds = Some(args.integer()?.try_into().map_err(invalid)?);
            } else if options.idle_seconds.is_none() && args.keyword("FREQ") {
                let invalid = |_| Error::new("Invalid FREQ value, must be >= 0 and <= 255");
                options.frequency = Some(args.integer()?.try_into().map_err(invalid)?);
            } else {
                return Err(Error::Syntax);
            }
        }
        Ok(options)
    }
}

fn restore(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (key, ttl, payload) = (args.key()?, args.integer(), args.bytes()?);
    let options = Options::parse(args)?;
    if !options.replaces && cx.db.peek_any(key).is_some() {
        return Err(Error::coded("BUSYKEY Target key name already exists."));
    }
    let deadline = match ttl? {
        ..0 => return Err(Error::new("Invalid TTL value, must be >= 0")),
        0 => None,
        ttl if options.is_absolute => Some(ttl),
        // As in Redis, a deadline that overflows is in the past.
        ttl => Some(ttl.wrapping_add(cx.db.now())),
    };
    let mut entry = payload::restore(payload, key.bytes, &cx.db.limits, cx.affordable_memory())?;
    cx.reply.ok();
    if deadline.is_some_and(|deadline| cx.db.has_passed(deadline)) {
        if cx.db.remove(key) {
            cx.log_as(&[b"DEL", key.bytes]);
        }
        return Ok(());
    }
    if deadline.is_some() {
        entry.set_deadline(deadline);
    }
    cx.db.store(key, Some(entry), Event::generic("restore"));
    if let Some(seconds) = options.idle_seconds {
        cx.db.set_idle_seconds(key, seconds);
    }
    if let Some(count) = options.frequency {
        cx.db.set_frequency(key, count);
    }
    if !payload::is_portable(payload) {
        super::portable::log_value(cx, key);
    } else if let Some(deadline) =
        deadline.filter(|_| !options.is_absolute && cx.effects.is_enabled())
    {
        let (words, mut digits) = (args.words(), itoa::Buffer::new());
        let deadline = digits.format(deadline).as_bytes();
        cx.log_as(&[&words[..2], &[deadline], &words[3..], &[b"ABSTTL"]].concat());
    }
    Ok(())
}
