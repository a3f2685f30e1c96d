//! Which nodes have failed. One without a lease is asked first, as it may be serving without etcd.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use super::agent::{Agent, TICK};
use super::map::{Id, Node};
use super::view::Health;

/// For this long, the rest of the cluster goes on while a failed primary is being replaced.
const ELECTION_TIME: Duration = Duration::from_secs(2);

impl Agent {
    pub async fn watch_members(&self) {
        let (mut failed_since, mut told) = (HashMap::<Id, Instant>::new(), Health::default());
        loop {
            let absent = {
                let (mirror, map) = (self.mirror(), self.map());
                let is_absent =
                    |node: &Node| node.id != map.me && mirror.presence(&node.id).is_none();
                Vec::from_iter(
                    map.members().filter(|it| mirror.is_loaded && is_absent(it)).cloned(),
                )
            };
            let probes = absent.iter().map(|node| self.call(node, &["status"], self.patience()));
            let answers = join_all(probes).await;
            let failed = absent.iter().zip(answers).filter(|(_, answer)| answer.is_err());
            let since = |id: &Id| failed_since.get(id).copied().unwrap_or_else(Instant::now);
            failed_since = failed.map(|(node, _)| (node.id.clone(), since(&node.id))).collect();
            let health = self.health(&failed_since);
            if health != told {
                for id in health.failed.difference(&told.failed) {
                    let name = self.map().member(id).map(|node| node.contact.name.clone());
                    tracing::warn!("Node {id} ({}) has failed", name.unwrap_or_default());
                }
                told = health.clone();
                self.desk.adjust(|view| view.health = health);
            }
            // Each node asks each that is absent, so a large cluster asks less often.
            let members = self.map().nodes.len() as u32;
            sleep(TICK * if absent.is_empty() { 1 } else { 1 + members / 50 }).await;
        }
    }

    fn health(&self, failed_since: &HashMap<Id, Instant>) -> Health {
        let (mirror, map) = (self.mirror(), self.map());
        let is_lost = |(id, since): (&Id, &Instant)| {
            map.member(id).filter(|node| !node.slots.is_empty()).is_some_and(|node| {
                let stands = |id| mirror.presence(id).is_some_and(|presence| presence.stands);
                since.elapsed() > ELECTION_TIME
                    || !map.replicas_of(&node.shard).any(|it| stands(&it.id))
            })
        };
        Health {
            failed: failed_since.keys().cloned().collect(),
            has_lost_slots: failed_since.iter().any(is_lost),
            etcd_trouble: self.etcd_trouble.borrow().clone(),
        }
    }
}
