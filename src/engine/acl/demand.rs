//! What a command asks of a user beyond leave to run it, worked out once from its row.

use std::ops::Range;

use super::patterns::Rights;
use crate::engine::{Begin, Find, Flags, KeySpec, Row};

/// Where a command names channels that it sends to or listens on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Channels {
    None,
    First,
    All,
    /// They are globs, which must be granted letter for letter.
    AllGlobs,
}

impl Channels {
    pub fn positions(self, words: usize) -> Range<usize> {
        match self {
            Self::None => 0..0,
            Self::First => 1..2,
            Self::All | Self::AllGlobs => 1..words,
        }
    }
}

pub(super) struct Demand {
    /// Every user may run it, as AUTH.
    pub is_free: bool,
    /// Each group of keys, with the most that the command may do to them.
    pub keys: Vec<(&'static KeySpec, Rights)>,
    /// The same, if that is one key in a fixed place.
    pub sole_key: Option<(usize, Rights)>,
    pub channels: Channels,
}

impl Demand {
    pub fn of(row: &Row) -> Self {
        let specs = row.command.keys.iter().filter(|spec| spec.is_of_keys());
        let keys = Vec::from_iter(specs.map(|spec| (spec, rights_for(spec.flags))));
        let sole_key = match keys[..] {
            [
                (&KeySpec { begin: Begin::Index(at), find: Find::Range { last: 0, .. }, .. }, most),
            ] => Some((at, most)),
            _ => None,
        };
        let channels = match row.command.name {
            "publish" | "spublish" => Channels::First,
            "subscribe" | "ssubscribe" => Channels::All,
            "psubscribe" => Channels::AllGlobs,
            _ => Channels::None,
        };
        Self { is_free: row.flags.contains(Flags::NO_AUTH), keys, sole_key, channels }
    }
}

/// The rights that the flags of a key specification call for.
pub(super) fn rights_for(flags: &str) -> Rights {
    let rights = flags.split(' ').map(|flag| match flag {
        "access" => Rights::READ,
        "insert" | "update" | "delete" => Rights::WRITE,
        _ => Rights::empty(),
    });
    rights.collect()
}
