//! The kinds of value that the settings of sockets, TLS and client memory take.

use super::kinds::{Kind, OneOf, choices, parse_memory};
use crate::base::integer;

choices! {
    /// Whether a TLS client must show a certificate.
    ClientCertificates { No = "no", Yes = "yes", Optional = "optional" }
}

choices! {
    /// The field of a client's certificate that names its user.
    UserField { CommonName = "CN", Off = "off" }
}

/// A file's permissions, in octal.
pub(super) struct FileMode;

impl Kind<u32> for FileMode {
    fn parse(&self, text: &[u8], _: &u32) -> Result<u32, String> {
        match str::from_utf8(text).ok().and_then(|text| u32::from_str_radix(text, 8).ok()) {
            Some(mode @ ..=0o777) => Ok(mode),
            Some(_) => Err("argument must be between 0 and 777 inclusive".into()),
            None => Err("argument couldn't be parsed as an octal number".into()),
        }
    }

    fn print(&self, mode: &u32) -> Vec<u8> {
        format!("{mode:o}").into()
    }
}

/// How much memory something may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    /// It follows from the memory that the process may use.
    Auto,
    Bytes(usize),
    Percent(usize),
}

impl Allowance {
    /// `None` for `Auto`. A percentage is of `whole`.
    #[inline]
    pub fn bytes_of(self, whole: usize) -> Option<usize> {
        match self {
            Self::Auto => None,
            Self::Bytes(bytes) => Some(bytes),
            Self::Percent(percent) => Some(whole / 100 * percent),
        }
    }
}

/// `auto`, a number of bytes, or a percentage.
pub(super) struct MemoryOrShare;

impl Kind<Allowance> for MemoryOrShare {
    fn parse(&self, text: &[u8], _: &Allowance) -> Result<Allowance, String> {
        match text.strip_suffix(b"%").and_then(integer::parse) {
            Some(percent @ 0..=100) => Ok(Allowance::Percent(percent as usize)),
            Some(101..) => Err("percentage argument must be less or equal to 100".into()),
            _ if text.eq_ignore_ascii_case(b"auto") => Ok(Allowance::Auto),
            _ => parse_memory(text)
                .map(Allowance::Bytes)
                .ok_or_else(|| "argument must be a memory or percent value".into()),
        }
    }

    fn print(&self, allowance: &Allowance) -> Vec<u8> {
        match allowance {
            Allowance::Auto => "auto".into(),
            Allowance::Bytes(bytes) => bytes.to_string().into(),
            Allowance::Percent(percent) => format!("{percent}%").into(),
        }
    }
}
