//! CLUSTER, and what other commands ask of the cluster.

mod changes;
mod describe;
mod peer;

pub use describe::info_text;

use super::moves::Shipment;
use super::service::Cluster;
use crate::base::integer;
use crate::base::slot::{SLOTS, Slot, slot_of};
use crate::command;
use crate::config::HostAndPort;
use crate::engine::{Args, Categories, Engine, Family, Mode, Target, container, help};
use crate::resp::{Error, Result};

const VARIES: &str = "nondeterministic_output";

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "cluster", categories: Categories::empty(), commands: &[
    command!("asking", 1, [FAST @CONNECTION], [], |cx, _| switch(cx, Mode::ASKING, true),
        "", "Lets the next command use a slot that this node is importing."),
    command!("readonly", 1, [LOADING STALE FAST @CONNECTION], [], |cx, _| switch(cx, Mode::READONLY, true),
        "", "Lets this connection read from a replica in a cluster."),
    command!("readwrite", 1, [LOADING STALE FAST @CONNECTION], [], |cx, _| switch(cx, Mode::READONLY, false),
        "", "Ends READONLY."),
    command!("cluster", -2, [], [], container,
        "", "Looks at and changes the cluster."),
    command!("cluster|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("cluster|info", 2, [LOADING STALE], [], describe::info,
        "", "Reports the state of the cluster and of etcd.", VARIES),
    command!("cluster|myid", 2, [LOADING STALE], [], |cx, _| describe::own(cx, |node| &node.id),
        "", "Returns this node's id."),
    command!("cluster|myshardid", 2, [LOADING STALE], [], |cx, _| describe::own(cx, |node| &node.shard),
        "", "Returns the id of this node's shard.", VARIES),
    command!("cluster|nodes", 2, [LOADING STALE], [], describe::nodes,
        "", "Describes each node on a line.", VARIES),
    command!("cluster|replicas", 3, [ADMIN LOADING STALE], [], describe::replicas,
        "node-id", "Describes each replica of a primary on a line.", VARIES),
    command!("cluster|slaves", 3, [ADMIN LOADING STALE], [], describe::replicas,
        "node-id", "An older name for CLUSTER REPLICAS.", VARIES),
    command!("cluster|slots", 2, [LOADING STALE], [], describe::slots,
        "", "Lists each range of slots with the nodes that serve it.", VARIES),
    command!("cluster|shards", 2, [LOADING STALE], [], describe::shards,
        "", "Lists each shard with its slots and nodes.", VARIES),
    command!("cluster|links", 2, [LOADING STALE], [], |cx, _| Cluster::of(cx).map(|_| cx.reply.array(0)),
        "", "Lists the links of the cluster bus: none, as there is no bus.", VARIES),
    command!("cluster|count-failure-reports", 3, [ADMIN LOADING STALE], [], describe::failure_reports,
        "node-id", "Returns 1 if this node finds another to have failed, or else 0.", VARIES),
    command!("cluster|keyslot", 3, [LOADING STALE], [], keyslot,
        "name", "Returns the slot of a key or shard channel."),
    command!("cluster|countkeysinslot", 3, [STALE], [], count_keys,
        "slot", "Counts this node's keys in a slot."),
    command!("cluster|getkeysinslot", 4, [STALE], [], list_keys,
        "slot count", "Lists some of this node's keys in a slot.", VARIES),
    command!("cluster|meet", -4, [ADMIN STALE NO_ASYNC_LOADING], [], changes::meet,
        "ip port [cluster-bus-port]", "Makes one cluster of this node's and another node's."),
    command!("cluster|forget", 3, [ADMIN STALE NO_ASYNC_LOADING], [], changes::forget,
        "node-id", "Takes a node out of the cluster."),
    command!("cluster|reset", -2, [ADMIN NOSCRIPT STALE], [], changes::reset,
        "[HARD | SOFT]", "Leaves this node alone and empty, and if HARD with a new id."),
    command!("cluster|replicate", 3, [ADMIN STALE NO_ASYNC_LOADING], [], changes::replicate,
        "node-id", "Makes this node a replica of a primary."),
    command!("cluster|failover", -2, [ADMIN STALE NO_ASYNC_LOADING], [], changes::failover,
        "[FORCE | TAKEOVER]", "Makes this replica its shard's primary."),
    command!("cluster|addslots", -3, [ADMIN STALE NO_ASYNC_LOADING], [], |cx, args| changes::add_slots(cx, args, false),
        "slot [slot ...]", "Gives this node slots that have no owner."),
    command!("cluster|addslotsrange", -4, [ADMIN STALE NO_ASYNC_LOADING], [], |cx, args| changes::add_slots(cx, args, true),
        "start-slot end-slot [start-slot end-slot ...]", "Gives this node ranges of slots that have no owner."),
    command!("cluster|delslots", -3, [ADMIN STALE NO_ASYNC_LOADING], [], |cx, args| changes::delete_slots(cx, args, false),
        "slot [slot ...]", "Leaves slots of this node without an owner."),
    command!("cluster|delslotsrange", -4, [ADMIN STALE NO_ASYNC_LOADING], [], |cx, args| changes::delete_slots(cx, args, true),
        "start-slot end-slot [start-slot end-slot ...]", "Leaves ranges of this node's slots without an owner."),
    command!("cluster|flushslots", 2, [ADMIN STALE NO_ASYNC_LOADING], [], changes::flush_slots,
        "", "Leaves all of an empty node's slots without an owner."),
    command!("cluster|setslot", -4, [ADMIN STALE NO_ASYNC_LOADING], [], changes::set_slot,
        "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>", "Starts, ends or calls off the move of a slot."),
    command!("cluster|bumpepoch", 2, [ADMIN STALE NO_ASYNC_LOADING], [], changes::bump_epoch,
        "", "Gives this node the greatest epoch.", VARIES),
    command!("cluster|set-config-epoch", 3, [ADMIN STALE NO_ASYNC_LOADING], [], changes::set_epoch,
        "config-epoch", "Sets the epoch of a new node."),
    command!("cluster|saveconfig", 2, [ADMIN STALE NO_ASYNC_LOADING], [], changes::save,
        "", "Writes this node's copy of the map now."),
    command!("cluster|peer", -3, [ADMIN NOSCRIPT LOADING STALE SKIP_SLOWLOG NO_AUTH NO_MULTI ALLOW_BUSY], [], peer::serve,
        "request [argument ...]", "For other nodes, which show a token from etcd."),
]};

fn switch(cx: &mut Engine, mode: Mode, is_on: bool) -> Result<()> {
    if !cx.config.cluster_enabled {
        Cluster::of(cx)?;
    }
    cx.client_mut().mode.set(mode, is_on);
    cx.reply.ok();
    Ok(())
}

fn as_slot(number: i64) -> Option<Slot> {
    Slot::try_from(number).ok().filter(|&slot| usize::from(slot) < SLOTS)
}

fn slot(word: &[u8]) -> Result<Slot> {
    integer::parse(word).and_then(as_slot).ok_or_else(|| Error::new("Invalid or out of range slot"))
}

/// It is shown in errors, so it is cut to the length that Redis shows.
fn node_id(args: &mut Args) -> Result<String> {
    let word = args.bytes()?;
    Ok(String::from_utf8_lossy(&word[..word.len().min(128)]).into())
}

fn keyslot(cx: &mut Engine, args: &mut Args) -> Result<()> {
    Cluster::of(cx)?;
    cx.reply.integer(slot_of(args.bytes()?).into());
    Ok(())
}

fn count_keys(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let cluster = Cluster::of(cx)?;
    let slot = as_slot(args.integer()?).ok_or_else(|| Error::new("Invalid slot"))?;
    if cluster.has_index(cx) || !cx.run_again_later(args) {
        let count = cx.db.count_in_slot(slot);
        cx.reply.count(count);
    }
    Ok(())
}

fn list_keys(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let cluster = Cluster::of(cx)?;
    let (slot, most) = (as_slot(args.integer()?), usize::try_from(args.integer()?).ok());
    let (slot, most) =
        slot.zip(most).ok_or_else(|| Error::new("Invalid slot or number of keys"))?;
    if cluster.has_index(cx) || !cx.run_again_later(args) {
        let keys = cx.db.keys_in_slot(slot, most);
        cx.reply.bulks(&keys);
    }
    Ok(())
}

/// Passes a message on to the other nodes, or to those of this shard.
pub fn relay(cx: &mut Engine, is_sharded: bool, channel: &[u8], message: &[u8]) {
    if let Some(cluster) = cx.service::<Cluster>() {
        cluster.outbox.borrow_mut().add(is_sharded, channel, message);
    }
}

/// The slot of `key`, if that may be moving to the shard of `target` and the command can wait for it.
/// Any of its nodes will do, as the sender may know of a failover sooner or later than this node.
/// With it comes the address, if no node announces that, and so it has yet to be checked.
pub fn moving_slot(cx: &Engine, key: &[u8], target: Target) -> Option<(Slot, Option<HostAndPort>)> {
    let (cluster, slot) = (cx.service::<Cluster>().filter(|_| !cx.is_nested())?, slot_of(key));
    let (host, port) = (HostAndPort::host_of(target.host)?, integer::parse(target.port)?);
    let (map, port) = (&cluster.view.borrow().map, port.try_into().ok()?);
    let shard = map.myself().migrating.get(&slot)?;
    let on_port =
        || map.members().filter(|it| [it.contact.port, it.contact.tls_port].contains(&port));
    match on_port().find(|node| [&node.contact.ip, &node.contact.hostname].contains(&&host)) {
        Some(named) => (named.shard == *shard).then_some((slot, None)),
        None => on_port()
            .any(|node| node.shard == *shard)
            .then_some((slot, Some(HostAndPort { host, port }))),
    }
}

/// Replies to MIGRATE once its keys have moved.
pub fn migrate(cx: &mut Engine, args: &Args, shipment: Shipment) -> Result<()> {
    let cluster = Cluster::of(cx)?;
    {
        let mut view = cluster.view.borrow_mut();
        view.locks.moving.insert(shipment.slot);
        view.take_effect(cx);
    }
    changes::confirm(cx, args, async |agent| agent.move_keys(shipment).await)
}
