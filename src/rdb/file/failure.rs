//! Why a file could not be loaded, and where.

use std::{fmt, io};

use crate::rdb::Error;

#[derive(Debug)]
pub enum Cause {
    Unreadable(io::Error),
    /// The bytes are not those that were written.
    Damaged(String),
    /// The file may well be sound, but Ochre lacks something in it, or is not set up for it.
    Refused(String),
    /// The caller asked to stop.
    Stopped,
}

impl From<Error> for Cause {
    #[cold]
    fn from(error: Error) -> Self {
        match error {
            Error::Truncated => Self::Damaged("the file ends too soon".into()),
            Error::Corrupt(fault) => Self::Damaged(fault.into()),
            Error::Empty => Self::Damaged("a collection is empty".into()),
            Error::Unsupported(name) => Self::Refused(format!("unsupported {name}")),
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    /// Where the key, opcode or command at fault starts.
    pub offset: u64,
    pub key: Option<Vec<u8>>,
    /// The key's type, unless the cause names it.
    pub type_name: Option<&'static str>,
    pub cause: Cause,
}

impl Failure {
    #[cold]
    pub fn at(offset: u64, cause: Cause) -> Self {
        Self { offset, key: None, type_name: None, cause }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const MOST_SHOWN: usize = 256;
        write!(out, "at offset {}", self.offset)?;
        if let Some(key) = &self.key {
            let more = if key.len() > MOST_SHOWN { "..." } else { "" };
            write!(out, ", key '{}{more}'", key[..key.len().min(MOST_SHOWN)].escape_ascii())?;
        }
        if let Some(name) = self.type_name {
            write!(out, " of type {name}")?;
        }
        match &self.cause {
            Cause::Unreadable(error) => write!(out, ": {error}"),
            Cause::Damaged(text) | Cause::Refused(text) => write!(out, ": {text}"),
            Cause::Stopped => write!(out, ": loading was stopped"),
        }
    }
}

impl std::error::Error for Failure {}
