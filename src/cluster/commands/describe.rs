//! The subcommands that describe the cluster, from this node's view alone.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use super::node_id;
use crate::cluster::map::{Contact, Id, Node, Standing};
use crate::cluster::routing::{endpoint, uses_tls};
use crate::cluster::service::Cluster;
use crate::cluster::view::View;
use crate::config::EndpointType;
use crate::engine::{Address, Args, Engine};
use crate::replication::shard;
use crate::resp::{Error, Result};

fn with_view(cx: &mut Engine, reply: impl FnOnce(&mut Engine, &View) -> Result<()>) -> Result<()> {
    let cluster = Cluster::of(cx)?;
    reply(cx, &cluster.view.borrow())
}

/// The nodes of each shard, with its primary first if it has one.
fn by_shard(view: &View) -> BTreeMap<&Id, Vec<&Arc<Node>>> {
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    view.map.members().for_each(|node| shards.entry(&node.shard).or_default().push(node));
    shards.values_mut().for_each(|nodes| nodes.sort_by_key(|node| !node.is_primary()));
    shards
}

/// A node that has met no other is at the address by which the client came.
fn contact(cx: &Engine, node: &Node) -> Contact {
    let mut contact = node.contact.clone();
    if let (true, Address::Ip(local)) = (contact.ip.is_empty(), &cx.client().endpoints.local) {
        contact.ip = local.ip().to_canonical().to_string();
    }
    contact
}

pub fn own(cx: &mut Engine, field: fn(&Node) -> &Id) -> Result<()> {
    with_view(cx, |cx, view| {
        cx.reply.bulk(field(view.map.myself()));
        Ok(())
    })
}

pub fn info(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let text = info_text(cx)?;
    cx.reply.verbatim(b"txt", text.as_bytes());
    Ok(())
}

pub fn info_text(cx: &Engine) -> Result<String> {
    let cluster = Cluster::of(cx)?;
    let view = cluster.view.borrow();
    let (map, health) = (&view.map, &view.health);
    let failed = map.members().filter(|node| health.failed.contains(&node.id));
    let failed_slots: usize = failed.map(|node| node.slots.len()).sum();
    let is_cut_off = !map.myself().slots.is_empty() && !view.has_permit(cx);
    let trouble = health.etcd_trouble.as_ref().map(|it| it.replace(char::is_control, " "));
    let fields: [(_, &dyn std::fmt::Display); _] = [
        ("state", &if view.is_down || is_cut_off { "fail" } else { "ok" }),
        ("slots_assigned", &view.assigned),
        ("slots_ok", &view.assigned.saturating_sub(failed_slots)),
        ("slots_pfail", &0),
        ("slots_fail", &failed_slots),
        ("known_nodes", &map.members().count()),
        ("size", &map.members().filter(|node| !node.slots.is_empty()).count()),
        ("current_epoch", &map.current_epoch()),
        ("my_epoch", &map.my_primary().unwrap_or(map.myself()).epoch),
        ("stats_messages_sent", &0),
        ("stats_messages_received", &0),
        ("etcd_status", &if trouble.is_some() { "down" } else { "up" }),
    ];
    let mut text = String::from_iter(fields.map(|(name, it)| format!("cluster_{name}:{it}\r\n")));
    text.extend(trouble.map(|trouble| format!("cluster_etcd_error:{trouble}\r\n")));
    Ok(text)
}

/// `primary` is that of the node's shard, if it has one.
fn line(cx: &Engine, view: &View, node: &Node, primary: Option<&Node>) -> String {
    let (is_me, has_failed) = (node.id == view.map.me, view.health.failed.contains(&node.id));
    let contact = contact(cx, node);
    let (port, peer_port) = (
        contact.port_for(uses_tls(&cx.config, cx.client())),
        contact.port_for(cx.config.tls_cluster),
    );
    let mut line = format!("{} {}:{port}@{peer_port}", node.id, contact.ip);
    if !contact.hostname.is_empty() {
        _ = write!(line, ",{}", contact.hostname);
    }
    let flags = [
        ("myself", is_me),
        ("master", node.is_primary()),
        ("slave", !node.is_primary()),
        ("fail", has_failed),
        ("nofailover", is_me && cx.config.cluster_replica_no_failover),
    ];
    _ = write!(
        line,
        " {} {} 0 {} {} {}",
        Vec::from_iter(flags.iter().filter(|flag| flag.1).map(|flag| flag.0)).join(","),
        primary.filter(|_| !node.is_primary()).map_or("-", |primary| &primary.id),
        if is_me || has_failed { 0 } else { cx.db.now() },
        primary.unwrap_or(node).epoch,
        if has_failed { "disconnected" } else { "connected" },
    );
    for (first, last) in node.slots.ranges() {
        _ = if first == last { write!(line, " {first}") } else { write!(line, " {first}-{last}") };
    }
    for (moves, arrow) in [(&node.migrating, "->-"), (&node.importing, "-<-")] {
        for (slot, shard) in moves.iter().filter(|_| is_me) {
            let other = view.map.primary_of(shard).map_or(shard, |other| &other.id);
            _ = write!(line, " [{slot}{arrow}{other}]");
        }
    }
    line
}

pub fn nodes(cx: &mut Engine, _: &mut Args) -> Result<()> {
    with_view(cx, |cx, view| {
        let mut text = String::new();
        for nodes in by_shard(view).values() {
            let primary = Some(&**nodes[0]).filter(|first| first.is_primary());
            text.extend(nodes.iter().map(|node| line(cx, view, node, primary) + "\n"));
        }
        cx.reply.verbatim(b"txt", text.as_bytes());
        Ok(())
    })
}

pub fn replicas(cx: &mut Engine, args: &mut Args) -> Result<()> {
    with_view(cx, |cx, view| {
        let primary = view.map.known(&node_id(args)?)?;
        if !primary.is_primary() {
            return Err(Error::new("The specified node is not a master"));
        }
        let replicas = view.map.replicas_of(&primary.shard);
        let lines = Vec::from_iter(replicas.map(|node| line(cx, view, node, Some(primary))));
        cx.reply.bulks(&lines);
        Ok(())
    })
}

pub fn failure_reports(cx: &mut Engine, args: &mut Args) -> Result<()> {
    with_view(cx, |cx, view| {
        cx.reply.flag(view.health.failed.contains(&view.map.known(&node_id(args)?)?.id));
        Ok(())
    })
}

fn health(view: &View, node: &Node) -> &'static str {
    match node.standing {
        _ if view.health.failed.contains(&node.id) => "fail",
        Standing::Primary | Standing::InSync => "online",
        Standing::New | Standing::Behind => "loading",
    }
}

pub fn slots(cx: &mut Engine, _: &mut Args) -> Result<()> {
    with_view(cx, |cx, view| {
        let mut shards = by_shard(view);
        let mut ranges = Vec::new();
        for nodes in shards.values_mut() {
            nodes.retain(|node| node.is_primary() || health(view, node) == "online");
            let slots = nodes.first().map(|first| first.slots.ranges()).unwrap_or_default();
            let nodes = &*nodes;
            ranges.extend(slots.into_iter().map(|range| (range, nodes)));
        }
        ranges.sort_by_key(|&(range, _)| range);
        cx.reply.array(ranges.len());
        for ((first, last), nodes) in ranges {
            cx.reply.array(2 + nodes.len());
            cx.reply.integer(first.into());
            cx.reply.integer(last.into());
            nodes.iter().for_each(|node| write_address(cx, node));
        }
        Ok(())
    })
}

fn write_address(cx: &mut Engine, node: &Node) {
    let (contact, preferred) = (contact(cx, node), cx.config.cluster_preferred_endpoint_type);
    let port = contact.port_for(uses_tls(&cx.config, cx.client()));
    cx.reply.array(4);
    cx.reply.bulk_or_null(endpoint(&cx.config, &contact));
    cx.reply.integer(port.into());
    cx.reply.bulk(&node.id);
    let mut others = vec![
        (EndpointType::Ip, "ip", &contact.ip),
        (EndpointType::Hostname, "hostname", &contact.hostname),
    ];
    others.retain(|(kind, _, value)| *kind != preferred && !value.is_empty());
    cx.reply.map(others.len());
    others.iter().for_each(|(_, name, value)| cx.reply.field(name).bulk(value));
}

pub fn shards(cx: &mut Engine, _: &mut Args) -> Result<()> {
    with_view(cx, |cx, view| {
        let mut offsets = shard::confirmations(cx);
        offsets.extend(shard::offset(cx).map(|offset| (view.map.me.clone(), offset)));
        let shards = by_shard(view);
        cx.reply.array(shards.len());
        for nodes in shards.values() {
            let ranges = nodes[0].slots.ranges();
            cx.reply.map(2);
            cx.reply.field("slots").array(2 * ranges.len());
            ranges
                .iter()
                .flat_map(|&(first, last)| [first, last])
                .for_each(|it| cx.reply.integer(it.into()));
            cx.reply.field("nodes").array(nodes.len());
            nodes.iter().for_each(|node| write_details(cx, view, node, &offsets));
        }
        Ok(())
    })
}

fn write_details(cx: &mut Engine, view: &View, node: &Node, offsets: &HashMap<Id, u64>) {
    let (contact, reply) = (contact(cx, node), &mut cx.reply);
    let mut ports = vec![("port", contact.port), ("tls-port", contact.tls_port)];
    ports.retain(|&(_, port)| port != 0);
    reply.map(6 + ports.len() + usize::from(!contact.hostname.is_empty()));
    reply.field("id").bulk(&node.id);
    ports.iter().for_each(|&(name, port)| reply.field(name).integer(port.into()));
    reply.field("ip").bulk(&contact.ip);
    reply.field("endpoint").bulk(endpoint(&cx.config, &contact).unwrap_or_default());
    if !contact.hostname.is_empty() {
        reply.field("hostname").bulk(&contact.hostname);
    }
    reply.field("role").bulk(if node.is_primary() { "master" } else { "replica" });
    reply.field("replication-offset").integer(offsets.get(&node.id).map_or(0, |&it| it as i64));
    reply.field("health").bulk(health(view, node));
}
