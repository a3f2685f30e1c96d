//! Effects in words that Redis 7.4, Redis 8 and Valkey all know, for commands that some of them lack.

use std::collections::BTreeMap;

use crate::base::clock::Millis;
use crate::base::float;
use crate::engine::Engine;
use crate::keyspace::Key;
use crate::rdb::payload;
use crate::types::Type;
use crate::types::hash::Hash;

/// Whether a word is a score or a bound that Valkey does not read: in hexadecimal, or out of range.
pub fn is_unusual_number(word: &[u8]) -> bool {
    let has = |letter: u8| word.iter().any(|byte| byte.to_ascii_lowercase() == letter);
    let value = || float::parse_bound(word.strip_prefix(b"(").unwrap_or(word));
    (has(b'x') || has(b'e'))
        && value().is_some_and(|value| has(b'x') || value == 0.0 || value.is_infinite())
}

/// Logs the running command, which ends with `pairs` of a score and a name, with plain scores.
#[cold]
pub fn log_plain_scores(cx: &mut Engine, words: &[&[u8]], pairs: &[[&[u8]; 2]]) {
    let scores = pairs.iter().filter_map(|[score, _]| float::parse(score).map(float::format));
    let scores = Vec::from_iter(scores);
    let rest = scores.iter().zip(pairs).flat_map(|(score, [_, name])| [&score[..], name]);
    let start = words[..words.len() - 2 * pairs.len()].iter().copied();
    cx.log_as(&Vec::from_iter(start.chain(rest)));
}

/// Logs what `key` now holds, with its deadline, in place of the running command.
pub fn log_value(cx: &mut Engine, key: Key) {
    if !cx.effects.is_enabled() {
        return;
    }
    let Some(stored) = cx.db.database().entries().get(key) else {
        return cx.log_as(&[b"DEL", key.bytes]);
    };
    let deadline = stored.deadline().map(|deadline| deadline.to_string());
    if Hash::is_timed(stored) {
        // Redis and Valkey cannot read each other's payload for it.
        let items = Hash::view(stored).iter().flat_map(|(name, value)| [name, value]);
        let texts = Vec::from_iter(items.map(|item| item.with_text(<[u8]>::to_vec)));
        cx.log_as(&[b"DEL", key.bytes]);
        log_fields(cx, key, &Vec::from_iter(texts.iter().map(Vec::as_slice)));
    } else {
        let mut dumped = Vec::new();
        payload::dump(&mut dumped, stored);
        cx.log_as(&[b"RESTORE", key.bytes, b"0", &dumped, b"REPLACE"]);
    }
    deadline.inspect(|deadline| cx.log_as(&[b"PEXPIREAT", key.bytes, deadline.as_bytes()]));
}

/// Logs that a hash has been given these names and values, with the deadlines that they have now.
pub fn log_fields(cx: &mut Engine, key: Key, pairs: &[&[u8]]) {
    if !cx.effects.is_enabled() {
        return;
    }
    let mut by_deadline: BTreeMap<Millis, Vec<&[u8]>> = BTreeMap::new();
    if let Some(stored) = cx.db.database().entries().get(key).filter(|it| Hash::is_timed(it)) {
        for &name in pairs.iter().step_by(2) {
            if let Some(Some(deadline)) = Hash::view(stored).deadline(name) {
                by_deadline.entry(deadline).or_default().push(name);
            }
        }
    }
    cx.log_as(&[&[b"HSET", key.bytes], pairs].concat());
    for (deadline, names) in by_deadline {
        let (deadline, count) = (deadline.to_string(), names.len().to_string());
        let start = [b"HPEXPIREAT", key.bytes, deadline.as_bytes(), b"FIELDS", count.as_bytes()];
        cx.log_as(&[&start, &names[..]].concat());
    }
}
