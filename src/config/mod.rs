//! Settings: one table that drives CONFIG, redis.conf and the command line.

mod cluster;
mod command_line;
mod connections;
mod event_classes;
mod eviction;
mod file;
mod inert;
mod kinds;
mod output_limits;
mod persistence;
mod process;
#[cfg(test)]
mod reference;
mod replication;
mod rewrite;
mod settings;
mod spelling;
#[cfg(test)]
mod tests;

pub use cluster::EndpointType;
pub use command_line::from_command_line;
pub use connections::{Allowance, ClientCertificates, UserField};
pub use event_classes::EventClasses;
pub use eviction::Ranking;
pub use file::{BYTE_ORDER_MARK, ConfigError, Rename, UserLine, lines};
pub use inert::REFUSED_DIRECTIVES;
pub use kinds::{Access, EvictionPolicy, Fsync, LogLevel, NewChannels, describe as describe_io};
pub use output_limits::{OutputLimit, OutputLimits};
pub use persistence::StopOptions;
pub use process::{Facility, LogFormat, OomAdjustment, Supervisor, TimestampFormat};
pub use replication::{DisklessLoad, HostAndPort};
pub use rewrite::rewrite;
pub use settings::{Config, SETTINGS};

/// The settings whose values no message, log or monitor may show.
pub const SECRET_SETTINGS: &[&str] = &[
    "requirepass",
    "masterauth",
    "masteruser",
    "primaryauth",
    "primaryuser",
    "cluster-etcd-password",
    "tls-key-file-pass",
    "tls-client-key-file-pass",
];

impl Config {
    pub fn has_logfile(&self) -> bool {
        !self.logfile.as_os_str().is_empty()
    }

    /// `proto-max-bulk-len`, as far as stored lengths, which have 32 bits, can follow it.
    #[inline]
    pub fn longest_string(&self) -> usize {
        self.proto_max_bulk_len.min(4000 << 20)
    }
}

/// When a setting may be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Only in redis.conf or on the command line.
    AtStartup,
    /// Likewise, but CONFIG SET accepts the value that it has. For settings that Redis lacks: a tool
    /// that writes back all of `CONFIG GET *` cannot know to leave them out.
    OwnAtStartup,
    /// By CONFIG SET as well.
    Live,
    /// By CONFIG SET as well, if `enable-protected-configs` allows it.
    Protected,
}

/// What Ochre does with a setting that Redis or Valkey has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Works,
    /// Any valid value is kept and shown, and has no effect, for this reason.
    Meaningless(&'static str),
    /// Only the default is accepted, for this reason.
    Refused(&'static str),
}

/// How a value stands in redis.conf. Several words are joined by spaces to make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Layout {
    OneWord,
    Words,
    /// Groups of so many words, each of which may have a line of its own.
    Groups(usize),
    /// Likewise, but a line adds to those before it, unless it is `""`.
    List(usize),
}

/// A row of the settings table.
pub struct Setting {
    /// The name, then its aliases, all in lower case.
    pub names: &'static [&'static str],
    pub change: Change,
    pub support: Support,
    /// CONFIG GET shows it only when asked by name.
    pub is_hidden: bool,
    /// The heading that it stands under in the reference and in `--help`.
    section: &'static str,
    doc: &'static str,
    layout: Layout,
    get: fn(&Config) -> Vec<u8>,
    set: fn(&mut Config, &[u8]) -> Result<(), String>,
}

impl Setting {
    /// The settings that work, then the others that Ochre knows.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        SETTINGS.iter().chain(inert::INERT)
    }

    /// Finds a setting by its name or an alias, in any letter case.
    pub fn find(name: &[u8]) -> Option<&'static Self> {
        Self::all().find(|setting| {
            setting.names.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
        })
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    /// One line on what the setting does.
    pub fn doc(&self) -> &'static str {
        self.doc.trim()
    }

    /// The value as CONFIG GET shows it.
    pub fn get(&self, config: &Config) -> Vec<u8> {
        (self.get)(config)
    }

    /// Changes the value, or else changes nothing and gives the reason in Redis's words.
    /// It is for the caller to heed [`Self::change`].
    pub fn set(&self, config: &mut Config, value: &[u8]) -> Result<(), String> {
        (self.set)(config, value)
    }
}
