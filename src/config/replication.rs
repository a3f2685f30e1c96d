//! The kinds of value that the settings of replication take.

use std::fmt;

use super::Layout;
use super::kinds::{Kind, OneOf, choices};

choices! {
    /// How a replica takes in its primary's snapshot.
    DisklessLoad {
        Disabled = "disabled", OnEmpty = "on-empty-db", Swap = "swapdb", Flush = "flushdb",
        FlushFirst = "flush-before-load"
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostAndPort {
    pub host: String,
    pub port: u16,
}

impl HostAndPort {
    /// `None` unless it is a word that can stand in redis.conf and in a line of INFO.
    pub fn host_of(text: &[u8]) -> Option<String> {
        let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b",=#".contains(byte);
        let is_word = (1..256).contains(&text.len()) && text.iter().all(is_plain);
        is_word.then(|| String::from_utf8_lossy(text).into())
    }
}

impl fmt::Display for HostAndPort {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

/// A host and a port, or "no one".
pub(super) struct Primary;

impl Kind<Option<HostAndPort>> for Primary {
    const LAYOUT: Layout = Layout::Words;

    fn parse(&self, text: &[u8], _: &Option<HostAndPort>) -> Result<Option<HostAndPort>, String> {
        if text.is_empty() || text.eq_ignore_ascii_case(b"no one") {
            return Ok(None);
        }
        let [host, port] = Vec::from_iter(text.split(|&byte| byte == b' '))[..] else {
            return Err("wrong number of arguments".into());
        };
        let port = str::from_utf8(port).ok().and_then(|port| port.parse().ok());
        let host = HostAndPort::host_of(host).ok_or("Invalid master host")?;
        Ok(Some(HostAndPort { host, port: port.ok_or("Invalid master port")? }))
    }

    fn print(&self, primary: &Option<HostAndPort>) -> Vec<u8> {
        primary.iter().flat_map(|at| format!("{} {}", at.host, at.port).into_bytes()).collect()
    }
}
