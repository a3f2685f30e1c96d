//! The subcommands that change the map. Each is judged against etcd's map, on the cluster's thread.

use std::net::{IpAddr, SocketAddr};
use std::time::Instant;

use super::{node_id, slot};
use crate::base::integer;
use crate::base::slot::Slot;
use crate::base::slot_set::SlotSet;
use crate::cluster::agent::Agent;
use crate::cluster::map::Map;
use crate::cluster::service::Cluster;
use crate::engine::{Args, Engine};
use crate::resp::{Error, Result};

/// Replies OK once `task` has succeeded.
pub fn confirm(
    cx: &mut Engine,
    args: &Args,
    task: impl AsyncFnOnce(&Agent) -> Result<()> + Send + 'static,
) -> Result<()> {
    Cluster::of(cx)?.run(cx, args, async |agent| task(agent).await.map(|()| "OK".into()))
}

fn edit(
    cx: &mut Engine,
    args: &Args,
    change: impl FnMut(&mut Map) -> Result<()> + Send + 'static,
) -> Result<()> {
    confirm(cx, args, async |agent| agent.change(change).await)
}

/// For what waits on replicas, whose links stand still during a transaction or script.
fn require_top_level(cx: &Engine) -> Result<()> {
    let error = || Error::new("This change cannot be made inside a transaction or script");
    if cx.is_nested() { Err(error()) } else { Ok(()) }
}

fn is_primary(cx: &Engine) -> Result<bool> {
    Ok(Cluster::of(cx)?.view.borrow().map.myself().is_primary())
}

fn is_empty(cx: &Engine) -> bool {
    cx.db.databases()[0].entries().is_empty()
}

pub fn meet(cx: &mut Engine, args: &mut Args) -> Result<()> {
    Cluster::of(cx)?;
    let (ip, port, bus_port) = (args.bytes()?, args.bytes()?, args.optional());
    args.end().map_err(|_| args.subcommand_error())?;
    let number = |word: &[u8], kind: &[u8]| {
        integer::parse(word)
            .ok_or_else(|| Error::from_parts(&[b"ERR Invalid ", kind, b" port specified: ", word]))
    };
    let port_number = u16::try_from(number(port, b"base")?).ok().filter(|&port| port > 0);
    bus_port.map(|word| number(word, b"bus")).transpose()?;
    let address = str::from_utf8(ip).ok().and_then(|ip| ip.parse::<IpAddr>().ok()).zip(port_number);
    let address = address.map(SocketAddr::from).ok_or_else(|| {
        Error::from_parts(&[b"ERR Invalid node address specified: ", ip, b":", port])
    })?;
    confirm(cx, args, async move |agent| agent.meet(address).await)
}

pub fn forget(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let id = node_id(args)?;
    confirm(cx, args, async move |agent| agent.forget(&id).await)
}

pub fn reset(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let is_primary = is_primary(cx)?;
    if args.rest().len() > 1 {
        return Err(args.subcommand_error());
    }
    let is_hard = args.choice(&[("HARD", true), ("SOFT", false)]).unwrap_or(false);
    args.end()?;
    if is_primary && !is_empty(cx) {
        return Err(Error::new("CLUSTER RESET can't be called with master nodes containing keys"));
    } else if !is_primary {
        require_top_level(cx)?;
    }
    confirm(cx, args, async move |agent| agent.reset(is_hard).await)
}

pub fn replicate(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (id, is_empty) = (node_id(args)?, is_empty(cx));
    edit(cx, args, move |map| map.replicate(&id, is_empty))
}

pub fn failover(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let is_primary = is_primary(cx)?;
    if args.rest().len() > 1 {
        return Err(args.subcommand_error());
    }
    let forces = args.keyword("FORCE") || args.keyword("TAKEOVER");
    args.end()?;
    if is_primary {
        return Err(Error::new("You should send CLUSTER FAILOVER to a replica"));
    }
    require_top_level(cx)?;
    confirm(cx, args, async move |agent| agent.fail_over(forces).await)
}

fn named_slots(args: &Args, are_ranges: bool) -> Result<SlotSet> {
    if are_ranges && !args.rest().len().is_multiple_of(2) {
        return Err(args.arity_error());
    }
    let numbers = args.rest().iter().map(|word| slot(word)).collect::<Result<Vec<Slot>>>()?;
    let mut slots = SlotSet::default();
    for range in numbers.chunks(if are_ranges { 2 } else { 1 }) {
        let (first, last) = (range[0], range[range.len() - 1]);
        if first > last {
            return Err(Error::new(format!(
                "start slot number {first} is greater than end slot number {last}"
            )));
        } else if let Some(slot) = (first..=last).find(|&slot| !slots.insert(slot)) {
            return Err(Error::new(format!("Slot {slot} specified multiple times")));
        }
    }
    Ok(slots)
}

pub fn add_slots(cx: &mut Engine, args: &mut Args, are_ranges: bool) -> Result<()> {
    let (cluster, slots) = (Cluster::of(cx)?, named_slots(args, are_ranges)?);
    let disowned = {
        let view = &mut *cluster.view.borrow_mut();
        let term = view.map.myself().term();
        let is_fresh =
            |slot: &Slot| view.disowned.remove(slot).is_some_and(|at| at.elapsed() < term);
        slots.iter().filter(is_fresh).collect()
    };
    confirm(cx, args, async move |agent| agent.claim(slots, disowned).await)
}

/// In Redis this changes only one node's opinion, so it takes no slot from another node.
pub fn delete_slots(cx: &mut Engine, args: &mut Args, are_ranges: bool) -> Result<()> {
    Cluster::of(cx)?;
    let slots = named_slots(args, are_ranges)?;
    confirm(cx, args, async move |agent| {
        let others = agent.change(|map| {
            let mut others = slots.clone();
            others.remove_all(&map.myself().slots);
            let mut unowned = others.clone();
            map.members().for_each(|node| unowned.remove_all(&node.slots));
            match unowned.iter().next() {
                Some(slot) => Err(Error::new(format!("Slot {slot} is already unassigned"))),
                None => Ok(others),
            }
        });
        let others = others.await?;
        agent.desk.tell(move |view, _| {
            view.disowned.extend(others.iter().map(|it| (it, Instant::now())))
        });
        agent.release(slots, None).await
    })
}

pub fn flush_slots(cx: &mut Engine, args: &mut Args) -> Result<()> {
    Cluster::of(cx)?;
    if !is_empty(cx) {
        return Err(Error::new("DB must be empty to perform CLUSTER FLUSHSLOTS."));
    }
    confirm(cx, args, async |agent| agent.release(agent.myself().slots.clone(), None).await)
}

pub fn set_slot(cx: &mut Engine, args: &mut Args) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Action {
        Migrating,
        Importing,
        Node,
        Stable,
    }
    use Action::{Importing, Migrating, Node, Stable};
    if !is_primary(cx)? {
        return Err(Error::new("Please use SETSLOT only with masters."));
    }
    let slot = slot(args.bytes()?)?;
    let actions =
        [("MIGRATING", Migrating), ("IMPORTING", Importing), ("NODE", Node), ("STABLE", Stable)];
    let action = args.choice(&actions).filter(|&it| args.rest().len() == usize::from(it != Stable));
    let action = action.ok_or_else(|| {
        Error::new("Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
    })?;
    let id = node_id(args).unwrap_or_default();
    if action == Node {
        let view = Cluster::of(cx)?;
        if view.view.borrow().map.myself().slots.contains(slot) {
            require_top_level(cx)?;
        }
        return confirm(cx, args, async move |agent| agent.set_owner(slot, &id).await);
    }
    edit(cx, args, move |map| {
        map.require_primary()?;
        match (action, map.myself().slots.contains(slot)) {
            (Migrating, false) => Err(format!("I'm not the owner of hash slot {slot}")),
            (Importing, true) => Err(format!("I'm already the owner of hash slot {slot}")),
            (Migrating | Importing, _) if map.member(&id).is_none() => {
                Err(format!("I don't know about node {id}"))
            }
            _ => Ok(()),
        }
        .map_err(Error::new)?;
        let other =
            (action != Stable).then(|| map.target(&id).map(|it| it.shard.clone())).transpose()?;
        let myself = map.edit_myself();
        myself.migrating.remove(&slot);
        myself.importing.remove(&slot);
        let moves = if action == Migrating { &mut myself.migrating } else { &mut myself.importing };
        moves.extend(other.map(|shard| (slot, shard)));
        Ok(())
    })
}

pub fn bump_epoch(cx: &mut Engine, args: &mut Args) -> Result<()> {
    Cluster::of(cx)?.run(cx, args, async |agent| {
        let bump = agent.change(|map| {
            let word = if map.bump_epoch(&map.me.clone()) { "BUMPED" } else { "STILL" };
            Ok(format!("{word} {}", map.myself().epoch))
        });
        bump.await
    })
}

pub fn set_epoch(cx: &mut Engine, args: &mut Args) -> Result<()> {
    Cluster::of(cx)?;
    let epoch = args.integer()?;
    let epoch = u64::try_from(epoch)
        .map_err(|_| Error::new(format!("Invalid config epoch specified: {epoch}")))?;
    edit(cx, args, move |map| {
        if map.members().count() > 1 {
            return Err(Error::new(
                "The user can assign a config epoch only when the node does not know any other node.",
            ));
        } else if map.myself().epoch != 0 {
            return Err(Error::new("Node config epoch is already non-zero"));
        }
        map.edit_myself().epoch = epoch;
        Ok(())
    })
}

pub fn save(cx: &mut Engine, args: &mut Args) -> Result<()> {
    confirm(cx, args, async |agent| agent.save_now().await)
}
