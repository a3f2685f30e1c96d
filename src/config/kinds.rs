//! The kinds of value that settings take, each with its parser, printer and error texts.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Layout;
use crate::base::{float, integer};

/// How a `T` is read from text and shown again.
pub(super) trait Kind<T> {
    const LAYOUT: Layout = Layout::OneWord;

    fn parse(&self, text: &[u8], current: &T) -> Result<T, String>;
    fn print(&self, value: &T) -> Vec<u8>;
}

/// A whole number, from the first bound to the second.
pub(super) struct Integer(pub i128, pub i128);

impl Integer {
    fn check<T: TryFrom<i128>>(&self, number: i128) -> Result<T, String> {
        let Self(least, most) = *self;
        let value = T::try_from(number).ok().filter(|_| (least..=most).contains(&number));
        value.ok_or_else(|| format!("argument must be between {least} and {most} inclusive"))
    }
}

impl<T: TryFrom<i128> + ToString> Kind<T> for Integer {
    fn parse(&self, text: &[u8], _: &T) -> Result<T, String> {
        let number = integer::parse(text).ok_or("argument couldn't be parsed into an integer")?;
        self.check(number.into())
    }

    fn print(&self, value: &T) -> Vec<u8> {
        value.to_string().into()
    }
}

/// A number of bytes with an optional unit, from the first bound to the second.
pub(super) struct Memory(pub i128, pub i128);

impl Kind<usize> for Memory {
    fn parse(&self, text: &[u8], _: &usize) -> Result<usize, String> {
        let bytes = parse_memory(text).ok_or("argument must be a memory value")?;
        Integer(self.0, self.1).check(bytes as i128)
    }

    fn print(&self, value: &usize) -> Vec<u8> {
        value.to_string().into()
    }
}

pub(super) fn parse_memory(text: &[u8]) -> Option<usize> {
    let (digits, unit) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let unit: usize = match &unit.to_ascii_lowercase()[..] {
        b"" | b"b" => 1,
        b"k" => 1000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    let count = digits.iter().fold(0usize, |sum, digit| {
        sum.saturating_mul(10).saturating_add(usize::from(digit - b'0'))
    });
    Some(count.saturating_mul(unit))
}

pub(super) struct YesNo;

impl Kind<bool> for YesNo {
    fn parse(&self, text: &[u8], _: &bool) -> Result<bool, String> {
        match &text.to_ascii_lowercase()[..] {
            b"yes" => Ok(true),
            b"no" => Ok(false),
            _ => Err("argument must be 'yes' or 'no'".into()),
        }
    }

    fn print(&self, value: &bool) -> Vec<u8> {
        if *value { "yes" } else { "no" }.into()
    }
}

/// Any bytes.
pub(super) struct Bytes;

impl Kind<Vec<u8>> for Bytes {
    fn parse(&self, text: &[u8], _: &Vec<u8>) -> Result<Vec<u8>, String> {
        Ok(text.to_vec())
    }

    fn print(&self, value: &Vec<u8>) -> Vec<u8> {
        value.clone()
    }
}

pub(super) fn path_of(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

/// A path that need not exist yet.
pub(super) struct FilePath;

impl Kind<PathBuf> for FilePath {
    fn parse(&self, text: &[u8], _: &PathBuf) -> Result<PathBuf, String> {
        Ok(path_of(text).into())
    }

    fn print(&self, value: &PathBuf) -> Vec<u8> {
        value.as_os_str().as_bytes().to_vec()
    }
}

/// An existing directory, kept as an absolute path. A relative one starts from the current value.
pub(super) struct Directory;

impl Kind<PathBuf> for Directory {
    fn parse(&self, text: &[u8], current: &PathBuf) -> Result<PathBuf, String> {
        match current.join(path_of(text)).canonicalize() {
            Ok(path) if path.is_dir() => Ok(path),
            Ok(_) => Err("Not a directory".into()),
            Err(error) => Err(describe(&error)),
        }
    }

    fn print(&self, value: &PathBuf) -> Vec<u8> {
        FilePath.print(value)
    }
}

/// The system's words for `error`, without the number that Rust adds.
pub fn describe(error: &std::io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}

pub(super) fn words_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Any number of words, such as addresses.
pub(super) struct Words;

impl Kind<Vec<String>> for Words {
    const LAYOUT: Layout = Layout::Words;

    fn parse(&self, text: &[u8], _: &Vec<String>) -> Result<Vec<String>, String> {
        Ok(words_of(text).map(|word| String::from_utf8_lossy(word).into()).collect())
    }

    fn print(&self, value: &Vec<String>) -> Vec<u8> {
        value.join(" ").into()
    }
}

/// Any number of percentages, each kept to six decimal places.
pub(super) struct Percentiles;

impl Kind<Vec<f64>> for Percentiles {
    const LAYOUT: Layout = Layout::Words;

    fn parse(&self, text: &[u8], _: &Vec<f64>) -> Result<Vec<f64>, String> {
        let percentile = |word| match float::parse(word) {
            Some(percent @ 0.0..=100.0) => Ok((percent * 1e6).round() / 1e6),
            Some(_) => {
                Err("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"
                    .into())
            }
            None => Err("Invalid latency-tracking-info-percentiles parameters".into()),
        };
        words_of(text).map(percentile).collect()
    }

    fn print(&self, value: &Vec<f64>) -> Vec<u8> {
        value.iter().map(f64::to_string).collect::<Vec<_>>().join(" ").into()
    }
}

/// One of the words that name the variants of an enum.
pub(super) struct OneOf;

pub(super) fn not_one_of(words: &[&str]) -> String {
    format!("argument(s) must be one of the following: {}", words.join(", "))
}

/// Declares an enum of the kind [`OneOf`].
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($variant),+ }

        impl $name {
            /// The word that stands for this value in redis.conf.
            pub fn word(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl Kind<$name> for OneOf {
            fn parse(&self, text: &[u8], _: &$name) -> Result<$name, String> {
                let mut choices = [$($name::$variant),+].into_iter();
                choices.find(|choice| text.eq_ignore_ascii_case(choice.word().as_bytes())).ok_or_else(
                    || $crate::config::kinds::not_one_of(&[$($word),+]),
                )
            }

            fn print(&self, value: &$name) -> Vec<u8> {
                value.word().into()
            }
        }
    };
}
pub(super) use choices;

choices! {
    /// The least important messages that are logged.
    LogLevel {
        Debug = "debug", Verbose = "verbose", Notice = "notice", Warning = "warning",
        Nothing = "nothing"
    }
}

choices! {
    /// Which clients may do something dangerous.
    Access { No = "no", Yes = "yes", Local = "local" }
}

choices! {
    /// The channels that a new user or selector starts with.
    NewChannels { All = "allchannels", None = "resetchannels" }
}

impl Access {
    pub fn allows(self, client_is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && client_is_local)
    }
}

choices! {
    /// What happens when memory use reaches `maxmemory`.
    EvictionPolicy {
        VolatileLru = "volatile-lru", VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random", VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm", AllKeysLru = "allkeys-lru", AllKeysLfu = "allkeys-lfu",
        AllKeysRandom = "allkeys-random", AllKeysLrm = "allkeys-lrm", NoEviction = "noeviction"
    }
}

choices! {
    /// When the append-only log is forced onto the disk.
    Fsync { EverySecond = "everysec", Always = "always", No = "no" }
}
