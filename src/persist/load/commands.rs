//! Running a log's commands.

use super::feed::Feed;
use super::scan::Batch;
use super::{Cause, LoadError, Loaded};
use crate::engine::Replay;
use crate::resp::Error;

/// Commands, or as many as reach these bytes, that run between two looks at the clock.
const MOST_TOGETHER: usize = 512;
const MOST_BYTES_TOGETHER: u64 = 32 << 10;

/// Whether a sound command has met other data than it did at first. It does after a script has kept
/// writes out of the log, and that must not cost the writes that follow.
fn met_other_data(error: &Error) -> bool {
    const STARTS: [&str; 9] = [
        "WRONGTYPE",
        "NOGROUP",
        "BUSYGROUP",
        "BUSYKEY",
        "ERR no such key",
        "ERR index out of range",
        "ERR hash value is not",
        "ERR The ID specified in X",
        "ERR The XGROUP subcommand requires the key",
    ];
    STARTS.iter().any(|start| error.text().starts_with(start.as_bytes()))
}

pub fn run(
    feed: &mut Feed,
    replay: &mut Replay,
    batch: &Batch,
    loaded: &mut Loaded,
) -> Result<(), LoadError> {
    let (mut whole, unfinished) = batch.commands.split_at(batch.whole);
    let mut words = Vec::new();
    while let Some(first) = whole.first() {
        let near = &whole[..whole.len().min(MOST_TOGETHER)];
        let len = near.partition_point(|other| other.offset < first.offset + MOST_BYTES_TOGETHER);
        let group = &whole[..len];
        words.clear();
        words.extend(batch.words(first.words.start..group[len - 1].words.end));
        let base = first.words.start;
        let commands = group.iter().map(|one| &words[one.words.start - base..one.words.end - base]);
        let commands: Vec<_> = commands.collect();
        let mut last = len - 1;
        if let Err((index, error)) = feed.engine.replay(replay, &commands) {
            let text = String::from_utf8_lossy(error.text());
            let failure = failed(feed, group[index].offset, commands[index], &text);
            if !met_other_data(&error) {
                return Err(failure);
            }
            loaded.skipped.get_or_insert((0, failure)).0 += 1;
            last = index;
        }
        (feed.offset, whole) = (group[last].offset, &whole[last + 1..]);
        feed.worked(MOST_BYTES_TOGETHER as usize)?;
    }
    // A damaged EXEC would make all that follows it look like one torn transaction.
    for command in unfinished {
        let words: Vec<_> = batch.words(command.words.clone()).collect();
        if feed.engine.table.resolve_logged(&words).is_none() {
            return Err(failed(feed, command.offset, &words, "ERR unknown command"));
        }
    }
    Ok(())
}

#[cold]
fn failed(feed: &Feed, offset: u64, words: &[&[u8]], error: &str) -> LoadError {
    let table = &feed.engine.table;
    let key = table.resolve_logged(words).and_then(|id| table[id].keys(words).next());
    let name = words[0][..words[0].len().min(64)].escape_ascii();
    let cause = Cause::Refused(format!("the command '{name}' failed: {error}"));
    LoadError { key: key.map(<[u8]>::to_vec), ..LoadError::at(offset, cause) }
}
