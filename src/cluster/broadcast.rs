//! Passing published messages on to other nodes. Each turn's messages travel together.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::agent::{Agent, TICK};
use super::links::{Link, within, write_request};
use super::map::Id;
use crate::resp::Reply;

/// A node that is this far behind misses messages, as a subscriber that is too slow would.
const MOST_UNSENT: usize = 64 << 20;

#[derive(Default)]
pub struct Outbox {
    for_cluster: Reply,
    /// All of them, in order, for the nodes of this shard.
    for_shard: Reply,
}

impl Outbox {
    /// What is for other shards and what is for this one, if there is anything.
    pub fn take(&mut self) -> Option<[Vec<u8>; 2]> {
        let has_any = !self.for_shard.buffer.is_empty();
        has_any.then(|| {
            [&mut self.for_cluster, &mut self.for_shard].map(|it| mem::take(&mut it.buffer))
        })
    }

    pub fn add(&mut self, is_sharded: bool, channel: &[u8], message: &[u8]) {
        let start = self.for_shard.mark();
        let verb: &[u8] = if is_sharded { b"spublish" } else { b"publish" };
        write_request(&mut self.for_shard, &[verb, channel, message]);
        if !is_sharded {
            self.for_cluster.raw(self.for_shard.since(start));
        }
    }
}

type Parcel = Rc<Vec<u8>>;

struct Feed {
    parcels: UnboundedSender<Parcel>,
    unsent: Rc<Cell<usize>>,
}

#[derive(Default)]
pub struct Feeds(RefCell<HashMap<Id, Feed>>);

impl Feeds {
    pub fn keep_only(&self, is_member: impl Fn(&str) -> bool) {
        self.0.borrow_mut().retain(|id, _| is_member(id));
    }
}

impl Agent {
    pub fn broadcast(self: &Rc<Self>, messages: [Vec<u8>; 2]) {
        let [for_cluster, for_shard] = messages.map(Rc::new);
        let (map, mut feeds) = (self.map(), self.feeds.0.borrow_mut());
        for node in map.members().filter(|node| node.id != map.me) {
            let parcel = if node.shard == map.myself().shard { &for_shard } else { &for_cluster };
            if parcel.is_empty() {
                continue;
            }
            let feed = feeds.entry(node.id.clone()).or_insert_with(|| {
                let ((parcels, queue), unsent) = (mpsc::unbounded_channel(), Rc::default());
                tokio::task::spawn_local(self.clone().feed(
                    node.id.clone(),
                    queue,
                    Rc::clone(&unsent),
                ));
                Feed { parcels, unsent }
            });
            if feed.unsent.get() < MOST_UNSENT && feed.parcels.send(parcel.clone()).is_ok() {
                feed.unsent.set(feed.unsent.get() + parcel.len());
            }
        }
    }

    /// What cannot be delivered is dropped, so that none of it comes late or twice.
    async fn feed(
        self: Rc<Self>,
        id: Id,
        mut queue: UnboundedReceiver<Parcel>,
        unsent: Rc<Cell<usize>>,
    ) {
        while let Some(first) = queue.recv().await {
            let Some(node) = self.map().member(&id).cloned() else { return };
            let linked = within(self.patience(), Link::to(&self.config(), &node)).await;
            let Ok(mut link) = linked else {
                while queue.try_recv().is_ok() {}
                unsent.set(0);
                tokio::time::sleep(TICK).await;
                continue;
            };
            let mut next = Some(first);
            while let Some(parcel) = next {
                let has_moved =
                    self.map().member(&id).is_none_or(|now| now.contact != node.contact);
                let sent = tokio::time::timeout(node.term(), link.send(&parcel)).await;
                unsent.set(unsent.get() - parcel.len());
                next = tokio::select! {
                    biased;
                    () = async {}, if has_moved || !matches!(sent, Ok(Ok(()))) => None,
                    // Messages have no answer, so this is the end of the connection.
                    _ = link.answer() => None,
                    parcel = queue.recv() => parcel,
                };
            }
        }
    }
}
