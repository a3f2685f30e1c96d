//! Putting the parts of an RDB file into the engine.

use std::mem;
use std::ops::Range;

use arrayvec::ArrayVec;

use super::feed::{Feed, Message};
use super::{Cause, LoadError, Loaded};
use crate::base::clock::Millis;
use crate::engine::Engine;
use crate::keyspace::Key;
use crate::rdb::file::{Block, KeyPart, Part};
use crate::rdb::{self, Builder, Reader, Source};

/// Keys whose buckets are fetched ahead together.
const GROUP: usize = 32;
/// The least that a key takes in a file: its type and two lengths.
const SMALLEST_KEY: u64 = 3;

pub struct Keys {
    database: u64,
    /// A key whose deadline is before this is left out.
    horizon: Millis,
    /// A block that was fetched for the end of a value, and whose own parts are still to do.
    fetched: Option<Block>,
}

impl Keys {
    pub fn new(engine: &mut Engine, skips_expired: bool) -> Self {
        engine.read_clock();
        let horizon = if skips_expired { engine.db.now() } else { 0 };
        Self { database: 0, horizon, fetched: None }
    }

    pub fn add(
        &mut self,
        feed: &mut Feed,
        block: Block,
        loaded: &mut Loaded,
    ) -> Result<(), LoadError> {
        self.fetched = Some(block);
        while let Some(block) = self.fetched.take() {
            for group in block.parts.chunks(GROUP) {
                self.add_group(feed, &block.bytes, group, loaded)?;
            }
            feed.offset = feed.offset.max(block.end_offset);
        }
        Ok(())
    }

    fn add_group(
        &mut self,
        feed: &mut Feed,
        bytes: &[u8],
        parts: &[Part],
        loaded: &mut Loaded,
    ) -> Result<(), LoadError> {
        let text = |range: &Range<usize>| &bytes[range.clone()];
        let keys = parts.iter().filter_map(|part| match part {
            Part::Key(part) => Some(Key::new(text(&part.key))),
            _ => None,
        });
        let keys: ArrayVec<Key, GROUP> = keys.collect();
        if let Some(index) = self.index(feed.engine) {
            feed.engine.db.databases()[index].prefetch_buckets(&keys);
        }
        let mut keys = keys.iter();
        for part in parts {
            match part {
                Part::Key(part) => {
                    let key = *keys.next().expect("each was hashed");
                    self.add_key(feed, key, part, &bytes[part.key.end..part.end], loaded)?;
                }
                Part::Aux { name, value } => {
                    loaded.aux.push((text(name).into(), text(value).into()))
                }
                Part::Library { offset, source } => {
                    let words = [b"FUNCTION", &b"LOAD"[..], text(source)];
                    feed.engine.replay(&mut Default::default(), &[&words]).map_err(
                        |(_, error)| {
                            let error = String::from_utf8_lossy(error.text());
                            LoadError::at(
                                *offset,
                                Cause::Refused(format!("a library failed: {error}")),
                            )
                        },
                    )?;
                    feed.worked(source.len())?;
                }
                Part::Database(number) => self.database = *number,
                Part::Size(keys) => {
                    let keys = (*keys).min(feed.bytes_left() / SMALLEST_KEY) as usize;
                    self.index(feed.engine).inspect(|&index| feed.engine.db.plan_for(index, keys));
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn index(&self, engine: &Engine) -> Option<usize> {
        usize::try_from(self.database).ok().filter(|&index| index < engine.db.databases().len())
    }

    #[inline]
    fn add_key(
        &mut self,
        feed: &mut Feed,
        key: Key,
        part: &KeyPart,
        value: &[u8],
        loaded: &mut Loaded,
    ) -> Result<(), LoadError> {
        let fail = |cause| LoadError {
            key: Some(key.bytes.to_vec()),
            type_name: Some(part.format.type_name()),
            ..LoadError::at(part.offset, cause)
        };
        feed.offset = part.offset;
        feed.worked(key.bytes.len() + 32)?;
        let Some(index) = self.index(feed.engine) else {
            let (number, most) = (self.database, feed.engine.db.databases().len());
            let limit = match feed.engine.config.cluster_enabled {
                true => "a node of a cluster has only database 0".into(),
                false => format!("'databases' is {most}"),
            };
            let text = format!("it is in database {number}, but {limit}");
            return Err(fail(Cause::Refused(text)));
        };
        if part.deadline.is_some_and(|deadline| deadline < self.horizon) {
            loaded.expired_keys += 1;
            return Ok(());
        }
        let limits = feed.engine.db.limits;
        let build = Builder { key: key.bytes, deadline: part.deadline, limits: &limits };
        let mut pieces =
            Pieces { feed, first: value, later: &mut self.fetched, at: 0, failure: None };
        let entry = match rdb::read_value(&mut pieces, part.format, build) {
            Ok(entry) => entry,
            // Some old versions of Redis saved these by mistake.
            Err(rdb::Error::Empty) => return Ok(()),
            Err(error) => {
                return Err(pieces.failure.map_or_else(|| fail(error.into()), |error| *error));
            }
        };
        let is_new = feed.engine.db.within(index, |db| {
            let is_new = db.add_loaded(key, entry);
            part.idle_seconds.inspect(|&seconds| db.set_idle_seconds(key, seconds.into()));
            part.frequency.inspect(|&count| db.set_frequency(key, count));
            is_new
        });
        loaded.keys += 1;
        if is_new { Ok(()) } else { Err(fail(Cause::Damaged("the key is repeated".into()))) }
    }
}

/// A value's bytes: those in its key's block, and then those that later blocks carry.
struct Pieces<'p, 'f> {
    feed: &'p mut Feed<'f>,
    first: &'p [u8],
    later: &'p mut Option<Block>,
    /// How much of the later block has been read.
    at: usize,
    /// Why a read failed, if the bytes were not at fault.
    failure: Option<Box<LoadError>>,
}

impl Pieces<'_, '_> {
    #[inline(never)]
    fn read_later<R>(
        &mut self,
        read: impl FnOnce(&mut Reader) -> rdb::Result<R>,
    ) -> rdb::Result<R> {
        while self.later.as_ref().is_none_or(|block| self.at == block.carried) {
            if self.later.as_ref().is_some_and(|block| !block.parts.is_empty()) {
                return Err(rdb::Error::Corrupt("a value is longer than it seems"));
            }
            match self.feed.next() {
                Ok(Message::Keys(block)) => {
                    let done = self.later.replace(block).map_or(0, |done| done.end_offset);
                    (self.feed.offset, self.at) = (self.feed.offset.max(done), 0);
                }
                Ok(Message::Failed(error)) | Err(error) => return Err(self.give_up(error)),
                Ok(_) => return Err(rdb::Error::Truncated),
            }
        }
        let block = self.later.as_ref().expect("it was fetched above");
        let mut reader = Reader::new(&block.bytes[self.at..block.carried]);
        let result = read(&mut reader);
        let start = mem::replace(&mut self.at, block.carried - reader.rest().len());
        self.worked(self.at - start).and(result)
    }

    #[inline]
    fn worked(&mut self, bytes: usize) -> rdb::Result<()> {
        self.feed.worked(bytes).map_err(|error| self.give_up(error))
    }

    #[cold]
    fn give_up(&mut self, error: LoadError) -> rdb::Error {
        self.failure = Some(Box::new(error));
        rdb::Error::Truncated
    }
}

impl Source for Pieces<'_, '_> {
    #[inline]
    fn read<R>(&mut self, read: impl FnOnce(&mut Reader) -> rdb::Result<R>) -> rdb::Result<R> {
        if self.first.is_empty() {
            return self.read_later(read);
        }
        let mut reader = Reader::new(self.first);
        let result = read(&mut reader)?;
        let before = mem::replace(&mut self.first, reader.rest());
        self.worked(before.len() - self.first.len()).map(|()| result)
    }

    fn believable(&self, count: u64) -> usize {
        count.min(self.feed.bytes_left().max(self.first.len() as u64)) as usize
    }
}
