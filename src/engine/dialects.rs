//! Forms that the logs of Redis and Valkey may hold and Ochre's commands do not take, with the
//! nearest that they do. docs/rdb.md says what is lost by each.

use std::sync::LazyLock;

use crate::base::integer;
use crate::types::hash::Hash;

pub(super) struct Translation<'a> {
    /// None if there is nothing to run.
    pub words: Vec<&'a [u8]>,
    /// What is lost, for a warning.
    pub loss: Option<&'static str>,
}

const PRODUCERS: &str = "what streams remember of idempotent producers is left out";
const FAR_DEADLINE: &str = "field deadlines after the year 4199 become that limit";

pub(super) fn translate<'a>(words: &[&'a [u8]]) -> Option<Translation<'a>> {
    static LATEST: LazyLock<String> = LazyLock::new(|| Hash::LATEST_DEADLINE.to_string());
    let is = |at: usize, name: &str| {
        words.get(at).is_some_and(|word| word.eq_ignore_ascii_case(name.as_bytes()))
    };
    let clamped = |at: usize| {
        let is_far = integer::parse(words.get(at)?)? > Hash::LATEST_DEADLINE;
        is_far.then(|| [&words[..at], &[LATEST.as_bytes()], &words[at + 1..]].concat())
    };
    let (words, loss) = match &words.first()?.to_ascii_lowercase()[..] {
        b"xcfgset" | b"xidmprecord" => (Vec::new(), Some(PRODUCERS)),
        b"xadd" | b"xtrim" => return stream_options(words),
        // Valkey takes any word in the place of FIELDS.
        b"hgetdel" | b"hpersist" => {
            ([words.get(..2)?, &[b"FIELDS"], words.get(3..)?].concat(), None)
        }
        // It changes at most how a HyperLogLog is encoded.
        b"pfdebug" => (Vec::new(), None),
        b"hpexpireat" => (clamped(2)?, Some(FAR_DEADLINE)),
        b"hsetex" => {
            (clamped((2..words.len()).find(|&at| is(at, "PXAT"))? + 1)?, Some(FAR_DEADLINE))
        }
        _ => return None,
    };
    Some(Translation { words, loss })
}

/// Leaves out the options for producers, and a LIMIT, which the peers keep beside a trim that they
/// have made exact and then ignore.
fn stream_options<'a>(words: &[&'a [u8]]) -> Option<Translation<'a>> {
    let (mut kept, mut rest, mut loss) = (words.get(..2)?.to_vec(), &words[2..], None);
    while let Some(option) = rest.first() {
        let (len, is_kept) = match &option.to_ascii_uppercase()[..] {
            b"LIMIT" | b"IDMPAUTO" => (2, false),
            b"IDMP" => (3, false),
            b"MAXLEN" | b"MINID" => {
                (if matches!(*rest.get(1)?, b"=" | b"~") { 3 } else { 2 }, true)
            }
            b"NOMKSTREAM" | b"KEEPREF" | b"DELREF" | b"ACKED" => (1, true),
            _ => (rest.len(), true),
        };
        let taken = rest.split_off(..len)?;
        if is_kept {
            kept.extend(taken);
        } else if !option.eq_ignore_ascii_case(b"LIMIT") {
            loss = Some(PRODUCERS);
        }
    }
    Some(Translation { words: kept, loss })
}
