//! Moving keys to the node that is importing their slot, so that no failure loses or doubles one.
//!
//! The slot's commands wait while keys move. A key is deleted here once the other node's replicas have
//! it, and clients are sent there once this node's replicas have lost it. If that is cut short the slot
//! is in doubt, until the other node has said which keys it has. Its copy is then the one that counts:
//! nobody has been able to write to either.

use std::sync::Arc;
use std::time::Duration;

use super::agent::Agent;
use super::links::{Failure, Link, within};
use super::map::Node;
use crate::base::slot::Slot;
use crate::config::HostAndPort;
use crate::keyspace::Key;
use crate::resp::{Error, Result};

/// How many keys one question to the other node names, or one step deletes.
const KEYS_AT_ONCE: usize = 1000;

type Keys = Vec<Box<[u8]>>;

/// What MIGRATE has to send.
pub struct Shipment {
    pub slot: Slot,
    /// The address that the client named, if it must be checked to be of the destination's shard.
    pub alias: Option<HostAndPort>,
    pub keys: Keys,
    /// A RESTORE-ASKING for each key.
    pub requests: Vec<u8>,
    /// The arguments of AUTH, or none.
    pub credentials: Keys,
    pub timeout: Duration,
}

/// While it lives, the commands of a slot wait.
pub struct SlotLock<'a> {
    agent: &'a Agent,
    slot: Slot,
    leaves_doubt: bool,
}

impl Drop for SlotLock<'_> {
    fn drop(&mut self) {
        let Self { slot, leaves_doubt, .. } = *self;
        self.agent.desk.adjust(move |view| {
            view.locks.moving.remove(slot);
            if leaves_doubt && view.map.myself().migrating.contains_key(&slot) {
                view.locks.doubted.insert(slot);
            }
        });
    }
}

impl Agent {
    pub async fn lock_slot(&self, slot: Slot) -> SlotLock<'_> {
        let locking = self.desk.until(move |view, engine| {
            let is_free = !engine.is_inside_command() && view.locks.moving.insert(slot);
            is_free.then(|| view.take_effect(engine))
        });
        locking.await;
        SlotLock { agent: self, slot, leaves_doubt: false }
    }

    /// The engine has locked the slot, in the same step in which it read the keys.
    pub async fn move_keys(&self, shipment: Shipment) -> Result<()> {
        let mut lock = SlotLock { agent: self, slot: shipment.slot, leaves_doubt: false };
        let outcome = self.ship(shipment, &mut lock).await;
        drop(lock);
        // Those that waited go before the next MIGRATE.
        self.desk.until(|_, engine| (!engine.has_released_commands()).then_some(())).await;
        outcome
    }

    async fn ship(&self, shipment: Shipment, lock: &mut SlotLock<'_>) -> Result<()> {
        let Shipment { slot, alias, mut keys, requests, credentials, timeout } = shipment;
        let destination = self.destination(slot)?;
        let sending = async {
            if let Some(alias) = &alias {
                self.check_alias(alias, &destination).await?;
            }
            let mut link = self.start_import(&destination, slot).await?;
            if !credentials.is_empty() {
                link.request(&[&[b"AUTH"[..].into()], &credentials[..]].concat()).await?;
            }
            lock.leaves_doubt = true;
            let answers = link.exchange(&requests, keys.len()).await?;
            link.ask(&["confirm"]).await.map_err(Failure::into_broken)?;
            self.links.keep(&destination, link);
            Ok(answers)
        };
        let answers = self.while_in_charge(&destination, within(timeout, sending)).await;
        let answers = answers.map_err(|failure| match failure {
            Failure::Refused(text) => refusal(&text),
            Failure::Broken(_) => Error::coded("IOERR error or timeout reading to target instance"),
        })?;
        let mut arrivals = answers.iter().map(Result::is_ok);
        keys.retain(|_| arrivals.next() == Some(true));
        self.delete_moved(keys).await?;
        lock.leaves_doubt = false;
        answers.into_iter().find_map(Result::err).map_or(Ok(()), |text| Err(refusal(&text)))
    }

    async fn check_alias(&self, alias: &HostAndPort, destination: &Node) -> Result<(), Failure> {
        let id = Link::open(&self.config(), &alias.host, alias.port).await?.ask(&["who"]).await?;
        let is_its_shard = self.map().member(&id).is_some_and(|it| it.shard == destination.shard);
        let refusal = || Failure::Refused("ERR The slot is migrating to another node".into());
        is_its_shard.then_some(()).ok_or_else(refusal)
    }

    fn destination(&self, slot: Slot) -> Result<Arc<Node>> {
        let destination = self.map().destination(slot).cloned();
        destination.ok_or_else(|| Error::new(format!("Slot {slot} is no longer migrating")))
    }

    /// From here on, the other node takes this slot's keys from no earlier connection.
    async fn start_import(&self, destination: &Node, slot: Slot) -> Result<Link, Failure> {
        let (link, _) = self.ask_node(destination, &["import", &slot.to_string()]).await?;
        // A successor starts its own import only after this node's permit has run out.
        let has_permit = self.tenure.has_permit();
        has_permit.then_some(link).ok_or_else(|| Failure::Broken("this node has no permit".into()))
    }

    /// Gives up on `work` if the other node is replaced or has failed, as it may never answer.
    async fn while_in_charge<T>(
        &self,
        node: &Node,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let id = node.id.clone();
        let is_out = self.desk.until(move |view, _| {
            let is_primary = view.map.member(&id).is_some_and(|node| node.is_primary());
            (!is_primary || view.health.failed.contains(&id)).then_some(())
        });
        tokio::select! {
            outcome = work => outcome,
            () = is_out => Err(Failure::Broken("it is no longer a working master".into())),
        }
    }

    async fn delete_moved(&self, keys: Keys) -> Result<()> {
        for keys in keys.chunks(KEYS_AT_ONCE).map(<[_]>::to_vec) {
            let deleting = self.desk.between_commands(move |view, engine| {
                view.map.require_primary()?;
                let mut words: Vec<&[u8]> = vec![b"DEL"];
                words.extend(
                    keys.iter().map(AsRef::as_ref).filter(|it| engine.db.remove(Key::new(it))),
                );
                if words.len() > 1 {
                    engine.log_change(&words);
                }
                Ok::<_, Error>(())
            });
            deleting.await?;
        }
        self.confirm_writes().await
    }

    pub async fn settle_doubts(&self) {
        loop {
            tokio::time::sleep(super::agent::TICK).await;
            if self.myself().migrating.is_empty() || !self.tenure.has_permit() {
                continue;
            }
            let doubted = self.desk.ask(|view, _| view.locks.doubted.clone()).await;
            for slot in doubted.iter() {
                if self.settle(slot).await.is_ok() {
                    self.desk.adjust(move |view| view.locks.doubted.remove(slot));
                }
            }
        }
    }

    async fn settle(&self, slot: Slot) -> Result<()> {
        let destination = self.destination(slot)?;
        self.desk.index_slots().await;
        let asking = async {
            let mut link = within(self.patience(), self.start_import(&destination, slot)).await?;
            let keys = self
                .desk
                .between_commands(move |_, engine| engine.db.keys_in_slot(slot, usize::MAX));
            let mut doubled = Keys::new();
            for keys in keys.await.chunks(KEYS_AT_ONCE) {
                let words = [&[b"has"[..].into()], keys].concat();
                let marks = within(self.patience(), link.ask(&words)).await?;
                let marked = keys.iter().zip(marks.bytes()).filter(|&(_, mark)| mark == b'1');
                doubled.extend(marked.map(|(key, _)| key.clone()));
            }
            within(2 * destination.term() + self.patience(), link.ask(&["confirm"])).await?;
            Ok(doubled)
        };
        let doubled = self.while_in_charge(&destination, asking).await;
        self.delete_moved(doubled.map_err(|failure| failure.about(&destination.id))?).await
    }
}

fn refusal(text: &str) -> Error {
    Error::new(format!("Target instance replied with error: {text}"))
}
