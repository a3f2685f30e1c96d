//! When keys will expire, over the next day, and the spikes in that.

use super::prefix::MOST_LEVELS;
use crate::base::clock::Millis;

pub const STEP_MILLIS: Millis = 10_000;
const STEPS: usize = 24 * 360;
/// A spike is this many steps wide.
const WIDTH: usize = 3;
pub(super) const SPIKE_MILLIS: Millis = WIDTH as Millis * STEP_MILLIS;
const LEAST_KEYS: f64 = 1000.0;
const LEAST_SHARE: f64 = 0.05;
/// How many times more keys expire in a spike than in as long a time before it, and after it.
const LEAST_HEIGHT: u32 = 4;

/// A place in a calendar.
pub(super) type Step = u16;

/// A majority vote among the slots of the prefixes at one level.
#[derive(Clone, Copy, Default)]
struct Vote {
    slot: u32,
    lead: u32,
}

/// The deadlines of the keys that a census has met.
pub(super) struct Calendar {
    pub start: Millis,
    pub counts: Vec<u32>,
    votes: Vec<[Vote; MOST_LEVELS]>,
}

pub(super) struct Spike {
    pub start: Millis,
    /// When its fullest step starts.
    pub peak: Millis,
    pub keys: f64,
    /// The longest prefix that most of its keys share.
    pub prefix: Option<Vec<u8>>,
}

impl Calendar {
    pub fn new() -> Self {
        Self { start: 0, counts: vec![0; STEPS], votes: vec![Default::default(); STEPS] }
    }

    pub fn restart(&mut self, now: Millis) {
        self.start = now;
        for (count, votes) in self.counts.iter_mut().zip(&mut self.votes) {
            if std::mem::take(count) > 0 {
                *votes = Default::default();
            }
        }
    }

    /// `None` for a deadline outside the day.
    pub fn step_of(&self, deadline: Millis) -> Option<Step> {
        let step = Step::try_from((deadline - self.start).div_euclid(STEP_MILLIS)).ok();
        step.filter(|&step| usize::from(step) < STEPS)
    }

    /// `slots` are those of the key's prefixes, by level.
    pub fn add(&mut self, step: Step, slots: [Option<usize>; MOST_LEVELS]) {
        let step = usize::from(step);
        self.counts[step] += 1;
        for (vote, slot) in self.votes[step].iter_mut().zip(slots) {
            match slot {
                Some(slot) if vote.lead == 0 || vote.slot == slot as u32 => {
                    *vote = Vote { slot: slot as u32, lead: vote.lead + 1 };
                }
                _ => vote.lead = vote.lead.saturating_sub(1),
            }
        }
    }

    /// Each key met stands for `weight` of all the `keys`. `name` gives the prefix in a slot.
    pub fn spikes(&self, weight: f64, keys: f64, name: impl Fn(usize) -> Vec<u8>) -> Vec<Spike> {
        let sum = |from: usize, to: usize| self.counts[from..to.min(STEPS)].iter().sum::<u32>();
        let time = |step: usize| self.start + step as Millis * STEP_MILLIS;
        let least = (LEAST_KEYS.max(keys * LEAST_SHARE) / weight) as u32;
        let (mut spikes, mut step) = (Vec::new(), 0);
        while step + 2 * WIDTH <= STEPS {
            let (end, count) = (step + WIDTH, sum(step, step + WIDTH));
            let beside = || sum(step.saturating_sub(WIDTH), step).max(sum(end, end + WIDTH));
            if count < least.max(1) || count < LEAST_HEIGHT * beside() {
                step += 1;
                continue;
            }
            let peak = (step..end).max_by_key(|&step| self.counts[step]).unwrap_or(step);
            let winner = self.votes[peak].iter().rfind(|vote| vote.lead * 2 >= self.counts[peak]);
            spikes.push(Spike {
                start: time(step),
                peak: time(peak),
                keys: f64::from(count) * weight,
                prefix: winner.map(|vote| name(vote.slot as usize)),
            });
            step = end;
        }
        spikes
    }
}

/// The deadlines that writes are setting now. Short-lived keys that are replaced all the time look
/// like a spike in any one census, and this tells them from one.
pub(super) struct Inflow(Vec<f32>);

impl Inflow {
    pub fn new() -> Self {
        Self(vec![0.0; STEPS])
    }

    fn index(time: Millis) -> usize {
        (time / STEP_MILLIS) as usize % STEPS
    }

    pub fn add(&mut self, deadline: Millis, now: Millis, weight: f64) {
        if deadline - now < STEPS as Millis * STEP_MILLIS {
            self.0[Self::index(deadline)] += weight as f32;
        }
    }

    /// Called each second.
    pub fn fade(&mut self) {
        self.0.iter_mut().for_each(|count| *count = if *count < 0.01 { 0.0 } else { *count / 3.0 });
    }

    /// Whether writes at the present rate would make half of the spike in the time that it lasts.
    pub fn explains(&self, spike: &Spike) -> bool {
        let times = (0..3 * WIDTH as Millis).map(|step| spike.start + step * STEP_MILLIS);
        let each_second: f32 = times.map(|time| self.0[Self::index(time - STEP_MILLIS)]).sum();
        f64::from(each_second) * (SPIKE_MILLIS / 1000) as f64 >= spike.keys / 2.0
    }
}
