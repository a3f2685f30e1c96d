//! A window on a long run of bytes, which many readers share. Each keeps its own offset.

use std::collections::VecDeque;

use crate::base::memory::Uncounted;

const BLOCK: usize = 128 << 10;

pub struct Backlog {
    /// All but the last are full.
    blocks: VecDeque<Vec<u8>>,
    spare: Option<Vec<u8>>,
    /// The offsets of the first block, of the first byte that may be read, and after the last.
    base: u64,
    start: u64,
    end: u64,
    uncounted: Uncounted,
}

impl Backlog {
    pub fn starting_at(offset: u64) -> Self {
        let (blocks, uncounted) = Default::default();
        Self { blocks, spare: None, base: offset, start: offset, end: offset, uncounted }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn footprint(&self) -> usize {
        (self.blocks.len() + usize::from(self.spare.is_some())) * BLOCK
    }

    pub fn append(&mut self, mut bytes: &[u8]) {
        self.end += bytes.len() as u64;
        while !bytes.is_empty() {
            if self.blocks.back().is_none_or(|block| block.len() == BLOCK) {
                let block = self.spare.take().unwrap_or_else(|| Vec::with_capacity(BLOCK));
                self.blocks.push_back(block);
                self.uncounted.set(self.footprint());
            }
            let block = self.blocks.back_mut().expect("there is one with room");
            let (now, later) = bytes.split_at(bytes.len().min(BLOCK - block.len()));
            block.extend_from_slice(now);
            bytes = later;
        }
    }

    /// Some of the bytes from `offset` on, which lies in the window. Empty only at the end.
    pub fn piece_at(&self, offset: u64) -> &[u8] {
        let place = (offset - self.base) as usize;
        self.blocks.get(place / BLOCK).map_or(&[], |block| &block[place % BLOCK..])
    }

    pub fn forget_before(&mut self, offset: u64) {
        self.start = offset.clamp(self.start, self.end);
        while self.base + BLOCK as u64 <= self.start {
            self.base += BLOCK as u64;
            self.spare = self.blocks.pop_front();
            self.spare.iter_mut().for_each(Vec::clear);
            self.uncounted.set(self.footprint());
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_gives_back_what_was_added_and_holds_little_more() {
        let (mut random, first) = (SmallRng::seed_from_u64(1), 77);
        let (mut backlog, mut model) = (Backlog::starting_at(first), Vec::new());
        for round in 0..200 {
            let len = [0, 1, BLOCK, random.random_range(0..3 * BLOCK)][random.random_range(0..4)];
            backlog.append(&vec![round; len]);
            model.extend(vec![round; len]);
            backlog.forget_before(random.random_range(backlog.start()..=backlog.end()));
            let mut read = Vec::new();
            while let piece @ [_, ..] = backlog.piece_at(backlog.start() + read.len() as u64) {
                read.extend_from_slice(piece);
            }
            assert!(read == model[(backlog.start() - first) as usize..]);
            assert!(backlog.footprint() < read.len() + 3 * BLOCK);
        }
    }
}
