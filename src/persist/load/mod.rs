//! Loading a snapshot or a log into the engine.
//!
//! A second thread reads, checks and decompresses, a few blocks ahead. Entries belong to the
//! engine's thread, so that is where they are built. Memory does not grow with the file.

mod commands;
mod feed;
mod keys;
mod scan;

use std::io::Read;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use self::feed::{Feed, Message};
use crate::engine::Engine;
use crate::rdb::file::{self, Input, REDIS_MAGIC, VALKEY_MAGIC};
pub use crate::rdb::file::{Cause, Failure as LoadError};

/// How many blocks the reading thread may be ahead.
const BLOCKS_AHEAD: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// An RDB file. Keys that have expired are left out.
    Snapshot,
    /// An RDB file that commands will follow. These may renew any key, so all are kept.
    Base,
    /// Commands, perhaps after such an RDB file.
    Log,
}

#[derive(Debug, Default)]
pub struct Loaded {
    /// The RDB file's auxiliary fields, in order.
    pub aux: Vec<(Vec<u8>, Vec<u8>)>,
    /// The RDB file's keys that were loaded, and those that had expired.
    pub keys: u64,
    pub expired_keys: u64,
    /// How many commands did not fit the data, and the first.
    pub skipped: Option<(u64, LoadError)>,
    /// The bytes up to the end of the RDB file, or of the last whole command or transaction.
    pub len: u64,
    /// Whether the start of another command or transaction, or zeros, follow those.
    pub is_torn: bool,
}

impl Loaded {
    pub fn aux_field(&self, name: &str) -> Option<&[u8]> {
        self.aux.iter().find(|(known, _)| known == name.as_bytes()).map(|(_, value)| &value[..])
    }
}

/// Gets the engine and the bytes done, every millisecond or two. It may stop the load.
pub type Meanwhile<'a> = &'a mut dyn FnMut(&mut Engine, u64) -> ControlFlow<()>;

/// Adds what `input` holds to the engine. After an error, the engine has some of it.
///
/// `size` is that of the input, or zero if it is unknown: it bounds the room that is set aside for
/// the counts in the file. Nothing expires until this returns, so between the files of one log the
/// caller must not sweep. It waits for a read that is under way, so a socket needs a timeout.
pub fn load(
    engine: &mut Engine,
    input: impl Read + Send,
    size: u64,
    content: Content,
    meanwhile: Meanwhile,
) -> Result<Loaded, LoadError> {
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(BLOCKS_AHEAD);
        let reader = thread::Builder::new().name("load".into()).spawn_scoped(scope, move || {
            if let Err(error) = read(input, content, &sender) {
                _ = sender.send(Message::Failed(error));
            }
        });
        let reader = reader.map_err(|error| LoadError::at(0, Cause::Unreadable(error)))?;
        let was_suspended = engine.db.suspend_expiry(true);
        let outcome = apply(Feed::new(engine, receiver, size, meanwhile), content);
        engine.db.end_plans();
        engine.db.suspend_expiry(was_suspended);
        // The scope alone would not wait until the thread has freed what it holds.
        reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome
    })
}

fn read(input: impl Read, content: Content, to: &SyncSender<Message>) -> Result<(), LoadError> {
    let mut input = Input::new(input);
    let head = input.peek(VALKEY_MAGIC.len()).map_err(|cause| LoadError::at(0, cause))?;
    if content != Content::Log || head.starts_with(REDIS_MAGIC) || head.starts_with(VALKEY_MAGIC) {
        file::read(&mut input, &mut |block| to.send(Message::Keys(block)).is_ok())?;
    }
    let (mut len, mut is_torn) = (input.offset(), false);
    if content == Content::Log {
        let send = |batch| to.send(Message::Commands(batch)).is_ok();
        (len, is_torn) = scan::read(input.into_rest(), len, send)?;
    }
    _ = to.send(Message::End { len, is_torn });
    Ok(())
}

fn apply(mut feed: Feed, content: Content) -> Result<Loaded, LoadError> {
    let mut keys = keys::Keys::new(feed.engine, content == Content::Snapshot);
    let (mut loaded, mut replay) = (Loaded::default(), Default::default());
    loop {
        match feed.next()? {
            Message::Keys(block) => keys.add(&mut feed, block, &mut loaded)?,
            Message::Commands(batch) => commands::run(&mut feed, &mut replay, &batch, &mut loaded)?,
            Message::End { len, is_torn } => return Ok(Loaded { len, is_torn, ..loaded }),
            Message::Failed(error) => return Err(error),
        }
    }
}
