//! Logging the deletion and trimming of entries, in commands that Redis 7.4 and Valkey know too.

use crate::engine::Engine;
use crate::keyspace::Key;
use crate::types::stream::{Id, References, Stream, Trimmed};

/// Logs `start` and then the IDs, unless there are none.
pub fn log_ids(cx: &mut Engine, start: &[&[u8]], ids: &[Id]) {
    if !ids.is_empty() && cx.effects.is_enabled() {
        let texts = Vec::from_iter(ids.iter().map(|id| id.text()));
        let words = start.iter().copied().chain(texts.iter().map(|text| &text[..]));
        cx.log_as(&Vec::from_iter(words));
    }
}

/// Logs that the entries are pending in no group.
pub fn log_released(cx: &mut Engine, key: Key, ids: &[Id]) {
    if !ids.is_empty() && cx.effects.is_enabled() {
        let stream = cx.db.peek::<Stream>(key).ok().flatten();
        let groups = stream.into_iter().flat_map(Stream::groups).map(|(name, _)| name.to_vec());
        for group in Vec::from_iter(groups) {
            log_ids(cx, &[b"XACK", key.bytes, &group], ids);
        }
    }
}

/// What a trim has done.
pub struct Trimming {
    pub references: References,
    pub trimmed: Trimmed,
    /// With `DELREF`, those that were pending; with `ACKED`, all that went.
    pub noted: Vec<Id>,
}

/// Logs `command`, with a trim that removes the same entries wherever chunks end, and then `rest`.
pub fn log_with_trim(
    cx: &mut Engine,
    (command, key): (&[u8], Key),
    trimming: Option<&Trimming>,
    rest: [&[&[u8]]; 2],
) {
    let next = trimming.and_then(|it| it.trimmed.through.successor()).map(Id::text);
    let bound: [&[u8]; 2] = next.as_ref().map_or([b"MAXLEN", b"0"], |id| [b"MINID", id]);
    let has_gaps = trimming.is_some_and(|it| {
        let stream = cx.db.peek::<Stream>(key).ok().flatten();
        let is_spared =
            |stream: &Stream| stream.log().range(Id::ZERO, it.trimmed.through).next().is_some();
        it.references == References::Respect && stream.is_some_and(is_spared)
    });
    let bounds = bound.into_iter().filter(|_| trimming.is_some() && !has_gaps);
    let words =
        [command, key.bytes].into_iter().chain(bounds).chain(rest.into_iter().flatten().copied());
    if let words @ [_, _, _, ..] = &Vec::from_iter(words)[..] {
        cx.log_as(words);
    }
    match trimming {
        Some(Trimming { references: References::Delete, noted, .. }) => {
            log_released(cx, key, noted)
        }
        // XDEL would raise the stream's highest deleted ID, so it is only for a server that fails
        // the trim. Any other finds nothing left to delete.
        Some(Trimming { noted, .. }) if has_gaps => {
            cx.log_as(&[b"XTRIM", key.bytes, bound[0], bound[1], b"ACKED"]);
            log_ids(cx, &[b"XDEL", key.bytes], noted);
        }
        _ => {}
    }
}
