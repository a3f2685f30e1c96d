//! The levels above the base. Each stop on them leads to one node a level down, and counts the
//! members that it spans.
//!
//! Invariants: a stop's fence is after every member of the stops before it, and not after any of its
//! own. A node's first fence equals that of the stop that leads to it. Only a top node may be empty.

use arrayvec::ArrayVec;

use super::base::{self, Base, Slot};
use super::boxed::Boxed;
use super::order::{Probe, Summary};
use super::{Member, prefetch_all};
use crate::base::memory::prefetch;
use crate::base::slab::Mover;
use crate::collections::record::Record;

const CAPACITY: usize = 32;

/// A score, and as much of a name as it takes to tell two nodes apart.
type Fence = Record<f64, false>;

pub enum Node {
    Base(Base),
    Express(Boxed<Express>),
}

/// Parallel arrays, so that a search loads only what it compares.
#[derive(Default)]
#[repr(C, align(64))]
pub struct Express {
    summaries: ArrayVec<Summary, CAPACITY>,
    spans: ArrayVec<u32, CAPACITY>,
    stops: ArrayVec<Stop, CAPACITY>,
}

struct Stop {
    fence: Fence,
    below: Node,
}

/// The stop to take on each level, a byte each, with the top level's lowest.
#[derive(Clone, Copy, Default)]
pub struct Route(u64);

impl Route {
    #[inline]
    fn next_stop(&mut self) -> usize {
        let stop = self.0 as u8;
        self.0 >>= 8;
        stop.into()
    }
}

/// Where a search ended.
pub struct Found<'a> {
    pub base: &'a Base,
    /// How many members come before that node.
    pub passed: usize,
    pub route: Route,
}

impl Default for Node {
    fn default() -> Self {
        Self::Base(Base::default())
    }
}

impl Node {
    /// Goes down by the stops that `choose` picks, given the members passed so far. The base node
    /// is not read, only asked for, so that the caller's next work overlaps that cache miss.
    #[inline(always)]
    fn descend(&self, choose: impl Fn(&Express, usize) -> usize) -> Found<'_> {
        let (mut node, mut passed, mut route, mut shift) = (self, 0, 0, 0);
        loop {
            match node {
                Self::Express(express) => {
                    prefetch_all(&raw const express.summaries);
                    prefetch_all(&raw const express.spans);
                    let stop = choose(express, passed);
                    node = &express.stops[stop].below;
                    passed += express.spans.iter().take(stop).sum::<u32>() as usize;
                    (route, shift) = (route | (stop as u64) << shift, shift + 8);
                }
                Self::Base(base) => {
                    base.prefetch();
                    return Found { base, passed, route: Route(route) };
                }
            }
        }
    }

    #[inline(always)]
    pub fn find(&self, probe: &Probe) -> Found<'_> {
        self.descend(|express, _| express.stop_for(probe))
    }

    /// Finds the node of the member at `rank`, or the last node.
    #[inline]
    pub fn find_rank(&self, rank: usize) -> Found<'_> {
        self.descend(|express, mut passed| {
            let is_passed = |&&span: &&u32| {
                passed += span as usize;
                passed <= rank
            };
            express.spans[..express.spans.len() - 1].iter().take_while(is_passed).count()
        })
    }

    pub fn base_mut(&mut self, mut route: Route) -> &mut Base {
        match self {
            Self::Base(base) => base,
            Self::Express(express) => express.stops[route.next_stop()].below.base_mut(route),
        }
    }

    /// Moves the nodes and fences along a route, where that helps to empty a page.
    pub fn compact(&mut self, mut route: Route, mover: &mut Mover) {
        match self {
            Self::Base(base) => base.compact(mover),
            Self::Express(express) => {
                express.compact(mover);
                let stop = &mut express.stops[route.next_stop()];
                stop.fence.compact(mover);
                stop.below.compact(route, mover);
            }
        }
    }

    /// Adds a member to the list of which this is the top node.
    #[inline]
    pub fn insert(&mut self, route: Route, slot: Slot, probe: &Probe) {
        self.add(route, 1, |base| base.insert(slot, probe));
    }

    /// Lets `add` put `count` members in one base node, and return its successor if it splits.
    #[inline]
    pub fn add(&mut self, route: Route, count: usize, add: impl FnOnce(&mut Base) -> Option<Base>) {
        if let Some(successor) = self.add_below(route, count as u32, add) {
            let mut top = Boxed::new(Express::default());
            let first = std::mem::take(self);
            let fence = first.fence_before(&successor);
            top.insert(0, Record::new(f64::NEG_INFINITY, &[], &[]), first);
            top.insert(1, fence, successor);
            *self = Self::Express(top);
        }
    }

    /// If the node splits, returns its new successor.
    fn add_below(
        &mut self,
        mut route: Route,
        count: u32,
        add: impl FnOnce(&mut Base) -> Option<Base>,
    ) -> Option<Self> {
        let express = match self {
            Self::Base(base) => return add(base).map(Self::Base),
            Self::Express(express) => express,
        };
        let stop = route.next_stop();
        express.spans[stop] += count;
        let successor = express.stops[stop].below.add_below(route, count, add)?;
        express.add_after(stop, successor)
    }

    /// Lets `remove` take members from one base node of the list of which this is the top node.
    /// Returns whether nodes were rearranged, after which earlier routes are wrong.
    #[inline]
    pub fn remove(&mut self, route: Route, count: usize, remove: impl FnOnce(&mut Base)) -> bool {
        let rearranged = self.remove_below(route, count as u32, remove);
        if let Self::Express(top) = self
            && top.stops.len() == 1
        {
            *self = top.remove(0);
        }
        rearranged
    }

    fn remove_below(
        &mut self,
        mut route: Route,
        count: u32,
        remove: impl FnOnce(&mut Base),
    ) -> bool {
        let express = match self {
            Self::Base(base) => {
                remove(base);
                return false;
            }
            Self::Express(express) => express,
        };
        let stop = route.next_stop();
        express.spans[stop] -= count;
        let below = &mut express.stops[stop].below;
        let rearranged = below.remove_below(route, count, remove);
        // Well under half, so that a node which has just split is not merged again at once.
        let is_sparse = below.len() < below.capacity() * 3 / 8;
        if is_sparse {
            express.even_out(stop.saturating_sub(1));
        }
        rearranged || is_sparse
    }

    /// Frees the last node above the base and all that it leads to. Returns how many base nodes.
    pub fn release_some(&mut self) -> usize {
        let Self::Express(express) = self else { return 0 };
        let mut released = 0;
        while let Some(stop) = express.stops.last_mut() {
            match stop.below.release_some() {
                0 => released += usize::from(express.stops.pop().is_some()),
                deeper => return released + deeper,
            }
        }
        released
    }

    /// The bytes of this node and those below, if all are like the first `samples` on each level.
    pub fn footprint(&self, samples: usize) -> usize {
        let Self::Express(express) = self else { return Base::FOOTPRINT };
        let sampled = samples.clamp(1, express.stops.len());
        let size = |stop: &Stop| stop.fence.footprint() + stop.below.footprint(samples);
        let below: usize = express.stops[..sampled].iter().map(size).sum();
        Boxed::<Express>::FOOTPRINT + below * express.stops.len() / sampled
    }

    #[inline]
    fn len(&self) -> usize {
        match self {
            Self::Base(base) => base.slots().len(),
            Self::Express(express) => express.stops.len(),
        }
    }

    #[inline]
    fn capacity(&self) -> usize {
        match self {
            Self::Base(_) => base::CAPACITY,
            Self::Express(_) => CAPACITY,
        }
    }

    fn span(&self) -> u32 {
        match self {
            Self::Base(base) => base.slots().len() as u32,
            Self::Express(express) => express.spans.iter().sum(),
        }
    }

    fn fence_before(&self, successor: &Self) -> Fence {
        match (self, successor) {
            (_, Self::Express(successor)) => successor.stops[0].fence.duplicate(),
            (Self::Base(base), Self::Base(successor)) => {
                let last = base.slots()[self.len() - 1].member();
                fence_between(last, successor.slots()[0].member())
            }
            _ => unreachable!("neighbours are on the same level"),
        }
    }
}

fn fence_between(before: &Member, after: &Member) -> Fence {
    let shared = before.key().iter().zip(after.key()).take_while(|(a, b)| a == b).count();
    let len = if before.head() == after.head() { shared + 1 } else { 0 };
    Record::new(after.head(), &after.key()[..len], &[])
}

impl Express {
    /// The last stop whose fence is not after `probe`.
    #[inline(always)]
    fn stop_for(&self, probe: &Probe) -> usize {
        let summaries = &self.summaries[1..];
        let last = summaries.partition_point(|summary| !probe.summary.is_before(summary));
        if self.summaries[last] == probe.summary { self.stop_by_name(probe, last) } else { last }
    }

    /// Decides among the stops up to `last` whose summaries equal the probe's.
    fn stop_by_name(&self, probe: &Probe, last: usize) -> usize {
        let first = self.summaries[1..=last].partition_point(|one| one.is_before(&probe.summary));
        let unsure = &self.stops[first + 1..=last];
        unsure.iter().for_each(|stop| prefetch::<Member>(&*stop.fence));
        first + unsure.partition_point(|stop| probe.compare(&stop.fence).is_ge())
    }

    fn insert(&mut self, index: usize, fence: Fence, below: Node) {
        self.summaries.insert(index, Probe::at(&fence).summary);
        self.spans.insert(index, below.span());
        self.stops.insert(index, Stop { fence, below });
    }

    fn remove(&mut self, index: usize) -> Node {
        self.summaries.remove(index);
        self.spans.remove(index);
        self.stops.remove(index).below
    }

    /// Adds a stop for the node that split from the one below `stop`. If this node splits in turn,
    /// returns its new successor.
    #[cold]
    fn add_after(&mut self, stop: usize, below: Node) -> Option<Node> {
        const HALF: usize = CAPACITY / 2;
        self.spans[stop] -= below.span();
        let fence = self.stops[stop].below.fence_before(&below);
        if !self.stops.is_full() {
            self.insert(stop + 1, fence, below);
            return None;
        }
        let mut successor = Boxed::new(Self::default());
        self.share(&mut successor, HALF);
        match stop.checked_sub(HALF) {
            None => self.insert(stop + 1, fence, below),
            Some(stop) => successor.insert(stop + 1, fence, below),
        }
        Some(Node::Express(successor))
    }

    /// Moves stops to or from `successor`, so that this node has `kept` of them.
    fn share(&mut self, successor: &mut Self, kept: usize) {
        share(&mut self.summaries, &mut successor.summaries, kept);
        share(&mut self.spans, &mut successor.spans, kept);
        share(&mut self.stops, &mut successor.stops, kept);
    }

    /// Merges the nodes below `stop` and the next stop if that leaves room, or else levels them.
    #[cold]
    fn even_out(&mut self, stop: usize) {
        let mut second = self.remove(stop + 1);
        let first = &mut self.stops[stop].below;
        let total = first.len() + second.len();
        let kept = if total <= first.capacity() * 7 / 8 { total } else { total / 2 };
        match (&mut *first, &mut second) {
            (Node::Base(first), Node::Base(second)) => first.share(second, kept),
            (Node::Express(first), Node::Express(second)) => first.share(second, kept),
            _ => unreachable!("neighbours are on the same level"),
        }
        self.spans[stop] = first.span();
        if kept < total {
            let fence = first.fence_before(&second);
            self.insert(stop + 1, fence, second);
        }
    }
}

fn share<T>(first: &mut ArrayVec<T, CAPACITY>, second: &mut ArrayVec<T, CAPACITY>, kept: usize) {
    if kept >= first.len() {
        first.extend(second.drain(..kept - first.len()));
    } else {
        let moved = first.len() - kept;
        second.extend(first.drain(kept..));
        second.rotate_right(moved);
    }
}
