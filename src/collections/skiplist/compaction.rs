//! Moving a list's members and nodes out of sparse pages, a few at a time.

use std::mem;

use super::SkipList;
use super::base::Slot;
use super::order::Probe;
use crate::base::slab::Mover;
use crate::collections::table::POSITIONS;

/// What finding a member in the list costs, in blocks looked at.
const SEARCH: usize = 16;

impl SkipList {
    /// As [`Table::compact`](super::Table::compact). From `POSITIONS` on, the cursor is a rank, at
    /// which it goes on through the nodes.
    pub fn compact(&mut self, mut cursor: u64, mover: &mut Mover) -> Option<u64> {
        if cursor < POSITIONS {
            let next = self.members.compact(cursor, mover, |member, mover| {
                if member.should_move(mover) {
                    mover.spend(SEARCH);
                    let route = self.top.find(&Probe::at(member)).route;
                    let old = mem::replace(member, member.duplicate());
                    // SAFETY: as in `update`. The old member is freed once no slot holds it.
                    self.top.base_mut(route).replace(&old, unsafe { Slot::new(member) });
                }
            });
            cursor = next.unwrap_or(POSITIONS);
        }
        while !mover.is_spent() {
            let rank = (cursor - POSITIONS) as usize;
            if rank >= self.len() {
                return None;
            }
            let found = self.top.find_rank(rank);
            cursor = POSITIONS + (found.passed + found.base.slots().len()) as u64;
            self.top.compact(found.route, mover);
        }
        Some(cursor)
    }
}
