//! A selector: commands, keys and channels that are granted together.

use super::command_set::CommandSet;
use super::demand::{Channels, Demand, rights_for};
use super::patterns::{Patterns, Rights};
use super::rules::RuleError;
use crate::config::{Config, NewChannels};
use crate::engine::{CommandId, CommandTable, Row};

/// Why a request is refused, with the position of the word at fault. Of several selectors' reasons
/// the greatest is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Denial {
    Command,
    Key(usize),
    Channel(usize),
}

/// A request whose arity has been checked.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub id: CommandId,
    pub row: &'a Row,
    pub demand: &'a Demand,
    pub words: &'a [&'a [u8]],
}

#[derive(Clone)]
pub struct Selector {
    commands: CommandSet,
    pub(super) keys: Patterns,
    pub(super) channels: Patterns,
}

impl Selector {
    /// No commands, no keys, and the channels of `acl-pubsub-default`.
    pub(super) fn new(config: &Config) -> Self {
        let channels = match config.acl_pubsub_default {
            NewChannels::All => Patterns::everything(),
            NewChannels::None => Patterns::default(),
        };
        Self { commands: CommandSet::default(), keys: Patterns::default(), channels }
    }

    pub(super) fn everything() -> Self {
        let (keys, channels) = (Patterns::everything(), Patterns::everything());
        Self { commands: CommandSet::everything(), keys, channels }
    }

    pub(super) fn is_everything(&self) -> bool {
        self.commands.is_everything() && self.keys.is_everything && self.channels.is_everything
    }

    pub(super) fn apply(&mut self, rule: &[u8], table: &CommandTable) -> Result<(), RuleError> {
        match &rule.to_ascii_lowercase()[..] {
            b"allkeys" | b"~*" => self.keys = Patterns::everything(),
            b"resetkeys" => self.keys = Patterns::default(),
            b"allchannels" | b"&*" => self.channels = Patterns::everything(),
            b"resetchannels" => self.channels = Patterns::default(),
            b"allcommands" | b"+@all" => self.commands = CommandSet::everything(),
            b"nocommands" | b"-@all" => self.commands = CommandSet::default(),
            // Valkey writes this for every user that is not kept to some databases.
            b"alldbs" => {}
            [b'~' | b'%', ..] if self.keys.is_everything => return Err(RuleError::KeyAfterAll),
            [b'&', ..] if self.channels.is_everything => return Err(RuleError::ChannelAfterAll),
            [b'~', ..] => self.keys.add(&rule[1..], Rights::all())?,
            [b'&', ..] => self.channels.add(&rule[1..], Rights::all())?,
            [b'%', rest @ ..] => {
                let letters = memchr::memchr(b'~', rest).unwrap_or(rest.len());
                let rights = match &rest[..letters] {
                    b"r" => Rights::READ,
                    b"w" => Rights::WRITE,
                    b"rw" | b"wr" => Rights::all(),
                    _ => return Err(RuleError::Syntax),
                };
                self.keys.add(rule.get(letters + 2..).unwrap_or_default(), rights)?;
            }
            [b'+' | b'-', ..] => self.commands.apply(rule, table)?,
            _ => return Err(RuleError::Syntax),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check(&self, request: Request) -> Result<(), Denial> {
        let Request { id, demand, words, .. } = request;
        if !self.commands.allows(id, words) && !demand.is_free {
            return Err(Denial::Command);
        }
        match demand.sole_key {
            Some((at, most)) if words.get(at).is_some_and(|key| self.keys.reach(key, most)) => {
                Ok(())
            }
            _ => self.check_names(request),
        }
    }

    #[inline(never)]
    fn check_names(&self, Request { row, demand, words, .. }: Request) -> Result<(), Denial> {
        for &(spec, most) in demand.keys.iter().filter(|_| !self.keys.is_everything) {
            // A wrong count of keys is left for the command to refuse.
            for at in spec.positions(words).into_iter().flatten() {
                if !self.keys.reach(words[at], most)
                    && !self.keys.reach(words[at], rights_for(row.key_flags(spec, words)))
                {
                    return Err(Denial::Key(at));
                }
            }
        }
        let are_globs = demand.channels == Channels::AllGlobs;
        let mut positions = demand.channels.positions(words.len());
        let refused = positions.find(|&at| !self.has_channel(words[at], are_globs));
        refused.map_or(Ok(()), |at| Err(Denial::Channel(at)))
    }

    pub(super) fn has_channel(&self, name: &[u8], is_glob: bool) -> bool {
        if is_glob {
            self.channels.include(name, Rights::empty())
        } else {
            self.channels.reach(name, Rights::empty())
        }
    }

    /// Each part under its name in ACL GETUSER.
    pub fn parts(&self) -> [(&'static str, Vec<Vec<u8>>); 3] {
        [
            ("commands", self.commands.rules()),
            ("keys", self.keys.rules(b'~')),
            ("channels", self.channels.rules(b'&')),
        ]
    }

    /// The rules that make a new selector into this one, whatever `acl-pubsub-default` is.
    pub(super) fn rules(&self) -> Vec<Vec<u8>> {
        let [(_, commands), (_, keys), (_, channels)] = self.parts();
        let reset = Vec::from_iter((!self.channels.is_everything).then(|| b"resetchannels".into()));
        [keys, reset, channels, commands].concat()
    }
}
