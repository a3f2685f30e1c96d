//! Writing a whole file, from copies of small entries and drafts of big ones. Keys may come in any
//! order, and from any database.

mod draft;

use std::collections::HashMap;
use std::io::{self, Write};

use crc_fast::{CrcAlgorithm::Crc64Redis, Digest};

pub use self::draft::{Draft, Drafter};
use super::file::{AUX, DEADLINE, END, FREQUENCY, IDLE, LIBRARY, RESIZE, SELECT};
use super::writer::{Compression, Gap};
use super::{Format, Version, Writer, write_value};
use crate::base::clock::Millis;
use crate::types::{Stored, Use};

/// Small enough to be checksummed and written while it is still in the cache.
const BUFFER: usize = 256 << 10;

/// What is known of a file before its keys.
pub struct Outline {
    pub has_field_deadlines: bool,
    /// Those take Valkey's form, and so the file its version.
    pub is_for_valkey: bool,
    pub fields: Vec<(&'static str, String)>,
    /// The source of each library of functions.
    pub libraries: Vec<Box<[u8]>>,
    /// For each database that is not empty: its keys, and those with a deadline.
    pub sizes: HashMap<usize, [usize; 2]>,
    pub compresses: bool,
    pub has_checksum: bool,
}

pub struct FileWriter<W> {
    out: W,
    buffer: Vec<u8>,
    len: u64,
    checksum: Option<Digest>,
    compresses: bool,
    is_for_valkey: bool,
    database: Option<usize>,
    /// Those of the databases that have not been selected yet.
    sizes: HashMap<usize, [usize; 2]>,
}

fn write_head(
    out: &mut Writer,
    key: &[u8],
    deadline: Option<Millis>,
    usage: Option<Use>,
    format: Format,
) {
    if let Some(deadline) = deadline {
        out.tagged(DEADLINE, &deadline.to_le_bytes());
    }
    match usage {
        Some(Use::IdleSeconds(seconds)) => {
            out.byte(IDLE);
            out.length(seconds.into());
        }
        Some(Use::Count(count)) => out.tagged(FREQUENCY, &[count]),
        None => {}
    }
    out.byte(format.tag());
    out.string(key);
}

impl<W: Write> FileWriter<W> {
    pub fn new(out: W, outline: Outline) -> Self {
        let Outline { fields, libraries, sizes, compresses, has_checksum, is_for_valkey, .. } =
            outline;
        let buffer = match (outline.has_field_deadlines, is_for_valkey) {
            (true, true) => format!("VALKEY{:03}", Version::VALKEY.0),
            (true, false) => format!("REDIS{:04}", Version::FIELD_DEADLINES.0),
            (false, _) => format!("REDIS{:04}", Version::COMMON.0),
        }
        .into_bytes();
        let checksum = has_checksum.then(|| Digest::new(Crc64Redis));
        let mut file = Self {
            out,
            buffer,
            len: 0,
            checksum,
            compresses,
            is_for_valkey,
            database: None,
            sizes,
        };
        let mut out = file.writer();
        for (name, value) in fields {
            out.byte(AUX);
            out.string(name.as_bytes());
            out.string(value.as_bytes());
        }
        for source in libraries {
            out.byte(LIBRARY);
            out.string(&source);
        }
        file
    }

    #[inline]
    fn writer(&mut self) -> Writer<'_> {
        let compression = if self.compresses { Compression::Now } else { Compression::Never };
        Writer::with(&mut self.buffer, compression)
    }

    fn select(&mut self, database: usize) {
        if self.database.replace(database) == Some(database) {
            return;
        }
        let sizes = self.sizes.remove(&database);
        let mut out = self.writer();
        out.byte(SELECT);
        out.count(database);
        if let Some(sizes) = sizes {
            out.byte(RESIZE);
            sizes.into_iter().for_each(|size| out.count(size));
        }
    }

    /// Writes small entries. No big one may be partly written.
    pub fn copies(
        &mut self,
        database: usize,
        mut copies: &mut [u8],
        read_stamp: impl Fn(u32) -> Option<Use>,
    ) -> io::Result<()> {
        self.select(database);
        while !copies.is_empty() {
            let stored = Stored::take_copy(&mut copies);
            let (format, out) =
                (Format::of(stored).0.for_reader(self.is_for_valkey), &mut self.writer());
            write_head(out, stored.key(), stored.deadline(), read_stamp(stored.stamp()), format);
            write_value(out, format, stored);
            self.flush_from(BUFFER)?;
        }
        Ok(())
    }

    pub fn draft(&mut self, draft: &Draft) -> io::Result<()> {
        let mut done = 0;
        for &(offset, gap) in &draft.gaps {
            self.buffer.extend_from_slice(&draft.bytes[done..offset]);
            done = offset;
            match gap {
                Gap::Select(database) => self.select(database),
                Gap::String(len) => {
                    done += len;
                    self.writer().string(&draft.bytes[offset..done]);
                }
            }
        }
        self.buffer.extend_from_slice(&draft.bytes[done..]);
        self.flush_from(BUFFER)
    }

    #[inline]
    fn flush_from(&mut self, least: usize) -> io::Result<()> {
        if self.buffer.len() >= least {
            if let Some(checksum) = &mut self.checksum {
                checksum.update(&self.buffer);
            }
            self.out.write_all(&self.buffer)?;
            self.len += self.buffer.len() as u64;
            self.buffer.clear();
        }
        Ok(())
    }

    /// Gives back the output, with the size of the file.
    pub fn finish(mut self) -> io::Result<(W, u64)> {
        self.buffer.push(END);
        self.flush_from(0)?;
        let checksum = self.checksum.take().map_or(0, |checksum| checksum.finalize());
        self.buffer.extend(checksum.to_le_bytes());
        self.flush_from(0)?;
        self.out.flush()?;
        Ok((self.out, self.len))
    }
}
