//! This node's own record, and joining and leaving a cluster.

use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Instant;

use super::agent::Agent;
use super::edits::unknown_node;
use super::links::Link;
use super::map::{Contact, Map, Node, Standing};
use super::tenure::term;
use crate::config::Config;
use crate::resp::{Error, Result};

/// The address at which this node listens, for those whom it reaches from `route`.
fn listening_ip(config: &Config, route: IpAddr) -> IpAddr {
    let binds = config.bind.iter().map(|host| host.trim_start_matches('-'));
    let ips = Vec::from_iter(binds.map(|host| host.parse::<IpAddr>().ok()));
    let is_covered = ips.iter().any(|ip| ip.is_none_or(|ip| ip == route || ip.is_unspecified()));
    if is_covered { route } else { ips.into_iter().flatten().next().unwrap_or(route) }
}

/// The address that this node was met at, or else the one that has taken its place.
fn present_ip(config: &Config, map: &Map) -> Option<IpAddr> {
    let known = map.myself().contact.ip.parse::<IpAddr>().ok();
    if let Some(known) = known.filter(|&ip| UdpSocket::bind((ip, 0)).is_ok()) {
        return Some(listening_ip(config, known));
    }
    let others = map.members().filter(|node| node.id != map.me);
    let other: IpAddr = others.filter_map(|node| node.contact.ip.parse().ok()).next()?;
    // Connecting sends nothing, and only has the system choose a route.
    let socket = UdpSocket::bind((if other.is_ipv4() { "0.0.0.0" } else { "::" }, 0)).ok()?;
    socket.connect((other, 1)).ok()?;
    Some(listening_ip(config, socket.local_addr().ok()?.ip()))
}

/// Brings this node's record in line with its settings and its machine.
pub fn describe_myself(config: &Config, map: &mut Map) {
    let or = |announced: u16, own: u16| if announced == 0 { own } else { announced };
    let ip = match config.cluster_announce_ip.clone() {
        announced if !announced.is_empty() => announced,
        _ => present_ip(config, map).map_or(map.myself().contact.ip.clone(), |ip| ip.to_string()),
    };
    let node = map.edit_myself();
    node.term_millis = term(config).as_millis() as u64;
    node.contact = Contact {
        ip,
        port: or(config.cluster_announce_port, config.port),
        tls_port: or(config.cluster_announce_tls_port, config.tls_port),
        hostname: config.cluster_announce_hostname.clone(),
        name: config.cluster_announce_human_nodename.clone(),
    };
}

impl Agent {
    /// Registers this node, follows its settings, settles doubts, and puts back what etcd has lost.
    pub async fn keep_record(&self) {
        let mut described = None;
        loop {
            let config = self.config();
            let is_due = self.is_in_doubt()
                || self.mirror().unstored().next().is_some()
                || !described.as_ref().is_some_and(|it| Arc::ptr_eq(it, &config));
            if is_due && self.mirror().is_loaded {
                let change = self.change(|map| {
                    describe_myself(&config, map);
                    Ok(())
                });
                described = change.await.ok().map(|()| config);
            }
            self.release_withheld();
            self.tenure.is_suspended.update(|is_suspended| is_suspended && self.is_in_doubt());
            self.rest().await;
        }
    }

    pub async fn meet(&self, address: SocketAddr) -> Result<()> {
        let config = self.config();
        let asking = async {
            let mut link = Link::open(&config, &address.ip().to_string(), address.port()).await?;
            Ok((link.ask(&["who"]).await?, link.local_ip))
        };
        let (id, route) = super::links::within(self.patience(), asking)
            .await
            .map_err(|cause| cause.into_broken().about(format!("the node at {address}")))?;
        // A node that has only just started may not have registered yet.
        let started = Instant::now();
        while !self.mirror().map.nodes.contains_key(&id) && started.elapsed() < 2 * self.patience()
        {
            self.rest().await;
        }
        self.change(|map| {
            if !map.nodes.contains_key(&id) {
                return Err(Error::new(format!(
                    "The node at {address} does not use the same etcd and cluster-name"
                )));
            }
            map.join(&id)?;
            for (id, ip) in [(&id, address.ip()), (&map.me.clone(), listening_ip(&config, route))] {
                if map.nodes[id].contact.ip.is_empty() {
                    map.edit(id).contact.ip = ip.to_canonical().to_string();
                }
            }
            Ok(())
        })
        .await
    }

    /// Whether a node holds a lease, or answers without one.
    pub async fn is_alive(&self, node: &Node) -> bool {
        self.mirror().presence(&node.id).is_some()
            || self.call(node, &["status"], self.patience()).await.is_ok()
    }

    pub async fn forget(&self, id: &str) -> Result<()> {
        self.sync().await?;
        let node = self.map().member(id).cloned();
        let is_alive = match node {
            Some(node) if node.has_duties() => self.is_alive(&node).await,
            _ => true,
        };
        self.change(|map| {
            // Tools send this to every node, and the first has done it for all.
            let Some(node) = map.member(id) else {
                return map.nodes.get(id).map(drop).ok_or_else(|| unknown_node(id));
            };
            if id == map.me {
                return Err(Error::new("I tried hard but I can't forget myself..."));
            } else if is_alive && map.my_primary().is_some_and(|primary| primary.id == id) {
                return Err(Error::new("Can't forget my master!"));
            } else if is_alive && !node.slots.is_empty() {
                return Err(Error::new("Can't forget a node that is up and has slots"));
            } else if is_alive && node.has_duties() {
                return Err(Error::new("Can't forget a node that is up and importing a slot"));
            }
            let can_take_over = |replica: &&Arc<Node>| {
                replica.standing != Standing::New && self.mirror().presence(&replica.id).is_some()
            };
            if node.has_duties()
                && let Some(heir) = map.replicas_of(&node.shard).find(can_take_over)
            {
                return Err(Error::new(format!(
                    "Its replica {} has its keys: send CLUSTER FAILOVER FORCE there first",
                    heir.id
                )));
            }
            map.expel(id);
            Ok(())
        })
        .await
    }

    /// A replica's data goes too.
    pub async fn reset(&self, is_hard: bool) -> Result<()> {
        let myself = self.myself();
        self.give_up(myself.slots.clone(), |map| {
            map.reset(is_hard);
            Ok(())
        })
        .await?;
        if !myself.is_primary() {
            let flush = self.desk.until(|_, engine| {
                let is_ready =
                    !(engine.is_replica() || engine.is_inside_command() || engine.is_loading);
                is_ready.then(|| {
                    engine.db.flush(0);
                    engine.log_change(&[b"FLUSHALL"]);
                })
            });
            flush.await;
        }
        Ok(())
    }
}
