//! A primary that starts without all its data. It asks its replicas what they have, and gives way to
//! one rather than empty them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::agent::{Agent, TICK};
use super::map::{Id, Node, Standing};
use super::tenure::Holding;
use crate::replication::shard;

/// What a replica has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Offer {
    has_data: bool,
    /// A crash loses it, though not the data in the log.
    offset: Option<u64>,
    /// For how long its link has been down. `None` if it has had none since it started.
    outage: Option<Duration>,
    is_willing: bool,
}

/// A replica, and its offer if it has answered.
type Answer = (Arc<Node>, Option<Offer>);

#[derive(Clone, Copy)]
struct Plight {
    /// It was meant to keep every write, so it waits for as long as it takes.
    has_lost_log: bool,
    is_empty: bool,
    /// Without a lost log, a silent replica is waited for only at first.
    is_patient: bool,
    /// Past this, a replica's data is too old to be better than none.
    longest_outage: Duration,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Serve,
    /// For a replica to answer, or for an operator to choose.
    Wait,
    /// With the others that stay in sync.
    Appoint(Id, Vec<Id>),
}

impl Plight {
    fn prefers(self, node: &Node, offer: Offer) -> bool {
        let is_recent = offer.outage.is_some_and(|outage| outage <= self.longest_outage);
        let is_better = match node.standing {
            // One that has restarted may be older than what this node has loaded.
            Standing::InSync => self.is_empty || offer.outage.is_some(),
            _ => !self.has_lost_log && is_recent,
        };
        offer.has_data && offer.is_willing && is_better
    }

    fn judge(self, answers: &[Answer]) -> Verdict {
        let mut heirs = Vec::new();
        for (node, offer) in answers {
            let is_in_sync = node.standing == Standing::InSync;
            match *offer {
                None if is_in_sync && (self.has_lost_log || self.is_patient) => {
                    return Verdict::Wait;
                }
                Some(offer) if self.prefers(node, offer) => {
                    heirs.push((is_in_sync, offer.offset, node.id.clone()));
                }
                _ => {}
            }
        }
        heirs.sort_unstable();
        let is_clear = heirs.len() == 1 || heirs.iter().all(|(_, offset, _)| offset.is_some());
        if (is_clear || !self.has_lost_log)
            && let Some((.., heir)) = heirs.pop()
        {
            let others =
                heirs.into_iter().filter(|(is_in_sync, offset, _)| *is_in_sync && offset.is_some());
            return Verdict::Appoint(heir, others.map(|(.., id)| id).collect());
        }
        let may_have_data = answers.iter().any(|(_, offer)| offer.is_none_or(|it| it.has_data));
        if self.has_lost_log && may_have_data { Verdict::Wait } else { Verdict::Serve }
    }
}

impl Agent {
    /// A node that has just started lets no replica copy it until it knows that it still is the primary.
    pub async fn come_back(&self) {
        if self.tenure.is_abdicating.get() {
            self.abdicate().await;
            self.tenure.is_abdicating.set(false);
        }
        while self.myself().is_primary() && !self.tenure.has_permit() {
            sleep(TICK / 10).await;
        }
        self.desk.tell(|_, engine| engine.role.refuses_syncs = false);
    }

    /// Returns once this node has copied a primary, or is one with the best data that there is.
    async fn abdicate(&self) {
        let has_lost_log = self.myself().is_primary() && self.config().appendonly;
        let (is_empty, started) = (self.is_empty().await, Instant::now());
        let (mut since, mut has_warned) = (started, false);
        while !self.has_copy().await {
            let has_etcd = self.mirror().is_loaded && self.etcd_trouble.borrow().is_none();
            if !has_etcd || !self.myself().is_primary() {
                since = Instant::now();
                self.rest().await;
                continue;
            }
            let is_patient = since.elapsed() < self.myself().term();
            let longest_outage = self.validity().saturating_add(started.elapsed());
            let plight = Plight { has_lost_log, is_empty, is_patient, longest_outage };
            let answers = self.ask_for_offers().await;
            match plight.judge(&answers) {
                Verdict::Serve => break,
                Verdict::Appoint(heir, others) => self.appoint(&heir, &others, &answers).await,
                Verdict::Wait if !is_patient && !std::mem::replace(&mut has_warned, true) => {
                    let ids = Vec::from_iter(answers.iter().map(|(node, _)| &*node.id)).join(", ");
                    tracing::warn!(
                        "Not serving: this node has no whole log, and a replica may have more: {ids}. \
                         Compare them, and run CLUSTER FAILOVER FORCE on the best. To keep this \
                         node's data instead, restart them with none, or FORGET them"
                    );
                }
                Verdict::Wait => {}
            }
            self.rest().await;
        }
    }

    async fn is_empty(&self) -> bool {
        self.desk.ask(|_, engine| engine.db.databases()[0].entries().is_empty()).await
    }

    async fn ask_for_offers(&self) -> Vec<Answer> {
        let replicas = Vec::from_iter(self.map().other_replicas().cloned());
        let ask = async |node: Arc<Node>| {
            let text = self.call(&node, &["offer"], self.patience()).await;
            (node, text.ok().and_then(|text| serde_json::from_str(&text).ok()))
        };
        join_all(replicas.into_iter().filter(|it| it.standing != Standing::New).map(ask)).await
    }

    async fn appoint(&self, heir: &str, others: &[Id], answers: &[Answer]) {
        let appointing = self.change(|map| {
            map.require_primary()?;
            let is_current = answers.iter().all(|(node, _)| map.member(&node.id) == Some(node));
            Ok(is_current.then(|| map.promote(heir, false, others)))
        });
        if let Ok(Some(())) = appointing.await {
            tracing::warn!("Giving way to node {heir}, as this node lacks its data");
        }
    }

    /// Answers a primary that has started without its data.
    pub async fn offer(&self) -> Offer {
        let asking = self.desk.ask(|_, engine| (Holding::of(engine), shard::outage(engine)));
        let (holding, outage) = asking.await;
        // It may have followed another primary, or been one.
        let outage = outage.or(self.tenure.has_taken_part(holding).then_some(Duration::MAX));
        let offset = holding.offset;
        let has_data =
            offset.is_some() || self.tenure.has_whole_log.get() || !self.is_empty().await;
        Offer { has_data, offset, outage, is_willing: !self.config().cluster_replica_no_failover }
    }
}

#[cfg(test)]
mod tests {
    use super::Standing::{Behind, InSync};
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    const CACHE: Plight =
        Plight { has_lost_log: false, is_empty: true, is_patient: false, longest_outage: HOUR };
    const SNAPSHOT: Plight = Plight { is_empty: false, ..CACHE };
    const LOST_LOG: Plight = Plight { has_lost_log: true, ..CACHE };
    const LIVE: Offer =
        Offer { has_data: true, offset: Some(9), outage: Some(HOUR), is_willing: true };
    const RESTARTED: Offer = Offer { offset: Some(5), outage: None, ..LIVE };
    const CRASHED: Offer = Offer { offset: None, ..RESTARTED };
    const EMPTY: Offer = Offer { has_data: false, ..CRASHED };

    fn judge(plight: Plight, replicas: &[(Standing, Option<Offer>)]) -> String {
        let answers = replicas.iter().zip('a'..).map(|(&(standing, offer), id)| {
            (Arc::new(Node { id: id.into(), standing, ..Node::alone() }), offer)
        });
        match plight.judge(&Vec::from_iter(answers)) {
            Verdict::Serve => "serve".into(),
            Verdict::Wait => "wait".into(),
            Verdict::Appoint(id, others) => format!("appoint {id}{}", others.concat()),
        }
    }

    #[test]
    fn a_primary_that_has_lost_its_log_replaces_no_data_and_makes_no_guess() {
        let unwilling = Offer { is_willing: false, ..LIVE };
        for (replicas, verdict) in [
            (&[][..], "serve"),
            (&[(InSync, Some(EMPTY))], "serve"),
            (&[(InSync, Some(CRASHED)), (Behind, None)], "appoint a"),
            (&[(InSync, Some(RESTARTED)), (InSync, Some(LIVE))], "appoint ba"),
            (&[(InSync, Some(RESTARTED)), (InSync, Some(CRASHED))], "wait"),
            (&[(InSync, Some(RESTARTED)), (InSync, None)], "wait"),
            (&[(InSync, Some(unwilling))], "wait"),
            (&[(InSync, Some(EMPTY)), (Behind, Some(LIVE))], "wait"),
            (&[(Behind, None)], "wait"),
        ] {
            assert_eq!(judge(LOST_LOG, replicas), verdict);
        }
        let from_backup = Plight { is_empty: false, ..LOST_LOG };
        assert_eq!(judge(from_backup, &[(InSync, Some(RESTARTED))]), "wait");
    }

    #[test]
    fn a_primary_without_a_log_takes_the_best_copy_at_hand() {
        let stale = Offer { outage: Some(2 * HOUR), ..LIVE };
        for (plight, replica, verdict) in [
            (Plight { is_patient: true, ..CACHE }, (InSync, None), "wait"),
            (CACHE, (InSync, None), "serve"),
            (CACHE, (InSync, Some(RESTARTED)), "appoint a"),
            (CACHE, (Behind, Some(LIVE)), "appoint a"),
            (CACHE, (Behind, Some(stale)), "serve"),
            (SNAPSHOT, (InSync, Some(LIVE)), "appoint a"),
            (SNAPSHOT, (InSync, Some(RESTARTED)), "serve"),
            (SNAPSHOT, (Behind, Some(LIVE)), "appoint a"),
        ] {
            assert_eq!(judge(plight, &[replica]), verdict);
        }
    }
}
