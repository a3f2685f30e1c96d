//! The kinds of value that the settings of sockets, TLS and client memory take.

use super::kinds::{Kind, OneOf, choices};

choices! {
    /// Whether a TLS client must show a certificate.
    ClientCertificates { No = "no", Yes = "yes", Optional = "optional" }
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
