//! How large a share of the commands is sampled, so that the work is bounded under any load.

use rand::RngExt;

use crate::engine::Engine;

/// The share of batches that are drawn is halved or doubled to keep a tick's samples in this range.
const FEWEST_SAMPLES: usize = 128;
const MOST_SAMPLES: usize = 384;
const RAREST_DRAW: u32 = 1 << 16;
/// While the reserve lasts, the share is halved only after so many samples. So a bulk load leaves it
/// high enough to see what comes straight after.
const RESERVE_STEP: usize = 8192;
const FULL_RESERVE: usize = 5 * RESERVE_STEP;
/// Coming down from drawing every batch takes thousands of samples, which a load that comes in bursts
/// must not pay for each.
const TICKS_BETWEEN_RESETS: u32 = 40;

pub(super) struct Pace {
    /// Since the last tick.
    samples: usize,
    /// Samples that quiet ticks did not use. A lasting load spends it once.
    reserve: usize,
    /// Taken from the running script or transaction.
    nested_samples: usize,
    commands_at_tick: u64,
    ticks_until_reset: u32,
}

impl Pace {
    pub fn start(engine: &mut Engine) -> Self {
        engine.draw_batches(1);
        let commands_at_tick = engine.stats.total_commands();
        Self {
            samples: 0,
            reserve: FULL_RESERVE,
            nested_samples: 0,
            commands_at_tick,
            ticks_until_reset: 0,
        }
    }

    /// How many commands one of a drawn batch stands for, or zero if it is passed over. A long script
    /// or transaction is thinned as it goes, since drawing fewer batches would not shorten it.
    pub fn weigh(&mut self, engine: &mut Engine, batch_weight: u32) -> f64 {
        if !engine.is_nested() {
            self.nested_samples = 0;
        }
        let one_in = 1 << (self.nested_samples / MOST_SAMPLES).min(RAREST_DRAW.ilog2() as usize);
        if batch_weight == 0 || one_in > 1 && !engine.random.random_ratio(1, one_in) {
            return 0.0;
        }
        self.nested_samples += usize::from(engine.is_nested());
        self.spend(engine);
        f64::from(batch_weight) * f64::from(one_in)
    }

    /// A sudden load must not wait for the tick to be sampled less.
    pub fn spend(&mut self, engine: &mut Engine) {
        let is_step_over = if self.samples + 1 >= MOST_SAMPLES && self.reserve > 0 {
            self.reserve -= 1;
            self.reserve.is_multiple_of(RESERVE_STEP)
        } else {
            self.samples += 1;
            self.samples.is_multiple_of(MOST_SAMPLES)
        };
        if is_step_over {
            engine.draw_batches((engine.sampler.one_in() * 2).min(RAREST_DRAW));
        }
    }

    pub fn tick(&mut self, engine: &mut Engine) {
        let (one_in, total) = (engine.sampler.one_in(), engine.stats.total_commands());
        let commands = total.abs_diff(std::mem::replace(&mut self.commands_at_tick, total));
        let samples = std::mem::take(&mut self.samples);
        self.ticks_until_reset = self.ticks_until_reset.saturating_sub(1);
        if samples >= FEWEST_SAMPLES {
            return;
        }
        if one_in == 1 {
            self.reserve = FULL_RESERVE.min(self.reserve + MOST_SAMPLES - samples);
        }
        // Few samples may be chance, but few commands mean that the load is over.
        let resets = one_in > 1 && commands < FEWEST_SAMPLES as u64 && self.ticks_until_reset == 0;
        if resets {
            self.ticks_until_reset = TICKS_BETWEEN_RESETS;
        }
        engine.draw_batches(if resets { 1 } else { one_in.div_ceil(2) });
    }
}
