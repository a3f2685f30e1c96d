//! What the kernel is told about the process: its processors, and its rank for the OOM killer.

use std::{fs, io};

use parking_lot::Mutex;

use super::system;
use crate::config::{Config, OomAdjustment};
use crate::engine::Refusal;

const OOM_SETTINGS: &[&str] = &["oom-score-adj", "oom-score-adj-values"];
const OOM_SCORE: &str = "/proc/self/oom_score_adj";

/// Call it before any thread is started, so that all inherit the processors.
pub fn pin(config: &Config) -> io::Result<()> {
    if config.server_cpulist.is_empty() { Ok(()) } else { system::pin_to(&config.server_cpulist) }
}

pub fn adjust_oom_score(config: &Config) -> Result<(), Refusal> {
    set_oom_score(config).map_err(|error| {
        Refusal::new(OOM_SETTINGS, format!("Failed to set current oom_score_adj: {error}"))
    })
}

fn set_oom_score(config: &Config) -> io::Result<()> {
    /// The score that the process was given, while another is in force.
    static INHERITED: Mutex<Option<i32>> = Mutex::new(None);
    let mut inherited = INHERITED.lock();
    let base = match (*inherited, config.oom_score_adj) {
        (Some(score), _) => score,
        (None, OomAdjustment::No) => return Ok(()),
        (None, _) => fs::read_to_string(OOM_SCORE)?.trim().parse().map_err(io::Error::other)?,
    };
    let [as_primary, ..] = config.oom_score_adj_values;
    let score = match config.oom_score_adj {
        OomAdjustment::No => base,
        OomAdjustment::Yes | OomAdjustment::Relative => base + as_primary,
        OomAdjustment::Absolute => as_primary,
    };
    fs::write(OOM_SCORE, score.clamp(-1000, 1000).to_string())?;
    *inherited = (config.oom_score_adj != OomAdjustment::No).then_some(base);
    Ok(())
}
