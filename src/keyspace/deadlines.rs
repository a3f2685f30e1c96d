//! Where in a table's hash order something is due to expire.
//!
//! The order is cut into zones of a few dozen keys, and each zone keeps a time no later than its
//! earliest deadline. That costs a quarter of a byte a key, and a sweep reads only the zones that
//! are due. Zones come in groups, which are refined one at a time as the table grows.

use std::ops::Range;

use crate::base::clock::Millis;
use crate::collections::table::POSITIONS;

const GROUPS: usize = 256;
const GROUP_WIDTH: u64 = POSITIONS / GROUPS as u64;
const MOST_KEYS_IN_ZONE: usize = 64;
const NEVER: Millis = Millis::MAX;

/// What the index keeps for a key's deadline, so that even the latest marks its zone.
#[inline]
pub fn noted(deadline: Millis) -> Millis {
    deadline.min(NEVER - 1)
}

#[derive(Clone)]
struct Group {
    earliest: Millis,
    /// A power of two of them.
    zones: Vec<Millis>,
}

impl Group {
    #[inline]
    fn zone(&self, position: u64) -> usize {
        (position % GROUP_WIDTH * self.zones.len() as u64 / GROUP_WIDTH) as usize
    }

    #[inline]
    fn fit(&mut self, keys: usize) {
        while self.zones.len() * GROUPS * MOST_KEYS_IN_ZONE < keys {
            self.zones = self.zones.iter().flat_map(|&earliest| [earliest; 2]).collect();
        }
    }
}

#[derive(Default)]
pub struct DeadlineIndex {
    /// Empty until the first deadline.
    groups: Vec<Group>,
    /// How far the current pass of the sweep has come.
    cursor: u64,
}

impl DeadlineIndex {
    /// Records a deadline at `position` in a table of `keys`.
    #[inline]
    pub fn note(&mut self, position: u64, deadline: Millis, keys: usize) {
        if self.groups.is_empty() {
            self.groups = vec![Group { earliest: NEVER, zones: vec![NEVER] }; GROUPS];
        }
        let group = &mut self.groups[(position / GROUP_WIDTH) as usize];
        group.fit(keys);
        let zone = group.zone(position);
        group.zones[zone] = group.zones[zone].min(deadline);
        group.earliest = group.earliest.min(deadline);
    }

    /// The first zone from `position` on that may hold a deadline. It is forgotten as by `take_due`.
    pub fn take_noted(&mut self, mut position: u64, keys: usize) -> Option<Range<u64>> {
        while let Some(group) = self.groups.get_mut((position / GROUP_WIDTH) as usize) {
            let start = position - position % GROUP_WIDTH;
            // While the sweep is within a group, the group's time covers only a part of it.
            if group.earliest != NEVER || (start..start + GROUP_WIDTH).contains(&self.cursor) {
                group.fit(keys);
                let (first, width) = (group.zone(position), GROUP_WIDTH / group.zones.len() as u64);
                if let Some(zone) = (first..group.zones.len()).find(|&at| group.zones[at] != NEVER)
                {
                    group.zones[zone] = NEVER;
                    return Some(start + zone as u64 * width..start + (zone as u64 + 1) * width);
                }
                group.earliest = group.zones.iter().copied().fold(NEVER, Millis::min);
            }
            position = start + GROUP_WIDTH;
        }
        None
    }

    /// The next zone that is due, or `None` at the end of a pass. The zone is forgotten: the caller
    /// notes the earliest deadline that stays in it.
    pub fn take_due(&mut self, now: Millis, keys: usize) -> Option<Range<u64>> {
        while let Some(group) = self.groups.get_mut((self.cursor / GROUP_WIDTH) as usize) {
            if self.cursor.is_multiple_of(GROUP_WIDTH) {
                if group.earliest >= now {
                    self.cursor += GROUP_WIDTH;
                    continue;
                }
                group.earliest = NEVER;
            }
            group.fit(keys);
            let width = GROUP_WIDTH / group.zones.len() as u64;
            let first = group.zone(self.cursor);
            for earliest in &mut group.zones[first..] {
                self.cursor += width;
                if *earliest < now {
                    *earliest = NEVER;
                    return Some(self.cursor - width..self.cursor);
                }
                group.earliest = group.earliest.min(*earliest);
            }
        }
        self.cursor = 0;
        None
    }
}
