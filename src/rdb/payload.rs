//! What DUMP gives and RESTORE takes: a body, two bytes of version, and a CRC64 of both.

use crc_fast::CrcAlgorithm::Crc64Redis;

use super::file::{DRAFT_LIBRARY, LIBRARY};
use super::reader::NO_ROOM;
use super::{
    Builder, Error, Format, Reader, Result, Source, Version, Writer, read_value, write_value,
};
use crate::base::memory;
use crate::resp;
use crate::types::{Entry, Limits, Stored};

pub const UNREADABLE: &str = "DUMP payload version or checksum are wrong";

/// About what is set aside for each element that a collection is said to have.
const PLANNED_BYTES: usize = 32;

fn seal(out: &mut Vec<u8>, write_body: impl FnOnce(&mut Writer) -> Version) {
    let start = out.len();
    let version = write_body(&mut Writer::new(out));
    out.extend_from_slice(&version.0.to_le_bytes());
    let checksum = crc_fast::checksum(Crc64Redis, &out[start..]);
    out.extend_from_slice(&checksum.to_le_bytes());
}

fn open(payload: &[u8]) -> resp::Result<(Reader<'_>, Version)> {
    if let Some((summed, &checksum)) = payload.split_last_chunk()
        && let Some((body, &version)) = summed.split_last_chunk()
        && let (version, checksum) = (Version(u16::from_le_bytes(version)), u64::from_le_bytes(checksum))
        && version.is_readable()
        // Zero says that no checksum was made.
        && (checksum == 0 || checksum == crc_fast::checksum(Crc64Redis, summed))
    {
        return Ok((Reader::new(body), version));
    }
    Err(resp::Error::new(UNREADABLE))
}

/// Whether both Redis and Valkey read a payload that is sound.
pub fn is_portable(payload: &[u8]) -> bool {
    let Some(&[low, high, ref checksum @ ..]) = payload.last_chunk::<10>() else { return false };
    Version(u16::from_le_bytes([low, high])) <= Version::COMMON && *checksum != [0; 8]
}

/// Appends the payload of a value.
pub fn dump(out: &mut Vec<u8>, stored: &Stored) {
    seal(out, |out| {
        let (format, version) = Format::of(stored);
        out.byte(format.tag());
        write_value(out, format, stored);
        version
    });
}

/// Appends the payload of a hash with its field deadlines, in the form that Valkey 9 has for them.
pub fn dump_hash_for_valkey(out: &mut Vec<u8>, stored: &Stored) {
    seal(out, |out| {
        out.byte(Format::ValkeyTimedHash.tag());
        write_value(out, Format::ValkeyTimedHash, stored);
        Version::VALKEY
    });
}

/// A payload's body, which is given up once too much memory is in use.
struct Body<'a> {
    reader: Reader<'a>,
    most_used: usize,
}

impl Source for Body<'_> {
    #[inline]
    fn read<R>(&mut self, read: impl FnOnce(&mut Reader) -> Result<R>) -> Result<R> {
        self.reader.room = self.most_used.checked_sub(memory::used()).ok_or(NO_ROOM)?;
        read(&mut self.reader)
    }

    fn believable(&self, count: u64) -> usize {
        count.min(self.reader.rest().len().min(self.reader.room / PLANNED_BYTES) as u64) as usize
    }
}

/// The value in a payload, as an entry for `key` that takes no more than about `room` bytes. As in
/// Redis, anything after the value is ignored.
pub fn restore(payload: &[u8], key: &[u8], limits: &Limits, room: usize) -> resp::Result<Entry> {
    let (mut reader, version) = open(payload)?;
    let format = reader.byte().and_then(|tag| Format::from_tag(tag, version));
    let mut body = Body { reader, most_used: memory::used().saturating_add(room) };
    let build = Builder { key, deadline: None, limits };
    format.and_then(|format| read_value(&mut body, format, build)).map_err(|error| match error {
        _ if error == NO_ROOM => resp::Error::OutOfMemory,
        Error::Unsupported(name) => {
            resp::Error::new(format!("Bad data format: unsupported {name}"))
        }
        Error::Truncated | Error::Corrupt(_) | Error::Empty => resp::Error::new("Bad data format"),
    })
}

/// Appends the payload of the libraries of functions that have these sources.
pub fn dump_libraries<'a>(out: &mut Vec<u8>, sources: impl Iterator<Item = &'a [u8]>) {
    seal(out, |out| {
        for source in sources {
            out.byte(LIBRARY);
            out.string(source);
        }
        Version::COMMON
    });
}

/// The source of each library in a payload. Together they may inflate to `room` bytes.
pub fn libraries(
    payload: &[u8],
    room: usize,
) -> resp::Result<impl Iterator<Item = resp::Result<Vec<u8>>>> {
    let (mut body, _) = open(payload)?;
    body.room = room;
    Ok(std::iter::from_fn(move || {
        let source = match body.byte().ok()? {
            LIBRARY => body.string().map_err(|_| "Failed loading library payload"),
            DRAFT_LIBRARY => Err("Pre-GA function format not supported"),
            _ => Err("given type is not a function"),
        };
        Some(source.map(|source| source.into_vec()).map_err(resp::Error::new))
    }))
}
