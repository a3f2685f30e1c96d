//! The last hour's figures, one point a second. The engine's thread writes, and HTTP's reads.

use crossbeam_skiplist::SkipMap;

use crate::base::clock::Millis;
use crate::base::histogram::Histogram;
use crate::base::memory;
use crate::engine::Engine;

const KEPT_SECONDS: i64 = 3600;

/// By Unix time in seconds.
pub type History = SkipMap<i64, Point>;

/// Counts are for each second.
pub struct Point {
    pub commands: f32,
    pub hits: f32,
    pub misses: f32,
    pub evictions: f32,
    pub expiries: f32,
    /// The median and the 99th percentile, if any command was timed.
    pub micros: Option<[f32; 2]>,
    pub memory: usize,
    pub clients: usize,
}

/// The totals when the last point was made.
#[derive(Default)]
pub struct Recorder {
    time: Millis,
    counts: [u64; 5],
    times: Histogram,
}

impl Recorder {
    /// Adds a point if a new second has begun.
    pub fn record(&mut self, engine: &Engine, history: &History) {
        let (time, keys) = (engine.db.now(), &engine.db.stats);
        let second = time / 1000;
        if second == self.time / 1000 {
            return;
        }
        let (commands, hits, misses) =
            (engine.stats.total_commands(), keys.hits.get(), keys.misses.get());
        let counts = [commands, hits, misses, keys.evicted_keys, keys.expired_keys];
        let mut times = Histogram::default();
        engine.stats.commands.iter().for_each(|command| times.absorb(&command.times));
        let last = std::mem::replace(self, Self { time, counts, times });
        // The system's time may have been set back.
        let future = history.range(second..);
        for point in history.range(..second - KEPT_SECONDS).chain(future) {
            point.remove();
        }
        if last.time == 0 || last.time > time {
            return;
        }
        let [commands, hits, misses, evictions, expiries] = std::array::from_fn(|index| {
            counts[index].saturating_sub(last.counts[index]) as f32 * 1000.0
                / (time - last.time) as f32
        });
        let times = self.times.since(&last.times);
        let micros = (times.total() > 0)
            .then(|| [50.0, 99.0].map(|percent| times.percentile(percent) as f32 / 1000.0));
        let (memory, clients) = (memory::used(), engine.clients.count());
        history.insert(
            second,
            Point { commands, hits, misses, evictions, expiries, micros, memory, clients },
        );
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::rc::Rc;

    use super::*;
    use crate::base::clock::Clock;
    use crate::config::Config;

    #[test]
    fn an_hour_of_rates_is_kept() {
        let nanos = Rc::new(Cell::new(0));
        let mut engine = Engine::new(Config::default(), &[], Clock::Manual(nanos.clone()), 1);
        let (mut recorder, history) = (Recorder::default(), History::default());
        for second in (2..=4000).step_by(2) {
            nanos.set(second * 1_000_000_000);
            engine.read_clock();
            engine.db.stats.evicted_keys += 10;
            recorder.record(&engine, &history);
        }
        assert_eq!((*history.front().unwrap().key(), history.len()), (400, 1801));
        assert!(history.iter().all(|point| point.value().evictions == 5.0));
    }
}
