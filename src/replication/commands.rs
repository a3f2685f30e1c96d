//! The commands of replication.

use super::failover::Order;
use super::node::with_node;
use super::replica::Wishes;
use super::wire::is;
use crate::base::integer;
use crate::command;
use crate::config::HostAndPort;
use crate::engine::{Args, Categories, Engine, Family, Tally};
use crate::persist::requests;
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("role", 1, [NOSCRIPT LOADING STALE FAST @ADMIN @DANGEROUS], [], role,
        "", "Returns the server's role, its offset in the stream of writes, and its replicas or its primary."),
    command!("replicaof", 3, [ADMIN NOSCRIPT STALE NO_ASYNC_LOADING], [], replicaof,
        "<host port | NO ONE>", "Makes the server a copy of another, or a primary again."),
    command!("slaveof", 3, [ADMIN NOSCRIPT STALE NO_ASYNC_LOADING], [], replicaof,
        "<host port | NO ONE>", "An older name for REPLICAOF."),
    command!("failover", -1, [ADMIN NOSCRIPT STALE], [], failover,
        "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]", "Makes a primary change places with a replica, once that has every write."),
    command!("wait", 3, [BLOCKING @CONNECTION], [], wait,
        "numreplicas timeout", "Waits for replicas to confirm earlier writes, and returns how many did.",
        "request_policy:all_shards response_policy:agg_min"),
    command!("waitaof", 4, [BLOCKING @CONNECTION], [], waitaof,
        "numlocal numreplicas timeout", "Waits for earlier writes to be synced to disks, and returns whether they are here, and on how many replicas.",
        "request_policy:all_shards response_policy:agg_min"),
    command!("psync", -3, [ADMIN NOSCRIPT NO_ASYNC_LOADING NO_MULTI], [], psync,
        "replicationid offset", "For replicas: asks for the stream of writes from an offset, or else after a snapshot."),
    command!("sync", 1, [ADMIN NOSCRIPT NO_ASYNC_LOADING NO_MULTI], [], |cx, _| admit(cx, None),
        "", "For tools: asks for a snapshot, and then the stream of writes."),
    command!("replconf", -1, [ADMIN NOSCRIPT LOADING STALE ALLOW_BUSY], [], replconf,
        "[option value [option value ...]]", "For replicas: says what one can do and where it listens."),
]};

fn role(cx: &mut Engine, _: &mut Args) -> Result<()> {
    with_node(cx, |node, cx| {
        node.reply_role(cx);
        Ok(())
    })
}

fn address(args: &mut Args) -> Result<HostAndPort> {
    let host =
        HostAndPort::host_of(args.bytes()?).ok_or_else(|| Error::new("Invalid master host"))?;
    let port = args.integer_in(0..=65535).map_err(|_| Error::new("Invalid master port"))?;
    Ok(HostAndPort { host, port: port as u16 })
}

fn replicaof(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.refuse_in_cluster("REPLICAOF not allowed in cluster mode.")?;
    let status = with_node(cx, |node, cx| {
        if node.failover.is_some() {
            return Err(Error::new("REPLICAOF not allowed while failing over."));
        }
        if is(args.rest()[0], "no") && is(args.rest()[1], "one") {
            node.promote(cx);
            return Ok("OK");
        }
        let primary = address(args)?;
        if node.upstream.as_ref().is_some_and(|known| {
            let HostAndPort { host, port } = &known.address;
            host.eq_ignore_ascii_case(&primary.host) && *port == primary.port && !known.is_halted()
        }) {
            return Ok("OK Already connected to specified master");
        }
        node.follow(cx, primary);
        Ok("OK")
    })?;
    cx.reply.status(status);
    Ok(())
}

fn failover(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.refuse_in_cluster(
        "FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.",
    )?;
    let aborts = args.rest().len() == 1 && args.keyword("ABORT");
    let mut order = Order { target: None, deadline: None, forces: false };
    while !args.is_empty() {
        if order.deadline.is_none() && args.rest().len() >= 2 && args.keyword("TIMEOUT") {
            let timeout @ 1.. = args.integer()? else {
                return Err(Error::new("FAILOVER timeout must be greater than 0"));
            };
            order.deadline = Some(cx.db.now().saturating_add(timeout));
        } else if order.target.is_none() && args.rest().len() >= 3 && args.keyword("TO") {
            let host = String::from_utf8_lossy(args.bytes()?).into();
            order.target =
                Some(HostAndPort { host, port: args.integer()?.try_into().unwrap_or(0) });
        } else if order.forces || !args.flag("FORCE", &mut order.forces) {
            return Err(Error::Syntax);
        }
    }
    with_node(cx, |node, cx| {
        if !aborts {
            return node.start_failover(cx, order);
        }
        node.failover.as_ref().ok_or_else(|| Error::new("No failover in progress."))?;
        node.abort_failover(cx, "FAILOVER ABORT");
        Ok(())
    })?;
    cx.want_upkeep_by(0);
    cx.reply.ok();
    Ok(())
}

fn wait(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if cx.is_replica() {
        return Err(Error::new(
            "WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a \
             replica is configured to be writable (which is not the default) writes to replicas are \
             just local and are not propagated.",
        ));
    }
    let wanted_replicas = args.integer()?.max(0) as usize;
    let deadline = cx.deadline_in(args.timeout()?)?;
    with_node(cx, |node, cx| {
        let tally =
            Tally { replicas: node.confirmations(cx, false), wanted_replicas, ..Tally::default() };
        cx.await_tally(args, deadline, tally).inspect(|&ticket| node.add_wait(cx, ticket, false));
        Ok(())
    })
}

fn waitaof(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let wants_sync = args.integer_in(0..=1)? > 0;
    let wanted_replicas = args.count(0, "value is out of range, must be positive")?;
    let deadline = cx.deadline_in(args.timeout()?)?;
    if cx.is_replica() {
        return Err(Error::new(
            "WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    with_node(cx, |node, cx| {
        let replicas = node.confirmations(cx, true);
        let tally = Tally { is_synced: None, wants_sync, replicas, wanted_replicas };
        let ticket = requests::await_sync(cx, args, tally, deadline)?;
        ticket.inspect(|&ticket| node.add_wait(cx, ticket, true));
        Ok(())
    })
}

fn psync(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (id, next) = (args.bytes()?, args.integer()?);
    if args.keyword("FAILOVER") {
        with_node(cx, |node, cx| {
            if !cx.is_replica() {
                return Err(Error::new("PSYNC FAILOVER can't be sent to a master."));
            } else if !is(id, &node.history.id) {
                return Err(Error::new("PSYNC FAILOVER replid must match my replid."));
            }
            node.promote(cx);
            Ok(())
        })?;
    }
    admit(cx, Some((id, u64::try_from(next.saturating_sub(1)).ok())))
}

fn admit(cx: &mut Engine, wanted: Option<(&[u8], Option<u64>)>) -> Result<()> {
    with_node(cx, |node, cx| {
        if node.failover.is_some() {
            return Err(Error::coded("NOMASTERLINK Can't SYNC while failing over"));
        } else if cx.role.refuses_syncs {
            return Err(Error::coded("NOMASTERLINK Can't SYNC while a replica may take over"));
        } else if cx.is_replica() && !cx.role.is_linked {
            return Err(Error::coded("NOMASTERLINK Can't SYNC while not connected with my master"));
        }
        node.admit(cx, wanted);
        Ok(())
    })
}

fn replconf(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let pairs = args.pairs().map_err(|_| Error::Syntax)?;
    with_node(cx, |node, cx| {
        let id = cx.client().id;
        let mut wishes = node.wishes.get(&id).map(|known| known.1.clone()).unwrap_or_default();
        for [option, value] in pairs {
            // These have a meaning only on a link, and never a reply.
            if is(option, "ack") || is(option, "getack") {
                return Ok(());
            }
            take_wish(&mut wishes, option, value)?;
        }
        node.wishes.insert(id, (Some(cx.client_key()), wishes));
        cx.reply.ok();
        Ok(())
    })
}

fn take_wish(wishes: &mut Wishes, option: &[u8], value: &[u8]) -> Result<()> {
    let number = || integer::parse(value).ok_or(Error::NotInteger);
    match &option.to_ascii_lowercase()[..] {
        b"listening-port" => wishes.port = number()?.try_into().map_err(|_| Error::OutOfRange)?,
        b"ip-address" => {
            let host = HostAndPort::host_of(value);
            wishes.host =
                Some(host.ok_or_else(|| Error::new("REPLCONF ip-address is not a host"))?);
        }
        b"set-cluster-node-id" => wishes.node_id = Some(String::from_utf8_lossy(value).into()),
        b"capa" => {
            wishes.needs.takes_mark |= is(value, "eof");
            wishes.takes_new_id |= is(value, "psync2");
        }
        // Only Valkey says this, and from its ninth version it knows deadlines of fields.
        b"version" => {
            let major = value.split(|&byte| byte == b'.').next().and_then(integer::parse);
            wishes.needs.is_valkey = major >= Some(9);
        }
        b"rdb-only" => wishes.wants_only_snapshot = number()? != 0,
        b"rdb-filter-only" => {
            let mut filters = value.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
            if let Some(unknown) = filters.clone().find(|filter| !is(filter, "functions")) {
                return Err(Error::from_parts(&[
                    b"ERR Unsupported rdb-filter-only option: ",
                    unknown,
                ]));
            }
            wishes.needs.filter = Some(filters.next().is_some());
        }
        _ => return Err(Error::from_parts(&[b"ERR Unrecognized REPLCONF option: ", option])),
    }
    Ok(())
}
