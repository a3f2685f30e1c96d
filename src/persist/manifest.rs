//! The manifest: the text file that names the parts of the log, as in Redis 7.
//!
//! Ochre adds comments, which Redis skips: the fingerprint of each snapshot that holds nothing beyond
//! the log, and whether the log was off when its base was written.

use std::fmt;

use crate::base::{integer, words};

const SNAPSHOT_COMMENT: &str = "# covers snapshot ";
const ONE_OFF_COMMENT: &str = "# written with the log off";

pub type Fingerprint = u128;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub name: String,
    pub sequence: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub base: Option<Part>,
    /// The commands that follow the base, oldest first.
    pub increments: Vec<Part>,
    /// Parts that a rewrite has replaced, and that Redis had yet to delete.
    pub history: Vec<Part>,
    pub snapshots: Vec<Fingerprint>,
    /// BGREWRITEAOF wrote it while the log was off, so no later write is in it.
    pub is_one_off: bool,
}

impl Manifest {
    /// An error has the offset of the line that is wrong.
    pub fn parse(text: &[u8]) -> Result<Self, (usize, &'static str)> {
        let (mut manifest, mut offset) = (Self::default(), 0);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            manifest.add_line(line.trim_ascii()).map_err(|reason| (offset, reason))?;
            offset += line.len();
        }
        if manifest.parts().next().is_none() {
            return Err((offset, "it names no file"));
        }
        Ok(manifest)
    }

    fn add_line(&mut self, line: &[u8]) -> Result<(), &'static str> {
        if line.is_empty() || line.starts_with(b"#") {
            self.is_one_off |= line == ONE_OFF_COMMENT.as_bytes();
            let digits =
                str::from_utf8(line).ok().and_then(|line| line.strip_prefix(SNAPSHOT_COMMENT));
            self.snapshots.extend(digits.and_then(|digits| u128::from_str_radix(digits, 16).ok()));
            return Ok(());
        }
        let words = words::split(line).unwrap_or_default();
        // Other fields, such as Redis 8's replication offsets, say nothing about the data.
        let field = |name: &str| {
            let mut pairs = words.chunks_exact(2).filter(|_| words.len().is_multiple_of(2));
            let pair = pairs.find(|pair| pair[0].eq_ignore_ascii_case(name.as_bytes()));
            pair.map(|pair| &pair[1][..]).ok_or("a line needs a file, a seq and a type")
        };
        let name = str::from_utf8(field("file")?).ok().filter(|name| !name.contains('/'));
        let part = Part {
            name: name.ok_or("a file's name is not a plain one")?.into(),
            sequence: integer::parse(field("seq")?).ok_or("a seq is not a number")?,
        };
        match field("type")? {
            b"b" if self.base.is_some() => return Err("it names two base files"),
            b"b" => self.base = Some(part),
            b"i" if self.increments.last().is_some_and(|last| last.sequence >= part.sequence) => {
                return Err("its files are out of order");
            }
            b"i" => self.increments.push(part),
            b"h" => self.history.push(part),
            _ => return Err("a type is not b, i or h"),
        }
        Ok(())
    }

    /// The files that hold the data, in order.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.base.iter().chain(&self.increments)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kinds = [(self.base.as_slice(), 'b'), (&self.history, 'h'), (&self.increments, 'i')];
        for (parts, kind) in kinds {
            for Part { name, sequence } in parts {
                writeln!(out, "file {} seq {sequence} type {kind}", words::quote(name.as_bytes()))?;
            }
        }
        if self.is_one_off {
            writeln!(out, "{ONE_OFF_COMMENT}")?;
        }
        self.snapshots.iter().try_for_each(|sum| writeln!(out, "{SNAPSHOT_COMMENT}{sum:032x}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_of_redis_8_is_read_and_written_back_without_its_offsets() {
        let text = "file \"a b.2.base.rdb\" seq 2 type b\nfile a.1.incr.aof seq 1 type h\n\
            # a note\nseq 2 file a.2.incr.aof type i startoffset 7 endoffset 9\r\n";
        let mut manifest = Manifest::parse(text.as_bytes()).unwrap();
        assert!(manifest.parts().map(|part| &part.name).eq(["a b.2.base.rdb", "a.2.incr.aof"]));
        (manifest.snapshots, manifest.is_one_off) = (vec![0xabc], true);
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
    }

    #[test]
    fn a_bad_line_is_refused_with_its_offset() {
        let first = "file a seq 2 type i\n";
        for line in
            ["file b seq 3", "file b seq 2 type i", "file ../b seq 3 type i", "file \"b", "\0"]
        {
            let error = Manifest::parse([first, line].concat().as_bytes()).unwrap_err();
            assert_eq!(error.0, first.len(), "{line}");
        }
        assert!(Manifest::parse(b"").is_err());
    }
}
