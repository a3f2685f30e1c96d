//! Versions of RDB, and the byte that tells how a value is laid out.

use super::{Error, Result};
use crate::types::hash::Hash;
use crate::types::{Kind, Stored};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

impl Version {
    /// The last that Redis and Valkey share.
    pub const COMMON: Self = Self(11);
    pub const FIELD_DEADLINES: Self = Self(12);
    pub(super) const LATEST_REDIS: Self = Self(14);
    pub(super) const VALKEY: Self = Self(80);

    pub fn is_readable(self) -> bool {
        self <= Self::LATEST_REDIS || self == Self::VALKEY
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    String,
    List,
    ListZiplist,
    ListOfZiplists,
    ListOfListpacks,
    Set,
    SetIntset,
    SetListpack,
    SortedSet,
    SortedSetTextScores,
    SortedSetZiplist,
    SortedSetListpack,
    Hash,
    HashZipmap,
    HashZiplist,
    HashListpack,
    TimedHash,
    TimedHashListpack,
    /// These two come from the release candidates of Redis 7.4.
    DraftTimedHash,
    DraftTimedHashListpack,
    ValkeyTimedHash,
    /// With its revision, from 1 to 5.
    Stream(u8),
    Module,
}

/// The formats that Redis has, each at the index of its tag.
const TAGS: [Option<Format>; 28] = {
    use Format::*;
    [
        Some(String),
        Some(List),
        Some(Set),
        Some(SortedSetTextScores),
        Some(Hash),
        Some(SortedSet),
        None,
        Some(Module),
        None,
        Some(HashZipmap),
        Some(ListZiplist),
        Some(SetIntset),
        Some(SortedSetZiplist),
        Some(HashZiplist),
        Some(ListOfZiplists),
        Some(Stream(1)),
        Some(HashListpack),
        Some(SortedSetListpack),
        Some(ListOfListpacks),
        Some(Stream(2)),
        Some(SetListpack),
        Some(Stream(3)),
        Some(DraftTimedHash),
        Some(DraftTimedHashListpack),
        Some(TimedHash),
        Some(TimedHashListpack),
        Some(Stream(4)),
        Some(Stream(5)),
    ]
};

/// From this tag on, Redis and Valkey give different meanings.
const FIRST_DISPUTED: u8 = 22;

impl Format {
    pub fn from_tag(tag: u8, version: Version) -> Result<Self> {
        let lacking = |name: &str| Err(Error::Unsupported(name.into()));
        let format = match (tag, version) {
            (FIRST_DISPUTED, Version::VALKEY) => Some(Self::ValkeyTimedHash),
            (FIRST_DISPUTED.., Version::VALKEY) => None,
            (6, _) => return lacking("module value in the format before Redis 4.0"),
            (28, _) => return lacking("array"),
            (243, _) => return lacking("key with a module's metadata"),
            _ => TAGS.get(usize::from(tag)).copied().flatten(),
        };
        format.ok_or(Error::Corrupt("unknown type"))
    }

    /// What TYPE calls such a value.
    pub fn type_name(self) -> &'static str {
        use Format::*;
        let kind = match self {
            String => Kind::String,
            List | ListZiplist | ListOfZiplists | ListOfListpacks => Kind::List,
            Set | SetIntset | SetListpack => Kind::Set,
            SortedSet | SortedSetTextScores | SortedSetZiplist | SortedSetListpack => {
                Kind::SortedSet
            }
            Hash
            | HashZipmap
            | HashZiplist
            | HashListpack
            | TimedHash
            | TimedHashListpack
            | DraftTimedHash
            | DraftTimedHashListpack
            | ValkeyTimedHash => Kind::Hash,
            Stream(_) => Kind::Stream,
            Module => return "module",
        };
        kind.name()
    }

    /// The same, or Valkey's own where it has one.
    #[inline]
    pub(super) fn for_reader(self, is_valkey: bool) -> Self {
        if is_valkey && self == Self::TimedHash { Self::ValkeyTimedHash } else { self }
    }

    pub fn tag(self) -> u8 {
        let tag = TAGS.iter().position(|&format| format == Some(self));
        tag.map_or(FIRST_DISPUTED, |tag| tag as u8)
    }

    /// The format in which a value is written, and the earliest version that Ochre may give it.
    pub fn of(stored: &Stored) -> (Self, Version) {
        let format = match stored.kind() {
            Kind::String => Self::String,
            Kind::List => Self::List,
            Kind::Set => Self::Set,
            Kind::SortedSet => Self::SortedSet,
            Kind::Hash if Hash::is_timed(stored) => {
                return (Self::TimedHash, Version::FIELD_DEADLINES);
            }
            Kind::Hash => Self::Hash,
            Kind::Stream => Self::Stream(3),
            Kind::Bloom => Self::Module,
        };
        (format, Version::COMMON)
    }
}
