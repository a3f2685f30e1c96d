//! The command table, and finding a request's row in it.

use std::collections::BTreeMap;

use super::{Begin, Categories, Command, Family, Find, Flags, KeySpec};
use crate::keyspace::Key;
use crate::resp::Error;

/// Keys of one request that are prefetched.
const MOST_PREFETCHED: usize = 256;

/// The index of a row.
pub type CommandId = usize;

pub struct Row {
    pub command: &'static Command,
    pub group: &'static str,
    /// The command's own, and those that follow from them.
    pub flags: Flags,
    pub categories: Categories,
    pub subcommands: Vec<CommandId>,
    /// The position of its only key, if that is always the same.
    pub(super) sole_key: Option<usize>,
    pub(super) name_words: usize,
}

impl Row {
    fn new(family: &Family, command: &'static Command) -> Self {
        let mut flags = command.flags;
        let is_fixed = |spec: &KeySpec| {
            matches!((spec.begin, spec.find), (Begin::Index(_), Find::Range { .. }))
        };
        if !command.keys.iter().all(is_fixed) {
            flags |= Flags::MOVABLEKEYS;
        }
        if flags.contains(Flags::FAST) {
            flags |= Flags::QUICK;
        }
        // A name that only leads to subcommands does nothing of its family's kind.
        let is_child = |row: &Command| {
            row.name.split_once('|').is_some_and(|(parent, _)| parent == command.name)
        };
        let is_container = command.arity == -2 && family.commands.iter().any(is_child);
        let inherited = if is_container { Categories::empty() } else { family.categories };
        let mut categories = inherited | command.categories;
        let reads = !categories.contains(Categories::SCRIPTING);
        for (flag, implied) in [
            (Flags::WRITE, Categories::WRITE),
            (Flags::READONLY, if reads { Categories::READ } else { Categories::empty() }),
            (Flags::ADMIN, Categories::ADMIN | Categories::DANGEROUS),
            (Flags::PUBSUB, Categories::PUBSUB),
            (Flags::FAST, Categories::FAST),
            (Flags::BLOCKING, Categories::BLOCKING),
        ] {
            if flags.contains(flag) {
                categories |= implied;
            }
        }
        categories.set(Categories::SLOW, !flags.contains(Flags::FAST));
        let sole_key = match command.keys {
            [KeySpec { begin: Begin::Index(index), find: Find::Range { last: 0, .. }, .. }] => {
                Some(*index)
            }
            _ => None,
        };
        let (group, name_words) = (family.group, command.name.split('|').count());
        Self { command, group, flags, categories, subcommands: Vec::new(), sole_key, name_words }
    }

    /// The keys among the words of a request for this command.
    #[inline]
    pub fn keys<'a>(&self, words: &[&'a [u8]]) -> impl Iterator<Item = &'a [u8]> {
        let positions = self.command.keys.iter().filter_map(|spec| spec.positions(words));
        positions.flatten().map(|index| words[index])
    }

    /// Hashes the keys of a request that are worth prefetching onto `keys`.
    #[inline(always)]
    pub(super) fn hash_keys<'a>(&self, words: &[&'a [u8]], keys: &mut Vec<Key<'a>>) {
        match self.sole_key.and_then(|index| words.get(index)) {
            Some(key) => keys.push(Key::new(key)),
            None => self.hash_many_keys(words, keys),
        }
    }

    #[inline(never)]
    fn hash_many_keys<'a>(&self, words: &[&'a [u8]], keys: &mut Vec<Key<'a>>) {
        self.keys(words).take(MOST_PREFETCHED).for_each(|key| keys.push(Key::new(key)));
    }

    /// A specification lists all that a command might do to a key. Some options narrow that.
    pub fn key_flags(&self, spec: &KeySpec, words: &[&[u8]]) -> &'static str {
        let has = |from: usize, option: &[u8]| {
            words[from..].iter().any(|word| word.eq_ignore_ascii_case(option))
        };
        match self.command.name {
            "set" if !has(3, b"get") => {
                let compares =
                    has(3, b"ifeq") || has(3, b"ifne") || has(3, b"ifdeq") || has(3, b"ifdne");
                if compares { "RW update" } else { "OW update" }
            }
            "delex" if words.len() == 2 => "RM delete",
            "bitfield" if only_reads_fields(&words[2..]) => "RO access",
            _ => spec.flags.trim_end_matches(" variable_flags").trim_end_matches(" incomplete"),
        }
    }

    pub fn is_subcommand(&self) -> bool {
        self.name_words > 1
    }
}

/// Whether BITFIELD's operations are all whole, and none writes.
fn only_reads_fields(mut operations: &[&[u8]]) -> bool {
    loop {
        operations = match operations {
            [name, _, _, rest @ ..] if name.eq_ignore_ascii_case(b"get") => rest,
            [name, _, rest @ ..] if name.eq_ignore_ascii_case(b"overflow") => rest,
            rest => return rest.is_empty(),
        };
    }
}

/// A name's length, and its first and last bytes in lower case. It is all of a name of up to 16
/// bytes, and takes a few instructions to make.
#[derive(Clone, Copy, Default, PartialEq)]
struct Digest {
    len: u32,
    ends: [u64; 2],
}

impl Digest {
    #[inline(always)]
    fn new(name: &[u8]) -> Self {
        let ends = if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
            [u64::from_le_bytes(*first), Self::lower(u64::from_le_bytes(*last))]
        } else if let (Some(first), Some(last)) = (name.first_chunk(), name.last_chunk()) {
            [u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << 32, 0]
        } else if let [a, b, c] = *name {
            [u64::from_le_bytes([a, b, c, 0, 0, 0, 0, 0]), 0]
        } else {
            [0, 0]
        };
        Self { len: name.len() as u32, ends: [Self::lower(ends[0]), ends[1]] }
    }

    /// Lowers the case of eight bytes at once.
    #[inline(always)]
    fn lower(bytes: u64) -> u64 {
        const EACH: u64 = u64::from_ne_bytes([1; 8]);
        let ascii = bytes & (0x7f * EACH);
        let at_least = |byte: u8| ascii + u64::from(0x80 - byte) * EACH;
        bytes | (at_least(b'A') & !at_least(b'Z' + 1) & !bytes & (0x80 * EACH)) >> 2
    }

    #[inline(always)]
    fn slot(self) -> usize {
        let mixed =
            (self.ends[0] ^ self.ends[1].rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - SLOTS.ilog2())) as usize
    }
}

const SLOTS: usize = 2048;

pub struct CommandTable {
    rows: Vec<Row>,
    /// Open addressing. A free slot has a digest of no length.
    slots: Box<[(Digest, CommandId); SLOTS]>,
    /// The commands that `slots` leaves out, with their new names. An empty one disables.
    pub(super) renamed: BTreeMap<CommandId, Vec<u8>>,
}

impl CommandTable {
    pub(super) fn new(families: &[&'static Family]) -> Self {
        let rows = families
            .iter()
            .flat_map(|family| family.commands.iter().map(|row| Row::new(family, row)));
        let slots = Box::new([Default::default(); SLOTS]);
        let mut table = Self { rows: rows.collect(), slots, renamed: BTreeMap::new() };
        table.rows.sort_by_key(|row| row.command.name);
        for id in 1..table.rows.len() {
            let name = table[id].command.name;
            assert_ne!(name, table[id - 1].command.name, "a command has two rows");
            if let Some((container, _)) = name.split_once('|') {
                let container =
                    table.find_true(container.as_bytes()).expect("a subcommand has a container");
                table.rows[container].subcommands.push(id);
            }
        }
        table.index_names();
        table
    }

    pub(super) fn index_names(&mut self) {
        self.slots.fill(Default::default());
        for (id, row) in self.rows.iter().enumerate() {
            if !row.is_subcommand() && !self.renamed.contains_key(&id) {
                let digest = Digest::new(row.command.name.as_bytes());
                let mut slots = (digest.slot()..).map(|slot| slot % SLOTS);
                let free =
                    slots.find(|&slot| self.slots[slot].0.len == 0).expect("the range is endless");
                self.slots[free] = (digest, id);
            }
        }
    }

    /// Every row, subcommands included, in order of name.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Finds a top-level command that has not been renamed, in any letter case.
    #[inline(always)]
    pub fn find(&self, name: &[u8]) -> Option<CommandId> {
        let digest = Digest::new(name);
        let mut slot = digest.slot();
        loop {
            let (known, id) = self.slots[slot % SLOTS];
            if known.len == 0 {
                return None;
            }
            if known == digest
                && (name.len() <= 16 || name.eq_ignore_ascii_case(self[id].command.name.as_bytes()))
            {
                return Some(id);
            }
            slot += 1;
        }
    }

    /// Finds `name` or `container|name` by its true name, whatever it has been renamed to.
    pub fn find_full(&self, name: &[u8]) -> Option<CommandId> {
        let folded = || name.iter().map(u8::to_ascii_lowercase);
        self.rows.binary_search_by(|row| row.command.name.bytes().cmp(folded())).ok()
    }

    /// The same, for a top-level command only.
    pub(super) fn find_true(&self, name: &[u8]) -> Option<CommandId> {
        self.find_full(name).filter(|&id| !self[id].is_subcommand())
    }

    fn find_subcommand(&self, container: CommandId, name: &[u8]) -> Option<CommandId> {
        let prefix = self[container].command.name.len() + 1;
        let mut subcommands = self[container].subcommands.iter().copied();
        subcommands
            .find(|&id| name.eq_ignore_ascii_case(&self[id].command.name.as_bytes()[prefix..]))
    }

    /// The row for a request. Its arity is not checked.
    #[inline(always)]
    pub fn resolve(&self, words: &[&[u8]]) -> Option<CommandId> {
        self.descend(self.find(words.first()?)?, words)
    }

    /// The row for a request, given that of its first word.
    #[inline(always)]
    pub(super) fn descend(&self, id: CommandId, words: &[&[u8]]) -> Option<CommandId> {
        match words.get(1) {
            Some(name) if !self[id].subcommands.is_empty() => self.find_subcommand(id, name),
            _ => Some(id),
        }
    }

    /// The error for a request that does not resolve.
    #[cold]
    pub fn unknown(&self, words: &[&[u8]]) -> Error {
        fn cut(word: &[u8], most: usize) -> &[u8] {
            crate::base::words::until_nul(&word[..word.len().min(most)])
        }
        if self.find_as_named(words[0]).is_some() {
            let (name, container) = (cut(words[1], 128), words[0].to_ascii_uppercase());
            return Error::from_parts(&[
                b"ERR unknown subcommand '",
                name,
                b"'. Try ",
                &container,
                b" HELP.",
            ]);
        }
        let mut shown = Vec::new();
        for word in &words[1..] {
            let Some(room @ 1..) = 128usize.checked_sub(shown.len()) else { break };
            shown.extend([b"'", cut(word, room), b"' "].concat());
        }
        let lead: &[u8] = if words.len() > 1 { b"', with args beginning with: " } else { b"'" };
        Error::from_parts(&[b"ERR unknown command '", cut(words[0], 128), lead, &shown])
    }
}

impl std::ops::Index<CommandId> for CommandTable {
    type Output = Row;

    #[inline]
    fn index(&self, id: CommandId) -> &Row {
        &self.rows[id]
    }
}
