//! The fields of INFO persistence.

use std::fmt::Display;

use super::jobs::History;
use super::keeper::{Keeper, Persistence};
use super::log::Log;
use super::startup::Progress;
use crate::engine::Engine;

type Field<'a> = &'a mut dyn FnMut(&str, &dyn Display);

fn status(is_ok: bool) -> &'static str {
    if is_ok { "ok" } else { "err" }
}

/// Gives each field's name and value.
pub fn report(engine: &Engine, field: Field) {
    field("loading", &u8::from(engine.is_loading && !engine.role.serves_old_data));
    field("async_loading", &u8::from(engine.role.serves_old_data));
    let Some(persistence) = engine.service::<Persistence>() else { return };
    let keeper = &*persistence.keeper.borrow();
    snapshots(engine, keeper, field);
    log(engine, keeper, field);
    // Nothing forks, but exporters read these.
    for name in ["current_cow_peak", "current_cow_size", "rdb_last_cow_size", "aof_last_cow_size"] {
        field(name, &0);
    }
    if let Some(Progress { started_at, total, done }) = persistence.progress.get() {
        let seconds = (engine.db.now() - started_at) as f64 / 1000.0;
        field("loading_start_time", &(started_at / 1000));
        field("loading_total_bytes", &total);
        field("loading_loaded_bytes", &done);
        field("loading_loaded_perc", &format_args!("{:.2}", 100.0 * done as f64 / total as f64));
        let left = seconds * total.saturating_sub(done) as f64 / done.max(1) as f64;
        field("loading_eta_seconds", &(left.ceil() as u64));
    }
}

/// How long the last job of a kind took, and the running one so far: -1 for none.
fn seconds(engine: &Engine, keeper: &Keeper, history: &History, is_rewrite: bool) -> [i64; 2] {
    let job = keeper.job.as_ref().filter(|job| job.is_rewrite() == is_rewrite);
    let times = [history.last_duration, job.map(|job| engine.db.now() - job.started_at)];
    times.map(|millis| millis.map_or(-1, |millis| millis.max(0) / 1000))
}

fn snapshots(engine: &Engine, keeper: &Keeper, field: Field) {
    let ([last, current], saves) = (seconds(engine, keeper, &keeper.saves, false), &keeper.saves);
    field("rdb_changes_since_last_save", &(engine.db.changes() - keeper.saved_changes));
    field("rdb_bgsave_in_progress", &u8::from(current >= 0));
    field("rdb_last_save_time", &(saves.last_success / 1000));
    field("rdb_last_bgsave_status", &status(saves.failures == 0));
    field("rdb_last_bgsave_time_sec", &last);
    field("rdb_current_bgsave_time_sec", &current);
    field("rdb_saves", &engine.stats.saves);
    field("rdb_saves_consecutive_failures", &saves.failures);
    field("rdb_last_load_keys_expired", &keeper.loaded_keys[1]);
    field("rdb_last_load_keys_loaded", &keeper.loaded_keys[0]);
}

fn log(engine: &Engine, keeper: &Keeper, field: Field) {
    let ([last, current], rewrites) =
        (seconds(engine, keeper, &keeper.rewrites, true), &keeper.rewrites);
    let lacks_log = engine.config.appendonly && !keeper.is_log_live && !engine.is_loading;
    let is_scheduled = u8::from(rewrites.is_scheduled || lacks_log && current < 0);
    field("aof_enabled", &u8::from(engine.config.appendonly));
    field("aof_rewrite_in_progress", &u8::from(current >= 0));
    field("aof_rewrite_scheduled", &is_scheduled);
    field("aof_last_rewrite_time_sec", &last);
    field("aof_current_rewrite_time_sec", &current);
    field("aof_last_bgrewrite_status", &status(rewrites.failures == 0));
    field("aof_rewrites", &engine.stats.rewrites);
    field("aof_rewrites_consecutive_failures", &rewrites.failures);
    field("aof_last_write_status", &status(keeper.log_trouble().is_none()));
    if engine.config.appendonly {
        let log = keeper.log.as_ref();
        field("aof_current_size", &log.map_or(0, Log::size));
        field("aof_base_size", &keeper.rewritten_len);
        field("aof_pending_rewrite", &is_scheduled);
        field(
            "aof_buffer_length",
            &(engine.effects.pending().len() + log.map_or(0, Log::backlog_len)),
        );
        field("aof_pending_bio_fsync", &u8::from(log.is_some_and(Log::is_syncing)));
        field("aof_delayed_fsync", &log.map_or(0, |log| log.late_syncs));
    }
}
