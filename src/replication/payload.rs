//! A snapshot as it arrives from a primary, up to its end and no further.

use std::io::{self, BufReader, Read};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::base::id::ID_LEN;

const BUFFER: usize = 128 << 10;

#[derive(Clone, Copy)]
pub enum Framing {
    Length(u64),
    /// It ends with this, and nothing follows until the replica has answered.
    Mark([u8; ID_LEN]),
}

impl Framing {
    pub fn parse(line: &str) -> Option<Self> {
        match line.strip_prefix("$EOF:") {
            Some(mark) => mark.as_bytes().try_into().ok().map(Self::Mark),
            None => line.strip_prefix('$')?.parse().ok().map(Self::Length),
        }
    }
}

/// It must be read into rooms that are longer than a mark.
pub struct Payload<'a, R> {
    source: R,
    framing: Framing,
    /// The last bytes to arrive, which may be the mark. So the snapshot's own last byte is given
    /// only once the whole mark has come.
    held: Vec<u8>,
    received: &'a AtomicU64,
}

impl<'a, R: Read> Payload<'a, R> {
    /// `source` fails rather than ends.
    pub fn buffered(source: R, framing: Framing, received: &'a AtomicU64) -> BufReader<Self> {
        BufReader::with_capacity(BUFFER, Self { source, framing, held: Vec::new(), received })
    }
}

impl<R: Read> Read for Payload<'_, R> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.framing {
            Framing::Length(0) => 0,
            Framing::Length(left) => {
                let most = room.len().min(usize::try_from(*left).unwrap_or(usize::MAX));
                self.source.read(&mut room[..most]).inspect(|&count| *left -= count as u64)?
            }
            Framing::Mark(mark) => loop {
                if self.held == *mark {
                    break 0;
                }
                let held = self.held.len();
                room[..held].copy_from_slice(&self.held);
                let filled = held + self.source.read(&mut room[held..])?;
                let count = filled.saturating_sub(ID_LEN);
                self.held = room[count..filled].into();
                if count > 0 {
                    break count;
                }
            },
        };
        self.received.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_ends_where_it_should_however_it_is_cut() {
        let (snapshot, mark) = ([b'a'; 90], [b'm'; ID_LEN]);
        for (framing, after) in [(Framing::Mark(mark), mark), (Framing::Length(90), [b'x'; ID_LEN])]
        {
            let sent = [&snapshot[..], &after].concat();
            for cut in 1..sent.len() {
                let (source, mut read) = (sent[..cut].chain(&sent[cut..]), Vec::new());
                io::copy(&mut Payload::buffered(source, framing, &AtomicU64::new(0)), &mut read)
                    .unwrap();
                assert_eq!(read, snapshot);
            }
        }
    }
}
