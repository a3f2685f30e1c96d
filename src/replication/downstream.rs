//! All the replicas of this server: taking them in, starting their snapshots, and feeding them.

use std::io;
use std::sync::Arc;

use super::history::OWN_WRITES_FIELD;
use super::node::Node;
use super::replica::{Download, Needs, News, Replica, Stage};
use super::spool::{Filler, Spool};
use crate::base::clock::Millis;
use crate::base::id::random_id;
use crate::engine::Engine;
use crate::persist::copies;
use crate::persist::snapshot::{self, Head};

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";
const KEEPALIVE_INTERVAL: Millis = 1000;

impl Node {
    /// Makes the running client a replica. `wanted` is the stream that it has, and how much of it.
    pub fn admit(&mut self, engine: &mut Engine, wanted: Option<(&[u8], Option<u64>)>) {
        let (_, mut wishes) = self.wishes.remove(&engine.client().id).unwrap_or_default();
        wishes.is_old = wanted.is_none();
        let mut replica = Replica::new(engine, wishes, Self::now(engine), self.waker.clone());
        let name = format!("{}:{}", replica.host, replica.wishes.port);
        match wanted {
            Some((id, Some(offset))) if self.history.continues(engine, id, offset) => {
                let id = replica.wishes.takes_new_id.then(|| format!(" {}", self.history.id));
                replica.notices = format!("+CONTINUE{}\r\n", id.unwrap_or_default()).into();
                (replica.stage, replica.sent) = (Stage::Online, Some(offset));
                engine.stats.partial_syncs += 1;
                tracing::info!("Replica {name} goes on from offset {offset}");
            }
            _ => {
                engine.stats.refused_partial_syncs +=
                    u64::from(wanted.is_some_and(|(id, _)| id != b"?"));
                engine.stats.full_syncs += 1;
                tracing::info!("Replica {name} needs a full sync");
            }
        }
        self.replicas.push(replica);
        engine.want_upkeep_by(0);
    }

    pub fn drop_replicas(&mut self, engine: &mut Engine, reason: &str) {
        self.replicas.drain(..).for_each(|mut replica| replica.close(engine, &reason));
    }

    /// Starts a snapshot for the replica that has waited longest, and those that can share it. It
    /// must run between units, with no effect pending.
    pub fn start_due_snapshot(&mut self, engine: &mut Engine) {
        let is_waiting = |replica: &&Replica| matches!(replica.stage, Stage::Waiting);
        let Some(first) = self.replicas.iter().find(is_waiting) else { return };
        let (needs, config) = (first.wishes.needs, &engine.config);
        let is_diskless = config.repl_diskless_sync && needs.takes_mark;
        let waiting = self.replicas.iter().filter(is_waiting).count();
        let may_be_joined = is_diskless
            && Self::now(engine) - first.joined_at < config.repl_diskless_sync_delay * 1000
            && !(1..=waiting).contains(&config.repl_diskless_sync_max_replicas);
        if may_be_joined || !copies::is_idle(engine) {
            return;
        }
        let shares = |replica: &Replica| is_waiting(&replica) && replica.wishes.needs == needs;
        let follows = |replica: &Replica| shares(replica) && !replica.wishes.wants_only_snapshot;
        if self.replicas.iter().any(follows) {
            self.history.begin(engine);
        }
        let spool = self.start_snapshot(engine, needs, is_diskless);
        let mark = is_diskless.then(|| random_id(&mut engine.random));
        let (id, offset) = (&self.history.id, self.history.offset(engine));
        self.replicas.retain_mut(|replica| {
            match &spool {
                _ if !shares(replica) => {}
                Ok(spool) => {
                    if !replica.wishes.is_old {
                        replica.notices.extend(format!("+FULLRESYNC {id} {offset}\r\n").bytes());
                    }
                    let (spool, mark) = (spool.clone(), mark.clone());
                    replica.sent = follows(replica).then_some(offset);
                    replica.stage =
                        Stage::Receiving(Download { spool, sent: 0, mark, has_begun: false });
                }
                Err(error) => {
                    replica.close(engine, error);
                    return false;
                }
            }
            true
        });
    }

    fn start_snapshot(
        &self,
        engine: &mut Engine,
        needs: Needs,
        is_diskless: bool,
    ) -> io::Result<Arc<Spool>> {
        let most = engine.config.client_output_buffer_limit.replica.hard.wrapping_sub(1) as u64;
        let (filler, spool) = Filler::new(self.waker.clone(), engine.config.dir.clone(), most);
        if !is_diskless {
            filler.spill()?;
        }
        if let Some(has_libraries) = needs.filter {
            snapshot::write_without_keys(engine, has_libraries, filler)?.finish();
            return Ok(spool);
        }
        engine.effects.restart();
        let mut fields = vec![
            ("repl-stream-db", self.history.database.to_string()),
            ("repl-id", self.history.id.clone()),
            ("repl-offset", self.history.offset(engine).to_string()),
        ];
        if engine.is_replica() && engine.has_own_writes() {
            fields.push((OWN_WRITES_FIELD, "1".into()));
        }
        let head = Head { fields, is_for_valkey: needs.is_valkey };
        copies::start_transfer(engine, head, filler, Filler::finish).map(|()| spool)
    }

    /// Gives each link its turn, and frees what none needs. True if more can be done at once.
    pub fn serve_replicas(&mut self, engine: &mut Engine, now: Millis, distrusts: bool) -> bool {
        let (mut news, count) = (News::default(), self.replicas.len());
        self.replicas.retain_mut(|replica| {
            let outcome = replica.turn(engine, now, distrusts, &mut news);
            outcome.map_err(|error| replica.close(engine, &error)).is_ok()
        });
        let downloads = || self.replicas.iter().filter_map(Replica::download);
        for Download { spool, sent, .. } in downloads() {
            let sharers = downloads().filter(|other| Arc::ptr_eq(&other.spool, spool));
            spool.release(sharers.map(|other| other.sent).fold(*sent, u64::min));
        }
        if let Some(backlog) = &mut engine.effects.backlog {
            let kept = backlog.end().saturating_sub(engine.config.repl_backlog_size as u64);
            let needed = self.replicas.iter().filter_map(|replica| replica.sent);
            backlog.forget_before(needed.fold(kept, u64::min));
        }
        if news.has_confirmation {
            self.update_waits(engine);
        }
        if news.has_confirmation || self.replicas.len() != count {
            self.count_good_replicas(engine, now);
        }
        news.has_more
    }

    pub fn good_replicas(&self, engine: &Engine, now: Millis) -> Option<usize> {
        let (least, most_lag) =
            (engine.config.min_replicas_to_write, engine.config.min_replicas_max_lag);
        let is_good =
            |replica: &&Replica| replica.is_online() && replica.lag_seconds(now) <= most_lag;
        (least > 0 && most_lag > 0).then(|| self.replicas.iter().filter(is_good).count())
    }

    pub fn count_good_replicas(&self, engine: &mut Engine, now: Millis) {
        let good = self.good_replicas(engine, now).filter(|_| !engine.is_replica());
        let lacks = good.is_some_and(|good| good < engine.config.min_replicas_to_write);
        if std::mem::replace(&mut engine.role.lacks_replicas, lacks) != lacks {
            engine.update_observers();
        }
    }

    /// Sends signs of life, and gives up a backlog that no one has come back for. No effect may be
    /// pending.
    pub fn tick_replicas(&mut self, engine: &mut Engine, now: Millis) {
        self.count_good_replicas(engine, now);
        if now - self.last_keepalive >= KEEPALIVE_INTERVAL {
            self.last_keepalive = now;
            let waiting = self.replicas.iter_mut().filter(|replica| replica.is_kept_waiting());
            waiting.for_each(|replica| replica.notices.push(b'\n'));
        }
        if !self.replicas.is_empty() || engine.is_replica() {
            self.last_needed = now;
        }
        let (period, ttl) =
            (engine.config.repl_ping_replica_period, engine.config.repl_backlog_ttl);
        if self.replicas.is_empty() || engine.is_replica() || self.failover.is_some() {
            self.last_ping = now;
        }
        let is_between_units = !engine.is_inside_command();
        let Some(backlog) = &mut engine.effects.backlog else { return };
        if now - self.last_ping >= period * 1000 {
            self.last_ping = now;
            backlog.append(PING);
        } else if ttl > 0 && (now - self.last_needed) / 1000 >= ttl && is_between_units {
            tracing::info!("Freed the backlog, after {ttl} seconds without replicas");
            self.history.end(engine);
            self.waits.iter_mut().for_each(|wait| wait.offset = 0);
        }
    }
}
