//! INFO replication, and ROLE.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use super::handshake::{Progress, Step};
use super::node::{Node, Replication};
use super::replica::{Replica, Stage};
use super::upstream::Upstream;
use crate::base::id::ID_LEN;
use crate::engine::Engine;

type Field<'a> = &'a mut dyn FnMut(&str, &dyn Display);

/// Gives each field's name and value.
pub fn report(engine: &Engine, field: Field) {
    field("role", &if engine.is_replica() { "slave" } else { "master" });
    let service = engine.service::<Replication>();
    let Some(node) = service.as_ref().and_then(|service| service.0.try_borrow().ok()) else {
        return;
    };
    let (now, offset) = (Node::now(engine), node.history.offset(engine));
    if let Some(upstream) = &node.upstream {
        primary(engine, upstream, offset, field);
    }
    field("connected_slaves", &node.replicas.len());
    if let Some(good) = node.good_replicas(engine, now) {
        field("min_slaves_good_slaves", &good);
    }
    for (index, replica) in node.replicas.iter().enumerate() {
        let (host, port, applied) =
            (&replica.host, replica.wishes.port, replica.applied.unwrap_or(0));
        let (state, lag) = match replica.stage {
            _ if replica.is_kept_waiting() => ("wait_bgsave", 0),
            Stage::Online if replica.is_announced(engine) => ("online", replica.lag_seconds(now)),
            _ => ("send_bulk", 0),
        };
        let text = format!("ip={host},port={port},state={state},offset={applied},lag={lag}");
        field(&format!("slave{index}"), &text);
    }
    let failover = match (&node.failover, &node.upstream) {
        (None, _) => "no-failover",
        (_, None) => "waiting-for-sync",
        _ => "failover-in-progress",
    };
    let (earlier, backlog) = (node.history.earlier.as_ref(), engine.effects.backlog.as_ref());
    field("master_failover_state", &failover);
    field("master_replid", &node.history.id);
    field("master_replid2", &earlier.map_or("0".repeat(ID_LEN), |(id, _)| id.clone()));
    field("master_repl_offset", &node.offset_with_pending(engine));
    field("second_repl_offset", &earlier.map_or(-1, |&(_, end)| end as i64 + 1));
    field("repl_backlog_active", &u8::from(backlog.is_some()));
    field("repl_backlog_size", &engine.config.repl_backlog_size);
    field("repl_backlog_first_byte_offset", &backlog.map_or(0, |backlog| backlog.start() + 1));
    field("repl_backlog_histlen", &backlog.map_or(0, |backlog| backlog.end() - backlog.start()));
}

fn primary(engine: &Engine, upstream: &Upstream, offset: u64, field: Field) {
    let (config, seconds_since) = (&engine.config, |time| (Node::now(engine) - time) / 1000);
    let link = upstream.announced_link(engine);
    let transfer = upstream.progress().filter(|progress| progress.step() == Step::Transferring);
    field("master_host", &upstream.address.host);
    field("master_port", &upstream.address.port);
    field("master_link_status", &if link.is_some() { "up" } else { "down" });
    field("master_last_io_seconds_ago", &link.map_or(-1, |link| seconds_since(link.last_heard)));
    field("master_sync_in_progress", &u8::from(transfer.is_some()));
    field("slave_read_repl_offset", &(offset + link.map_or(0, |link| link.unapplied() as u64)));
    field("slave_repl_offset", &offset);
    field("master_current_sync_attempts", &upstream.attempts);
    if let Some(Progress { received, total, .. }) = transfer {
        let [received, total] =
            [received, total].map(|count: &AtomicU64| count.load(Ordering::Relaxed));
        field("master_sync_total_bytes", &total);
        field("master_sync_read_bytes", &received);
        field("master_sync_left_bytes", &total.saturating_sub(received));
    }
    if link.is_none() {
        field("master_link_down_since_seconds", &upstream.down_since.map_or(-1, seconds_since));
        field("master_link_stopped", &u8::from(upstream.is_halted()));
        field("master_link_error", &upstream.trouble.as_deref().unwrap_or_default());
    }
    // Sentinel must not promote a replica that has given up on its primary's writes.
    field("slave_priority", &if upstream.is_halted() { 0 } else { config.replica_priority });
    field("slave_read_only", &u8::from(config.replica_read_only));
    field("replica_announced", &u8::from(config.replica_announced));
}

impl Node {
    fn offset_with_pending(&self, engine: &Engine) -> u64 {
        let offset = self.history.offset(engine);
        if engine.is_replica() { offset } else { offset.max(engine.effects.stream_target()) }
    }

    pub fn reply_role(&self, engine: &mut Engine) {
        let offset = self.offset_with_pending(engine) as i64;
        let Some(upstream) = &self.upstream else {
            let online =
                self.replicas.iter().filter(|it| it.is_online() && it.is_announced(engine));
            let (online, reply) = (Vec::from_iter(online), &mut engine.reply);
            reply.array(3);
            reply.bulk("master");
            reply.integer(offset);
            reply.array(online.len());
            for Replica { host, wishes, applied, .. } in online {
                reply.bulks(&[host, &wishes.port.to_string(), &applied.unwrap_or(0).to_string()]);
            }
            return;
        };
        let (is_linked, reply) = (upstream.announced_link(engine).is_some(), &mut engine.reply);
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&upstream.address.host);
        reply.integer(upstream.address.port.into());
        reply.bulk(match upstream.progress().map(Progress::step) {
            _ if is_linked => "connected",
            Some(Step::Connecting) => "connecting",
            Some(Step::Greeting) => "handshake",
            Some(Step::Transferring) => "sync",
            _ => "connect",
        });
        reply.integer(if is_linked { offset } else { -1 });
    }
}
