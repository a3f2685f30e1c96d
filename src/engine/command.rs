//! One row of the command table.

use super::{Args, Engine, KeySpec};
use crate::resp::Result;

/// Validates, changes, replies. If it fails, what it wrote is dropped and the error is the reply.
pub type Handler = fn(&mut Engine, &mut Args) -> Result<()>;

bitflags::bitflags! {
    /// In the order, and under the names, that COMMAND shows them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const ASKING = 1 << 11;
        const FAST = 1 << 12;
        const NO_AUTH = 1 << 13;
        const NO_MANDATORY_KEYS = 1 << 14;
        const NO_ASYNC_LOADING = 1 << 15;
        const NO_MULTI = 1 << 16;
        const MOVABLEKEYS = 1 << 17;
        const ALLOW_BUSY = 1 << 18;
        /// Not shown: takes constant time although Redis does not call it fast.
        const QUICK = 1 << 24;
        /// Not shown: it may have effects although it is not a write.
        const MAY_REPLICATE = 1 << 25;
        /// Not shown: it runs at once inside a transaction.
        const NEVER_QUEUED = 1 << 26;
        /// Not shown: it is judged by the commands of the transaction that it runs.
        const RUNS_QUEUE = 1 << 27;
        /// Not shown: a RESP2 subscriber may run it.
        const WHILE_SUBSCRIBED = 1 << 28;
        /// Not shown: its last word is usually a member to look up in its only key.
        const BY_MEMBER = 1 << 31;
    }

    /// ACL categories, in the order that COMMAND shows them.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Categories: u32 {
        const KEYSPACE = 1;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
        const BLOOM = 1 << 21;
    }
}

const _: () = assert!(has_a_bit_for_each!(Flags) && has_a_bit_for_each!(Categories));

impl Flags {
    pub const HIDDEN: Self = Self::from_bits_truncate(!0 << 24);
}

pub struct Command {
    /// In lower case. A subcommand is `container|name`.
    pub name: &'static str,
    /// The number of words, the name included. Negative means at least that many.
    pub arity: i32,
    pub flags: Flags,
    /// Those beyond what its flags and its family imply.
    pub categories: Categories,
    pub keys: &'static [KeySpec],
    pub handler: Handler,
    /// The arguments, as in `key [NX | XX] [EX seconds] member [member ...]`.
    pub syntax: &'static str,
    pub summary: &'static str,
    /// Hints for cluster clients and proxies, separated by spaces.
    pub tips: &'static str,
}

impl Command {
    #[inline]
    pub fn accepts(&self, words: usize) -> bool {
        let arity = self.arity.unsigned_abs() as usize;
        words == arity || self.arity < 0 && words > arity
    }
}

/// The rows that stand in one file.
pub struct Family {
    /// The group that COMMAND DOCS names.
    pub group: &'static str,
    /// The categories of every command in it.
    pub categories: Categories,
    pub commands: &'static [Command],
}

/// Declares a row: name, arity, flags and any `@CATEGORY`, keys, handler, syntax, summary, tips.
#[macro_export]
macro_rules! command {
    (
        $name:literal, $arity:literal, [$($flag:ident)* $(@$category:ident)*], $keys:expr,
        $handler:expr, $syntax:expr, $summary:literal $(, $tips:expr)? $(,)?
    ) => {
        $crate::engine::Command {
            name: $name,
            arity: $arity,
            flags: $crate::engine::Flags::empty()$(.union($crate::engine::Flags::$flag))*,
            categories: $crate::engine::Categories::empty()
                $(.union($crate::engine::Categories::$category))*,
            keys: &$keys,
            handler: $handler,
            syntax: $syntax,
            summary: $summary,
            tips: [$($tips,)? ""][0],
        }
    };
}
