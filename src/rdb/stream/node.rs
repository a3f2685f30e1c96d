//! A node of a stream: a base ID, and a listpack.
//!
//! The listpack opens with the counts of live and deleted entries, the number of shared names, those
//! names, and a zero. Each entry then has flags, its ID as two offsets from the base, its values (or
//! a number of fields, and names with values), and the number of items that all this took.

use super::{id_bytes, id_from};
use crate::collections::packed::{Buffer, Item};
use crate::rdb::decode::{Items, container};
use crate::rdb::{Error, Reader, Result, Writer, listpack, require};
use crate::types::stream::{ChunkLimits, Id, Messages, Stream};

const DELETED: i64 = 1;
const SHARES_NAMES: i64 = 2;
/// Shared names are read again with each entry, which must not come to more than this many times
/// the node's size. It never does if at most this many share them; Redis's default is a hundred.
const MOST_GROWTH: usize = 1024;
/// Beyond this they must not be stored again either, so the node stays whole whatever the settings.
const MOST_STORED_GROWTH: usize = 8;
const NEW_CHUNK: ChunkLimits = ChunkLimits { bytes: 0, entries: 1 };
const SAME_CHUNK: ChunkLimits = ChunkLimits { bytes: 0, entries: 0 };

/// `messages` is not empty, and `buffer` is scratch space.
pub fn write(out: &mut Writer, messages: Messages, buffer: &mut Vec<u8>) {
    let first = messages.clone().next().expect("a chunk has a live entry");
    let names: Vec<_> = first.fields().map(|[name, _]| name).collect();
    let mut node = listpack::Builder::new(buffer);
    node.integers([messages.len() as i64, 0, first.width as i64]);
    names.iter().for_each(|&name| node.push(name));
    node.integers([0]);
    let most_sharing = if text_len(&names) > MOST_GROWTH { MOST_GROWTH } else { usize::MAX };
    for (index, message) in messages.enumerate() {
        let shares_names = index < most_sharing
            && (message.shares_names_with(&first)
                || message.fields().map(|[name, _]| name).eq(names.iter().copied()));
        let (id, width) = (message.id, message.width as i64);
        let (ms, seq) = (id.ms.wrapping_sub(first.id.ms), id.seq.wrapping_sub(first.id.seq));
        if shares_names {
            node.integers([SHARES_NAMES, ms as i64, seq as i64]);
            for value in message.values() {
                node.push(value);
            }
        } else {
            node.integers([0, ms as i64, seq as i64, width]);
            message.fields().flatten().for_each(|item| node.push(item));
        }
        node.integers([item_count(width, shares_names)]);
    }
    out.string(&id_bytes(first.id));
    out.string(node.finish());
}

fn text_len(names: &[Item]) -> usize {
    names.iter().map(|name| name.text_len()).sum()
}

fn item_count(width: i64, shares_names: bool) -> i64 {
    if shares_names { 3 + width } else { 4 + 2 * width }
}

pub fn read(input: &mut Reader, stream: &mut Stream, limits: ChunkLimits) -> Result<()> {
    let base = container(input, |key| key.try_into().map_err(|_| Error::Corrupt("a bad node ID")))?;
    container(input, |node| read_entries(node, id_from(base), stream, limits))
}

fn read_entries(node: &[u8], base: Id, stream: &mut Stream, limits: ChunkLimits) -> Result<()> {
    let mut items = listpack::items(node)?;
    let (counts, mut found) = ([items.integer()?, items.integer()?], [0, 0]);
    let names: Vec<_> = (0..items.integer()?).map(|_| items.item()).collect::<Result<_>>()?;
    require(items.integer()? == 0, "a node's names have no end")?;
    let growth = text_len(&names).saturating_mul(counts[0] as usize);
    require(growth <= node.len() * MOST_GROWTH, "a node's names are repeated too often")?;

    let (stays_whole, mut has_chunk) = (growth > node.len() * MOST_STORED_GROWTH, false);
    let (mut fields, mut digits) = (Vec::new(), Vec::new());
    while found != counts {
        let (flags, ms, seq) = (items.integer()?, items.integer()?, items.integer()?);
        let (shares_names, is_deleted) = (flags & SHARES_NAMES != 0, flags & DELETED != 0);
        fields.clear();
        if shares_names {
            names
                .iter()
                .try_for_each(|&name| items.item().map(|value| fields.push([name, value])))?;
        } else {
            for _ in 0..items.integer()? {
                fields.push([items.item()?, items.item()?]);
            }
        }
        let is_whole = items.integer()? == item_count(fields.len() as i64, shares_names);
        require(is_whole && !fields.is_empty(), "an entry's number of fields is wrong")?;
        let kind = usize::from(is_deleted);
        found[kind] += 1;
        require(found[kind] <= counts[kind], "a node has more entries than it states")?;
        if !is_deleted {
            let id =
                Id { ms: base.ms.wrapping_add_signed(ms), seq: base.seq.wrapping_add_signed(seq) };
            let limits = match (has_chunk, stays_whole && shares_names) {
                (true, _) => SAME_CHUNK,
                (false, true) => NEW_CHUNK,
                (false, false) => limits,
            };
            has_chunk |= stays_whole && shares_names;
            with_texts(&fields, &mut digits, |fields| stream.add(id, fields, limits))
                .map_err(|_| Error::Corrupt("an entry is out of order or too large"))?;
        }
    }
    require(items.next().is_none(), "a node has more entries than it states")
}

fn with_texts<R>(
    fields: &[[Item; 2]],
    digits: &mut Vec<[Buffer; 2]>,
    read: impl FnOnce(&[[&[u8]; 2]]) -> R,
) -> R {
    digits.resize(fields.len(), Default::default());
    let texts =
        fields.iter().zip(digits).map(|([name, value], [a, b])| [name.text(a), value.text(b)]);
    // Most entries are narrow enough to need no allocation.
    if fields.len() <= 16 {
        read(&texts.collect::<arrayvec::ArrayVec<_, 16>>())
    } else {
        read(&texts.collect::<Vec<_>>())
    }
}
