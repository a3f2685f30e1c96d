//! The longest common subsequence of two strings, found 64 bytes at a time.

use std::ops::Range;

use crate::command;
use crate::engine::{Args, Categories, Engine, Family, keys};
use crate::resp::{Error, Reply, Result};
use crate::types::string::Text;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "string", categories: Categories::STRING, commands: &[
    command!("lcs", -3, [READONLY], [keys(1, 1, 1, "RO access")], lcs,
        "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
        "Finds the longest subsequence that two strings share."),
]};

fn lcs(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let [first, second] = [args.key()?, args.key()?].map(|key| cx.db.read::<Text>(key));
    let (Ok(first), Ok(second)) = (first, second) else {
        return Err(Error::new("The specified keys must contain string values"));
    };
    let (first, second) = (first.unwrap_or_default(), second.unwrap_or_default());
    let (mut only_len, mut indexes, mut with_lens, mut shortest) = (false, false, false, 0);
    while !args.is_empty() {
        if args.keyword("LEN") {
            only_len = true;
        } else if args.keyword("IDX") {
            indexes = true;
        } else if args.keyword("WITHMATCHLEN") {
            with_lens = true;
        } else if args.keyword("MINMATCHLEN") {
            shortest = args.integer()?.max(0) as usize;
        } else {
            return Err(Error::Syntax);
        }
    }
    if only_len && indexes {
        return Err(Error::new("If you want both the length and indexes, please just use IDX."));
    }
    // Redis's bound, for a table of four bytes a cell. Here it bounds the time.
    if (first.len() + 1).saturating_mul(second.len() + 1) > cx.config.longest_string() / 4 {
        return Err(Error::new(
            "Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len",
        ));
    }
    cx.workroom()
        .afford((first.len() + 1 + first.len().min(256)) * second.len().div_ceil(64) * 8)?;
    let runs = common_runs(first, second);
    let len = runs.iter().map(|[run, _]| run.len()).sum();
    if indexes {
        let shown: Vec<_> = runs.into_iter().filter(|[run, _]| run.len() >= shortest).collect();
        reply_indexes(&mut cx.reply, &shown, with_lens, len);
    } else if only_len {
        cx.reply.count(len);
    } else {
        cx.reply.bulk(
            runs.into_iter().rev().flat_map(|[run, _]| &first[run]).copied().collect::<Vec<_>>(),
        );
    }
    Ok(())
}

fn reply_indexes(reply: &mut Reply, runs: &[[Range<usize>; 2]], with_lens: bool, len: usize) {
    reply.map(2);
    reply.bulk("matches");
    reply.array(runs.len());
    for places in runs {
        reply.array(2 + usize::from(with_lens));
        for place in places {
            reply.array(2);
            reply.count(place.start);
            reply.count(place.end - 1);
        }
        if with_lens {
            reply.count(places[0].len());
        }
    }
    reply.bulk("len");
    reply.count(len);
}

/// The unbroken runs of the subsequence, last first, with their place in each string.
fn common_runs(first: &[u8], second: &[u8]) -> Vec<[Range<usize>; 2]> {
    if first.is_empty() || second.is_empty() {
        return Vec::new();
    }
    let words = second.len().div_ceil(64);
    let mut places: [Vec<u64>; 256] = std::array::from_fn(|_| Vec::new());
    first.iter().for_each(|&byte| places[usize::from(byte)].resize(words, 0));
    for (index, &byte) in second.iter().enumerate() {
        if let Some(word) = places[usize::from(byte)].get_mut(index / 64) {
            *word |= 1 << (index % 64);
        }
    }
    // Bit j of row i is clear where byte j of `second` lengthens the answer for `first[..i]`.
    let mut rows = Vec::with_capacity((first.len() + 1) * words);
    rows.resize(words, u64::MAX);
    for (row, &byte) in first.iter().enumerate() {
        let mut carry = false;
        for (index, &equal) in places[usize::from(byte)].iter().enumerate() {
            let above = rows[row * words + index];
            let sum;
            (sum, carry) = above.carrying_add(above & equal, carry);
            rows.push(sum | above & !equal);
        }
    }
    let (mut i, mut j) = (first.len(), second.len());
    let mut runs: Vec<[Range<usize>; 2]> = Vec::new();
    while i > 0 && j > 0 {
        if first[i - 1] == second[j - 1] {
            match runs.last_mut() {
                Some([a, b]) if (a.start, b.start) == (i, j) => (a.start, b.start) = (i - 1, j - 1),
                _ => runs.push([i - 1..i, j - 1..j]),
            }
            (i, j) = (i - 1, j - 1);
        } else if rows[i * words + (j - 1) / 64] >> ((j - 1) % 64) & 1 == 0 {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    runs
}
