//! The kinds of value that the settings for keeping data take.

use std::fmt;

use super::Layout;
use super::kinds::{Kind, words_of};
use crate::base::integer;

/// A snapshot is due after so many seconds, once there are so many changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SaveRule {
    pub seconds: i64,
    pub changes: u64,
}

impl SaveRule {
    pub(super) const DEFAULTS: [Self; 3] = [
        Self { seconds: 3600, changes: 1 },
        Self { seconds: 300, changes: 100 },
        Self { seconds: 60, changes: 10_000 },
    ];
}

impl fmt::Display for SaveRule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.seconds, self.changes)
    }
}

pub(super) struct SaveRules;

impl Kind<Vec<SaveRule>> for SaveRules {
    const LAYOUT: Layout = Layout::List(2);

    fn parse(&self, text: &[u8], _: &Vec<SaveRule>) -> Result<Vec<SaveRule>, String> {
        let numbers = Vec::from_iter(words_of(text).map(integer::parse));
        let rule = |pair: &[Option<i64>]| match *pair {
            [Some(seconds @ 1..), Some(changes @ 0..)] => {
                Ok(SaveRule { seconds, changes: changes as u64 })
            }
            _ => Err("Invalid save parameters".into()),
        };
        numbers.chunks(2).map(rule).collect()
    }

    fn print(&self, rules: &Vec<SaveRule>) -> Vec<u8> {
        Vec::from_iter(rules.iter().map(SaveRule::to_string)).join(" ").into()
    }
}

/// The name of something in `dir`. It holds the words for why another value is refused.
pub(super) struct PlainName(pub &'static str, pub &'static str);

impl Kind<String> for PlainName {
    fn parse(&self, text: &[u8], _: &String) -> Result<String, String> {
        let Self(setting, thing) = self;
        match str::from_utf8(text) {
            Ok("") => Err(format!("{setting} can't be empty")),
            Ok(name) if name.contains(['/', '\\', '\0']) || matches!(name, "." | "..") => {
                Err(format!("{setting} can't be a path, just a {thing}"))
            }
            Ok(name) => Ok(name.into()),
            Err(_) => Err(format!("{setting} must be UTF-8")),
        }
    }

    fn print(&self, name: &String) -> Vec<u8> {
        name.clone().into()
    }
}

bitflags::bitflags! {
    /// How to stop: SHUTDOWN's options.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct StopOptions: u8 {
        const SAVE = 1;
        const NOSAVE = 1 << 1;
        /// Do not wait for replicas.
        const NOW = 1 << 2;
        /// Stop even if the data cannot be saved.
        const FORCE = 1 << 3;
    }
}

pub(super) struct StopWords;

impl Kind<StopOptions> for StopWords {
    const LAYOUT: Layout = Layout::Words;

    fn parse(&self, text: &[u8], _: &StopOptions) -> Result<StopOptions, String> {
        let option = |word: &[u8]| match &String::from_utf8_lossy(word).to_uppercase()[..] {
            "DEFAULT" => Some(StopOptions::empty()),
            name => StopOptions::from_name(name),
        };
        let options = words_of(text).map(option).collect::<Option<StopOptions>>();
        match options.filter(|_| !text.is_empty()) {
            Some(options) if options.contains(StopOptions::SAVE | StopOptions::NOSAVE) => {
                Err("shutdown options SAVE and NOSAVE can't be used simultaneously".into())
            }
            Some(options) => Ok(options),
            None => Err("argument(s) must be one of the following: default, save, nosave, now, \
                force"
                .into()),
        }
    }

    fn print(&self, options: &StopOptions) -> Vec<u8> {
        let names = Vec::from_iter(options.iter_names().map(|(name, _)| name.to_lowercase()));
        if names.is_empty() { "default".into() } else { names.join(" ").into() }
    }
}
