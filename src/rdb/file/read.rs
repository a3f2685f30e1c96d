//! Reads a file into blocks of parts, with every string decompressed and the checksum checked.
//!
//! This needs nothing from the engine, so it can run ahead on another thread. Values stay in RDB's
//! form, for `read_value`. One that a block cannot hold goes on in the next.

use std::io::Read;
use std::mem;
use std::ops::Range;

use super::*;
use crate::base::clock::Millis;
use crate::rdb::{self, Error, Format, Reader, Version, bloom};

/// A block is sent once it has this many bytes or parts.
const BLOCK_BYTES: usize = 256 << 10;
const BLOCK_PARTS: usize = 4096;
const FIRST_WITH_CHECKSUM: Version = Version(5);

/// Ranges are of the block's bytes.
pub enum Part {
    Aux {
        name: Range<usize>,
        value: Range<usize>,
    },
    Library {
        offset: u64,
        source: Range<usize>,
    },
    Database(u64),
    /// How many keys the database is said to have.
    Size(u64),
    Key(KeyPart),
}

#[derive(Clone)]
pub struct KeyPart {
    pub offset: u64,
    pub format: Format,
    pub deadline: Option<Millis>,
    pub idle_seconds: Option<u32>,
    pub frequency: Option<u8>,
    pub key: Range<usize>,
    /// Where the value ends in this block. It starts where the key ends.
    pub end: usize,
}

pub struct Block {
    pub bytes: Vec<u8>,
    /// How many of them go on with the last value of the block before.
    pub carried: usize,
    pub parts: Vec<Part>,
    /// How much of the file has been read.
    pub end_offset: u64,
}

impl Block {
    fn new() -> Self {
        let bytes = Vec::with_capacity(BLOCK_BYTES + BLOCK_BYTES / 4);
        Self { bytes, carried: 0, parts: Vec::with_capacity(BLOCK_PARTS), end_offset: 0 }
    }
}

pub(super) type Result<T = ()> = std::result::Result<T, Cause>;

pub(super) struct FileReader<'a, R> {
    pub(super) input: &'a mut Input<R>,
    pub(super) block: Block,
    /// False if nobody is listening.
    send: &'a mut dyn FnMut(Block) -> bool,
    /// The key of the value that is being read, if it began in an earlier block.
    carried_key: Option<Vec<u8>>,
}

/// Reads up to the end of the checksum. Whatever came before a fault is sent first.
pub fn read<R: Read>(
    input: &mut Input<R>,
    send: &mut dyn FnMut(Block) -> bool,
) -> std::result::Result<(), Failure> {
    let mut reader = FileReader { input, block: Block::new(), send, carried_key: None };
    let mut place = Failure::at(0, Cause::Stopped);
    let outcome = reader.file(&mut place);
    let sent = reader.send_block();
    outcome.and(sent).map_err(|cause| Failure { cause, ..place })
}

impl<R: Read> FileReader<'_, R> {
    #[inline(always)]
    pub(super) fn parse<T>(&mut self, read: impl Fn(&mut Reader) -> rdb::Result<T>) -> Result<T> {
        self.input.parse(read).map(|(value, _)| value)
    }

    fn number(&mut self) -> Result<u64> {
        self.parse(|input| input.length())
    }

    fn send_block(&mut self) -> Result {
        self.block.end_offset = self.input.offset();
        let is_heard = (self.send)(mem::replace(&mut self.block, Block::new()));
        if is_heard { Ok(()) } else { Err(Cause::Stopped) }
    }

    /// Marks a place in a value where the block may end. More of the value must follow.
    #[inline]
    pub(super) fn may_pause(&mut self) -> Result {
        if self.block.bytes.len() < BLOCK_BYTES { Ok(()) } else { self.pause() }
    }

    #[cold]
    fn pause(&mut self) -> Result {
        self.end_piece();
        self.carried_key = self.open_key();
        self.send_block()
    }

    #[inline]
    fn end_piece(&mut self) {
        match self.block.parts.last_mut() {
            Some(Part::Key(part)) => part.end = self.block.bytes.len(),
            _ => self.block.carried = self.block.bytes.len(),
        }
    }

    /// The key of the value that is being read.
    fn open_key(&mut self) -> Option<Vec<u8>> {
        match self.block.parts.last() {
            Some(Part::Key(part)) => Some(self.block.bytes[part.key.clone()].to_vec()),
            _ => self.carried_key.take(),
        }
    }

    fn version(&mut self) -> Result<Version> {
        let head = self.input.take(9)?;
        let number = |magic: &[u8]| {
            let digits =
                head.strip_prefix(magic).filter(|rest| rest.iter().all(u8::is_ascii_digit));
            str::from_utf8(digits?).ok()?.parse().ok().map(Version)
        };
        match (number(REDIS_MAGIC), number(VALKEY_MAGIC)) {
            (Some(version @ Version(1..)), _) if version <= Version::LATEST_REDIS => Ok(version),
            (_, Some(Version::VALKEY)) => Ok(Version::VALKEY),
            (None, None) => Err(Error::Corrupt("this is not an RDB file").into()),
            _ => {
                Err(Error::Unsupported(format!("RDB version {}", head.escape_ascii()).into())
                    .into())
            }
        }
    }

    /// Keeps `place` at what is being read.
    fn file(&mut self, place: &mut Failure) -> Result {
        let version = self.version()?;
        let (mut deadline, mut idle_seconds, mut frequency, mut has_metadata) = Default::default();
        loop {
            if self.block.bytes.len() >= BLOCK_BYTES || self.block.parts.len() >= BLOCK_PARTS {
                self.send_block()?;
            }
            let offset = self.input.offset();
            place.offset = offset;
            match self.parse(|input| input.byte())? {
                DEADLINE => deadline = Some(self.parse(|input| input.signed(8))?),
                DEADLINE_IN_SECONDS => deadline = Some(self.parse(|input| input.signed(4))? * 1000),
                IDLE => idle_seconds = Some(self.number()?.try_into().unwrap_or(u32::MAX)),
                FREQUENCY => frequency = Some(self.parse(|input| input.byte())?),
                END => return self.end(version),
                KEY_METADATA_OR_IMPORT if version != Version::VALKEY => {
                    self.skip_key_metadata()?;
                    has_metadata = true;
                }
                opcode @ KEY_METADATA_OR_IMPORT.. => self.opcode(opcode, offset)?,
                tag => {
                    let tag = if has_metadata { KEY_METADATA_OR_IMPORT } else { tag };
                    let (format, key) = match (Format::from_tag(tag, version), self.text()) {
                        (Ok(format), key) => (format, key?),
                        (Err(error), key) => {
                            place.key = key.ok().map(|key| self.block.bytes[key].to_vec());
                            return Err(error.into());
                        }
                    };
                    self.block.parts.push(Part::Key(KeyPart {
                        offset,
                        format,
                        deadline: deadline.take().filter(|&time| time != -1),
                        idle_seconds: idle_seconds.take(),
                        frequency: frequency.take(),
                        end: key.end,
                        key,
                    }));
                    if let Err(cause) = self.value(format) {
                        place.key = self.open_key();
                        place.type_name = Some(format.type_name());
                        self.block.parts.pop();
                        return Err(cause);
                    }
                    self.end_piece();
                }
            }
        }
    }

    #[inline(never)]
    fn opcode(&mut self, opcode: u8, offset: u64) -> Result {
        let part = match opcode {
            AUX => Part::Aux { name: self.text()?, value: self.text()? },
            LIBRARY => Part::Library { offset, source: self.text()? },
            SELECT => Part::Database(self.number()?),
            RESIZE => Part::Size([self.number()?, self.number()?][0]),
            SLOT_SIZE => return self.skip_numbers(3),
            KEY_METADATA_OR_IMPORT => {
                let (_job, ranges) = (self.text()?, self.number()?);
                tracing::warn!(
                    "The file was saved during a slot import, whose keys so far are kept"
                );
                return self.skip_numbers(ranges.saturating_mul(2));
            }
            MODULE_AUX => {
                let module = bloom::describe(self.number()?);
                tracing::warn!("Leaving out the state of {module}, which belongs to no key");
                return self.skip_module_parts();
            }
            _ => return Err(Error::Unsupported("function from before Redis 7.0".into()).into()),
        };
        self.block.parts.push(part);
        Ok(())
    }

    fn skip_numbers(&mut self, count: u64) -> Result {
        (0..count).try_for_each(|_| self.number().map(drop))
    }

    fn skip_key_metadata(&mut self) -> Result {
        (0..self.number()?).try_for_each(|_| {
            let _class = self.input.take(4)?;
            self.skip_module_parts()
        })
    }

    fn skip_module_parts(&mut self) -> Result {
        let len = self.block.bytes.len();
        while self.module_part(false)? {
            self.block.bytes.truncate(len);
        }
        Ok(())
    }

    fn end(&mut self, version: Version) -> Result {
        let (found, mut checksum) = (self.input.checksum(), 0);
        if version >= FIRST_WITH_CHECKSUM {
            checksum = u64::from_le_bytes(self.parse(|input| input.array())?);
        }
        Ok(rdb::require(checksum == 0 || checksum == found, "the checksum is wrong")?)
    }
}
