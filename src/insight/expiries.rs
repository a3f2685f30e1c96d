//! When keys will expire, over the next day, and the spikes in that.

use std::ops::Range;

use crate::base::clock::Millis;

pub const STEP_MILLIS: Millis = 10_000;
const STEP_SECONDS: usize = STEP_MILLIS as usize / 1000;
/// An hour over a day, since a day is a common TTL.
const STEPS: usize = 25 * 360;
const SECONDS: usize = STEPS * STEP_SECONDS;
/// The seconds that a spike may last. The narrow ones stand out beside other spikes and steady expiry.
const WIDTHS: [usize; 7] = [2, 3, 5, 8, 12, 20, 30];
const WIDEST: usize = WIDTHS[WIDTHS.len() - 1];
/// A wide spike is so many times further off than it is wide. So TTLs that vary by a fifth make none.
const LEAST_DISTANCE_IN_WIDTHS: usize = 10;
/// A bulk load with one TTL may well take so many seconds.
const WIDEST_NARROW: usize = 5;
/// How many times more keys expire in a spike than in as long a time before it, and after it.
const LEAST_HEIGHT: u32 = 4;

/// A place in a calendar.
pub(super) type Second = u32;

/// The deadlines of the keys that a census has met.
pub(super) struct Calendar {
    /// A whole second, so that a deadline is rounded alike in every calendar.
    pub start: Millis,
    pub steps: Vec<u32>,
    seconds: Vec<u32>,
}

#[derive(Clone)]
pub(super) struct Spike {
    pub time: Range<Millis>,
    /// The mean of its deadlines.
    pub middle: Millis,
    pub samples: u32,
}

impl Spike {
    pub fn width(&self) -> Millis {
        self.time.end - self.time.start
    }

    pub fn overlaps(&self, time: &Range<Millis>) -> bool {
        self.time.start < time.end && time.start < self.time.end
    }
}

pub(super) fn step_of(second: Second) -> usize {
    second as usize / STEP_SECONDS
}

impl Calendar {
    pub fn new() -> Self {
        Self { start: 0, steps: vec![0; STEPS], seconds: vec![0; SECONDS] }
    }

    pub fn restart(&mut self, now: Millis) {
        self.start = now - now % 1000;
        for (count, seconds) in self.steps.iter_mut().zip(self.seconds.chunks_mut(STEP_SECONDS)) {
            if std::mem::take(count) > 0 {
                seconds.fill(0);
            }
        }
    }

    /// Gives its place, or `None` for a deadline outside the calendar.
    pub fn add(&mut self, deadline: Millis) -> Option<Second> {
        let second = Second::try_from((deadline - self.start).div_euclid(1000)).ok()?;
        *self.seconds.get_mut(second as usize)? += 1;
        self.steps[step_of(second)] += 1;
        Some(second)
    }

    pub fn time(&self, second: usize) -> Millis {
        self.start + second as Millis * 1000
    }

    /// The spikes of at least so many samples, soonest first. Those `known` from an earlier calendar
    /// are still found when they have come too near for their width.
    pub fn spikes(&self, least: u32, known: &[Spike]) -> Vec<Spike> {
        let starts = self.crowded_seconds(least);
        let mut spikes = Vec::<Spike>::new();
        for width in WIDTHS {
            let time = |first: usize| self.time(first)..self.time(first + width);
            let is_far_enough = |first: usize| {
                let widths = if width <= WIDEST_NARROW { 1 } else { LEAST_DISTANCE_IN_WIDTHS };
                let is_known = |old: &Spike| {
                    old.overlaps(&time(first)) && old.width() >= width as Millis * 1000
                };
                first >= widths * width || known.iter().any(is_known)
            };
            let standing = starts.iter().filter_map(|&first| {
                Some((self.standing_out(first, width, least)?, first))
                    .filter(|_| is_far_enough(first))
            });
            let mut standing = Vec::from_iter(standing);
            standing.sort_by_key(|&(samples, _)| std::cmp::Reverse(samples));
            for (samples, first) in standing {
                if !spikes.iter().any(|spike| spike.overlaps(&time(first))) {
                    let counts = self.seconds[first..first + width].iter();
                    let offsets: Millis = (500..)
                        .step_by(1000)
                        .zip(counts)
                        .map(|(at, &n)| at * Millis::from(n))
                        .sum();
                    let middle = self.time(first) + offsets / Millis::from(samples);
                    spikes.push(Spike { time: time(first), middle, samples });
                }
            }
        }
        spikes.sort_by_key(|spike| spike.middle);
        spikes
    }

    /// The seconds from which so many samples might expire within the widest spike.
    fn crowded_seconds(&self, least: u32) -> Vec<usize> {
        let spans = self.steps[..step_of((SECONDS - WIDEST) as Second)]
            .windows(WIDEST / STEP_SECONDS + 1)
            .enumerate();
        let crowded = spans.filter(|(_, span)| span.iter().sum::<u32>() >= least);
        crowded.flat_map(|(step, _)| step * STEP_SECONDS..(step + 1) * STEP_SECONDS).collect()
    }

    /// The samples in a stretch of seconds, if they are many more than on either side of it.
    fn standing_out(&self, first: usize, width: usize, least: u32) -> Option<u32> {
        let sum = |from: usize, to: usize| self.seconds[from..to].iter().sum::<u32>();
        let end = first + width;
        let samples = Some(sum(first, end)).filter(|&samples| samples >= least)?;
        let beside = sum(first.saturating_sub(width), first).max(sum(end, end + width));
        (samples >= LEAST_HEIGHT * beside).then_some(samples)
    }
}
