//! A small client of etcd's v3 gRPC API, for the tasks of one thread.
//!
//! It talks to one member at a time, and moves on to the next when that one fails. Every call has a
//! deadline. A change that may have reached etcd is never sent again, so after an error its outcome
//! is unknown.

mod error;
mod link;
mod messages;
mod settings;
mod watch;

use std::rc::Rc;
use std::time::Duration;

pub use error::Error;
use link::{Links, Resend};
use messages::{Compare, KeyRange, KeyValue, Lease, LeaseId, Operation, PutRequest};
use messages::{RangeResponse, Seconds, TxnRequest, TxnResponse};
pub use settings::Settings;
pub use watch::Watch;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    pub key: String,
    pub value: Vec<u8>,
    /// The revision that last changed it.
    pub revision: i64,
    pub lease: i64,
}

impl From<KeyValue> for Pair {
    fn from(KeyValue { key, value, mod_revision, lease }: KeyValue) -> Self {
        Self { key: String::from_utf8_lossy(&key).into(), value, revision: mod_revision, lease }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    pub key: String,
    pub value: Vec<u8>,
    /// Zero for none.
    pub lease: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Put(Pair),
    Delete { key: String, revision: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Committed { revision: i64 },
    Conflict,
}

pub struct Etcd(Rc<Links>);

impl Etcd {
    /// Connects at the first call.
    pub fn new(settings: Settings, patience: Duration) -> Self {
        Self(Rc::new(Links::new(settings, patience)))
    }

    /// Sets the longest that one call takes, in all.
    pub fn set_patience(&self, patience: Duration) {
        self.0.patience.set(patience);
    }

    /// The keys that start with `prefix`, in order, and the revision read. It is linearizable.
    pub async fn range(&self, prefix: &str) -> Result<(Vec<Pair>, i64), Error> {
        let request = KeyRange::starting_with(prefix);
        let RangeResponse { header, kvs } =
            self.0.ask("/etcdserverpb.KV/Range", request, Resend::Freely).await?;
        Ok((kvs.into_iter().map(Pair::from).collect(), header.revision))
    }

    /// Puts if each key was last changed at that revision, or for zero is absent. With
    /// nothing to put it is a linearizable check.
    pub async fn transact(
        &self,
        expected: &[(String, i64)],
        puts: Vec<Put>,
    ) -> Result<Outcome, Error> {
        let puts = puts.into_iter().map(|Put { key, value, lease }| Operation {
            put: Some(PutRequest { key, value, lease }),
            ..Operation::default()
        });
        let mut success = Vec::from_iter(puts);
        let resend = if success.is_empty() { Resend::Freely } else { Resend::IfUnsent };
        if success.is_empty() {
            // A member answers a transaction without operations from its own copy, however old.
            let key = expected.first().map_or("\0", |(key, _)| key);
            success.push(Operation { range: Some(KeyRange::only(key)), ..Operation::default() });
        }
        let compare = expected.iter().map(|(key, at)| Compare::changed_at(key, *at)).collect();
        let TxnResponse { header, succeeded } =
            self.0.ask("/etcdserverpb.KV/Txn", TxnRequest { compare, success }, resend).await?;
        Ok(match succeeded {
            true => Outcome::Committed { revision: header.revision },
            false => Outcome::Conflict,
        })
    }

    /// A new lease, which etcd may make longer than `seconds`, but not shorter.
    pub async fn grant(&self, seconds: i64) -> Result<i64, Error> {
        // A lease that was granted unseen holds no key, and lapses.
        let (path, request) = ("/etcdserverpb.Lease/LeaseGrant", Seconds { ttl: seconds });
        let lease: Lease = self.0.ask(path, request, Resend::Freely).await?;
        Ok(lease.id)
    }

    /// False if the lease is gone. etcd's leader renews a lease without asking the other members,
    /// so one that has just been cut off still says true.
    pub async fn keep_alive(&self, lease: i64) -> Result<bool, Error> {
        let (path, request) = ("/etcdserverpb.Lease/LeaseKeepAlive", LeaseId { id: lease });
        let lease: Lease = self.0.ask(path, request, Resend::Freely).await?;
        Ok(lease.ttl > 0)
    }

    /// Follows the keys that start with `prefix`, from that revision on, inclusive.
    pub async fn watch(&self, prefix: &str, from_revision: i64) -> Result<Watch, Error> {
        let open = async |session| Watch::open(&self.0, session, prefix, from_revision).await;
        self.0.call(Resend::Freely, open).await
    }
}
