//! Streams and their consumer groups.

mod delivery;
pub mod entries;
pub mod groups;
mod ids;
pub mod info;
pub mod pending;
pub mod read;
mod removals;

use crate::base::words::until_nul;
use crate::engine::{Args, Categories, Command, Family};
use crate::keyspace::{Event, Key, Keyspace};
use crate::resp::{Error, Result};
use crate::types::stream::{Group, GroupEdit, Stream};

const fn family(commands: &'static [Command]) -> Family {
    Family { group: "stream", categories: Categories::STREAM, commands }
}

/// Changes a stream, if it exists, as `Event::GROUP_STATE`.
#[inline]
fn change<R>(
    db: &mut Keyspace,
    key: Key,
    edit: impl FnOnce(&mut Stream) -> R,
) -> Result<Option<R>> {
    db.update_existing::<Stream, _>(key, Event::GROUP_STATE, |stream| Ok(stream.apply(edit)))
}

/// Changes a group, if it exists, as `Event::GROUP_STATE`.
#[inline]
fn change_group<R>(
    db: &mut Keyspace,
    key: Key,
    name: &[u8],
    edit: impl FnOnce(GroupEdit) -> R,
) -> Result<Option<R>> {
    change(db, key, |stream| stream.edit_group(name).map(edit)).map(Option::flatten)
}

/// `context` ends the error's text.
fn find_group<'a>(db: &'a Keyspace, key: Key, name: &[u8], context: &str) -> Result<&'a Group> {
    let group = db.read::<Stream>(key)?.and_then(|stream| stream.group(name));
    group.ok_or_else(|| no_key_or_group(key, name, context))
}

fn no_key_or_group(key: Key, name: &[u8], context: &str) -> Error {
    let (start, key, name) = (b"NOGROUP No such key '", until_nul(key.bytes), until_nul(name));
    Error::from_parts(&[start, key, b"' or consumer group '", name, b"'", context.as_bytes()])
}

fn no_group(key: Key, name: &[u8]) -> Error {
    let start = b"NOGROUP No such consumer group '";
    Error::from_parts(&[start, until_nul(name), b"' for key name '", until_nul(key.bytes), b"'"])
}

/// What XGROUP and XINFO say to options that they do not know.
fn misused_subcommand(args: &Args) -> Error {
    let (container, subcommand) = (args.words()[0].to_ascii_uppercase(), args.words()[1]);
    let start = b"ERR unknown subcommand or wrong number of arguments for '";
    Error::from_parts(&[start, subcommand, b"'. Try ", &container, b" HELP."])
}
