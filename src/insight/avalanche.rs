//! Which spikes of expiries are here to stay.
//!
//! Any one census shows spikes in healthy work: the latest writes of a steady flow, the latest of
//! frequent batches, or keys that a job will rewrite in time. Those move on, so a spike counts only
//! once it has stood still for a while.

use super::census::Survey;
use super::expiries::Spike;
use crate::base::clock::Millis;

const LEAST_KEYS: f64 = 1000.0;
const LEAST_SHARE: f64 = 0.05;
/// A spike must stand for as long as it is wide, within these bounds, or for a quarter of its time
/// left if that is less.
const SHORTEST_WAIT: Millis = 6000;
const LONGEST_WAIT: Millis = 12_000;
/// Its middle may stray by so much, or by a tenth of its width if that is more.
const LEAST_LEEWAY: Millis = 400;

#[derive(Clone)]
pub(super) struct Wave {
    pub spike: Spike,
    pub keys: f64,
    /// The longest prefix that most of its keys share.
    pub prefix: Option<Vec<u8>>,
    /// When it was first seen where it is, and its middle then.
    seen_at: Millis,
    first_middle: Millis,
    /// When it will have stood for long enough.
    due: Millis,
    is_avalanche: bool,
}

impl Wave {
    fn is_continued_by(&self, spike: &Spike) -> bool {
        let leeway = LEAST_LEEWAY.max(spike.width() / 10);
        self.spike.overlaps(&spike.time)
            && (self.is_avalanche || (spike.middle - self.first_middle).abs() <= leeway)
    }

    /// Whether it looks like the next batch of the work that made the other.
    fn succeeds(&self, other: &Self) -> bool {
        self.seen_at > other.seen_at
            && self.spike.middle > other.spike.middle
            && self.prefix == other.prefix
            && self.keys * 4.0 >= other.keys
    }
}

/// The spikes of the latest census, soonest first.
#[derive(Default)]
pub(super) struct Waves(Vec<Wave>);

impl Waves {
    pub fn avalanches(&self, now: Millis) -> impl Iterator<Item = &Wave> {
        self.0.iter().filter(move |wave| wave.is_avalanche && wave.spike.time.end > now)
    }

    /// Takes in a round that has just ended.
    pub fn update(&mut self, survey: &Survey, now: Millis) {
        let earlier = std::mem::take(&mut self.0);
        let mut waves = current_waves(survey, &earlier, now);
        let is_gone = |old: &&Wave| !waves.iter().any(|wave| wave.spike.overlaps(&old.spike.time));
        let gone = Vec::from_iter(earlier.iter().filter(is_gone));
        // Keys that were rewritten in time get longer, as the next rewrite is likely to be in time too.
        for old in gone.into_iter().filter(|old| old.spike.time.start > now) {
            for wave in waves.iter_mut().filter(|wave| wave.succeeds(old)) {
                let interval = wave.seen_at - old.seen_at;
                let next_rewrite = wave.seen_at + interval;
                let grace = interval.min((wave.spike.middle - next_rewrite) / 2);
                wave.due = wave.due.max(next_rewrite + grace);
            }
        }
        for index in 0..waves.len() {
            let successors = waves.iter().filter(|wave| wave.succeeds(&waves[index]));
            let due = successors.map(|wave| wave.due).fold(waves[index].due, Millis::max);
            let wave = &mut waves[index];
            wave.is_avalanche |= now >= due && now > wave.seen_at;
        }
        self.0 = waves;
    }
}

/// A wave for each spike of the survey. One that has not moved keeps its history.
fn current_waves(survey: &Survey, earlier: &[Wave], now: Millis) -> Vec<Wave> {
    let weight = survey.stretches as f64;
    let least = (LEAST_KEYS.max(survey.total.keys * LEAST_SHARE) / weight).ceil() as u32;
    let known = Vec::from_iter(earlier.iter().map(|wave| wave.spike.clone()));
    let waves = survey.calendar.spikes(least, &known).into_iter().map(|spike| {
        let (keys, prefix) = (f64::from(spike.samples) * weight, survey.main_prefix(&spike));
        match earlier.iter().find(|old| old.is_continued_by(&spike)) {
            Some(old) => Wave { spike, keys, prefix, ..*old },
            None => Wave {
                keys,
                prefix,
                seen_at: now,
                first_middle: spike.middle,
                due: now
                    + spike
                        .width()
                        .clamp(SHORTEST_WAIT, LONGEST_WAIT)
                        .min((spike.middle - now) / 4),
                is_avalanche: false,
                spike,
            },
        }
    });
    waves.collect()
}
