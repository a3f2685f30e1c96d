//! FAILOVER: writes wait until a replica has them all, and then the two change places.

use super::node::Node;
use super::replica::Replica;
use crate::base::clock::Millis;
use crate::config::HostAndPort;
use crate::engine::{Engine, PauseScope};
use crate::resp::{Error, Result};

pub struct Order {
    pub target: Option<HostAndPort>,
    pub deadline: Option<Millis>,
    /// At the deadline, the target takes over even if it lacks some writes.
    pub forces: bool,
}

pub struct Failover {
    order: Order,
    /// The CLIENT PAUSE that was in force at the start.
    earlier_pause: Option<(PauseScope, Millis)>,
}

fn address(replica: &Replica) -> HostAndPort {
    HostAndPort { host: replica.host.clone(), port: replica.wishes.port }
}

fn is_target(replica: &Replica, target: &HostAndPort) -> bool {
    replica.host.eq_ignore_ascii_case(&target.host) && replica.wishes.port == target.port
}

impl Node {
    pub fn start_failover(&mut self, engine: &mut Engine, order: Order) -> Result<()> {
        let target = order.target.as_ref();
        let found = target.map(|to| self.replicas.iter().find(|replica| is_target(replica, to)));
        Err(Error::new(match found {
            _ if self.failover.is_some() => "FAILOVER already in progress.",
            _ if engine.is_replica() => "FAILOVER is not valid when server is a replica.",
            _ if self.replicas.is_empty() => "FAILOVER requires connected replicas.",
            _ if order.forces && (target.is_none() || order.deadline.is_none()) => {
                "FAILOVER with force option requires both a timeout and target HOST and IP."
            }
            Some(None) => "FAILOVER target HOST and PORT is not a replica.",
            Some(Some(replica)) if !replica.is_online() => "FAILOVER target replica is not online.",
            _ => {
                self.failover = Some(Failover { order, earlier_pause: engine.pause_terms() });
                self.wants_confirmations = true;
                engine.pause(PauseScope::Writes, Millis::MAX);
                return Ok(());
            }
        }))
    }

    /// It must run between units, with no effect pending.
    pub fn step_failover(&mut self, engine: &mut Engine) {
        let Some(Failover { order, .. }) = &self.failover else { return };
        // CLIENT UNPAUSE does not end it.
        engine.pause(PauseScope::Writes, Millis::MAX);
        if engine.is_replica() {
            return;
        }
        // What follows the last write changes no data, but a partial sync needs equal offsets.
        let end = self.history.offset(engine);
        let ready = self.replicas.iter().find(|replica| {
            order.target.as_ref().is_none_or(|target| is_target(replica, target))
                && replica.is_online()
                && replica.applied >= Some(end)
        });
        let is_late = order.deadline.is_some_and(|deadline| engine.db.now() >= deadline);
        match ready
            .map(address)
            .or_else(|| order.target.clone().filter(|_| is_late && order.forces))
        {
            Some(target) => self.follow(engine, target),
            None if is_late => self.abort_failover(engine, "no replica caught up in time"),
            None => {}
        }
    }

    pub fn abort_failover(&mut self, engine: &mut Engine, reason: &str) {
        tracing::warn!("Gave up the failover: {reason}");
        self.promote(engine);
        self.end_failover(engine);
    }

    pub fn end_failover(&mut self, engine: &mut Engine) {
        if let Some(Failover { earlier_pause, .. }) = self.failover.take() {
            engine.unpause();
            earlier_pause.into_iter().for_each(|(scope, until)| engine.pause(scope, until));
        }
    }
}
