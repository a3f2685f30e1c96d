//! Running a log's commands.

use super::feed::Feed;
use super::scan::Batch;
use super::{Cause, LoadError};
use crate::engine::Replay;

/// Commands, or as many as reach these bytes, that run between two looks at the clock.
const MOST_TOGETHER: usize = 512;
const MOST_BYTES_TOGETHER: u64 = 32 << 10;

/// Returns how many there were.
pub fn run(feed: &mut Feed, replay: &mut Replay, batch: &Batch) -> Result<u64, LoadError> {
    let (mut whole, unfinished) = batch.commands.split_at(batch.whole);
    let mut words = Vec::new();
    while let Some(first) = whole.first() {
        let near = &whole[..whole.len().min(MOST_TOGETHER)];
        let len = near.partition_point(|other| other.offset < first.offset + MOST_BYTES_TOGETHER);
        let group = whole.split_off(..len).expect("it has that many");
        words.clear();
        words.extend(batch.words(first.words.start..group[len - 1].words.end));
        let base = first.words.start;
        let commands = group.iter().map(|one| &words[one.words.start - base..one.words.end - base]);
        let commands: Vec<_> = commands.collect();
        feed.engine.replay(replay, &commands).map_err(|(index, error)| {
            let error = String::from_utf8_lossy(error.text());
            failed(feed, group[index].offset, commands[index], &error)
        })?;
        feed.offset = group[len - 1].offset;
        feed.worked(MOST_BYTES_TOGETHER as usize)?;
    }
    // A damaged EXEC would make all that follows it look like one torn transaction.
    for command in unfinished {
        let words: Vec<_> = batch.words(command.words.clone()).collect();
        if feed.engine.table.resolve_logged(&words).is_none() {
            return Err(failed(feed, command.offset, &words, "ERR unknown command"));
        }
    }
    Ok(batch.whole as u64)
}

#[cold]
fn failed(feed: &Feed, offset: u64, words: &[&[u8]], error: &str) -> LoadError {
    let table = &feed.engine.table;
    let key = table.resolve_logged(words).and_then(|id| table[id].keys(words).next());
    let name = words[0][..words[0].len().min(64)].escape_ascii();
    let cause = Cause::Refused(format!("the command '{name}' failed: {error}"));
    LoadError { key: key.map(<[u8]>::to_vec), ..LoadError::at(offset, cause) }
}
