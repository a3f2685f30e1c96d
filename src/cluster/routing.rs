//! Where a command goes, when that is not simply here.

use super::map::{Contact, Node};
use super::view::View;
use crate::base::slot::{Slot, slot_of};
use crate::config::{Config, EndpointType};
use crate::engine::{Address, Client, CommandId, Engine, Flags, Mode};
use crate::keyspace::Key;
use crate::resp::Error;

/// Why a command does not run here and now.
pub enum Detour<'a> {
    Later,
    Moved(Slot, &'a Node),
    Ask(Slot, &'a Node),
    CrossSlot,
    /// Some of its keys have moved and others have not.
    Split,
    Unsettled,
    Unbound,
    Down,
    DownForWrites,
    /// It brings a key on a connection that its sender has since given up.
    Overtaken,
}

/// What a command, or a whole transaction, needs.
#[derive(Default)]
struct Demand {
    slot: Option<Slot>,
    is_cross_slot: bool,
    writes: bool,
    /// False if it names only shard channels.
    has_keys: bool,
}

impl Demand {
    fn add(&mut self, engine: &mut Engine, id: CommandId, words: &[&[u8]]) {
        let row = &engine.table[id];
        let is_channel = row.flags.contains(Flags::PUBSUB);
        // A client may leave a channel wherever its slot has gone.
        if is_channel && row.command.name == "sunsubscribe" {
            return;
        }
        for slot in row.keys(words).map(slot_of) {
            self.is_cross_slot |= *self.slot.get_or_insert(slot) != slot;
            self.has_keys |= !is_channel;
        }
        // A script without flags is judged by each command that it calls.
        self.writes = self.writes
            || row.flags.contains(Flags::WRITE)
            || row.flags.contains(Flags::MAY_REPLICATE)
                && self.has_keys
                && (engine.declares_writes)(engine, id, words) == Some(true);
    }
}

/// Visits the command, or each that it would run if it is EXEC.
fn each_command(
    engine: &mut Engine,
    id: CommandId,
    words: &[&[u8]],
    mut visit: impl FnMut(&mut Engine, CommandId, &[&[u8]]),
) {
    if !engine.table[id].flags.contains(Flags::RUNS_QUEUE) {
        return visit(engine, id, words);
    }
    engine.any_queued(|engine, id, words| {
        visit(engine, id, words);
        false
    });
}

/// How a command's keys stand in a slot that is on the move.
#[derive(Default)]
struct Census {
    has_present: bool,
    has_missing: bool,
    has_several: bool,
}

fn census(engine: &mut Engine, id: CommandId, words: &[&[u8]]) -> Census {
    let (mut census, mut first) = (Census::default(), None::<Vec<u8>>);
    each_command(engine, id, words, |engine, id, words| {
        let row = &engine.table[id];
        for key in row.keys(words).filter(|_| !row.flags.contains(Flags::PUBSUB)) {
            let is_present = engine.db.peek_any(Key::new(key)).is_some();
            census.has_present |= is_present;
            census.has_missing |= !is_present;
            census.has_several |= first.get_or_insert_with(|| key.into()) != key;
        }
    });
    census
}

impl View {
    pub fn route(
        &self,
        engine: &mut Engine,
        id: CommandId,
        words: &[&[u8]],
    ) -> Result<(), Detour<'_>> {
        let mut demand = Demand::default();
        each_command(engine, id, words, |engine, id, words| demand.add(engine, id, words));
        let myself = self.map.myself();
        let Some(slot) = demand.slot else {
            let needs_permit = demand.writes && myself.is_primary();
            return if needs_permit { self.check_permit(engine, &demand) } else { Ok(()) };
        };
        if demand.is_cross_slot {
            return Err(Detour::CrossSlot);
        }
        let owner = self.owner(slot).ok_or(Detour::Unbound)?;
        if self.is_down {
            allow_when_down(&engine.config, &demand)?;
        }
        let (mode, row) = (engine.client().mode, &engine.table[id]);
        let (is_migrate, flags) = (row.command.name == "migrate", row.flags);
        if mode.contains(Mode::PEER) && self.importers.get(&slot) != Some(&engine.client().id) {
            return Err(Detour::Overtaken);
        }
        if owner.id == myself.id {
            self.check_permit(engine, &demand)?;
            if !demand.has_keys {
                return Ok(());
            } else if self.locks.moving.contains(slot) {
                return Err(Detour::Later);
            } else if self.locks.doubted.contains(slot) || self.locks.withheld.contains(slot) {
                return Err(Detour::Unsettled);
            } else if is_migrate || !myself.migrating.contains_key(&slot) {
                return Ok(());
            }
            return match (census(engine, id, words), self.map.destination(slot)) {
                (Census { has_missing: false, .. }, _) => Ok(()),
                (Census { has_present: true, .. }, _) => Err(Detour::Split),
                (_, destination) => {
                    Err(destination.map_or(Detour::Unsettled, |to| Detour::Ask(slot, to)))
                }
            };
        }
        let asks = mode.contains(Mode::ASKING) || flags.contains(Flags::ASKING) || is_migrate;
        if asks && myself.importing.contains_key(&slot) {
            self.check_permit(engine, &demand)?;
            let Census { has_missing, has_several, .. } = census(engine, id, words);
            return if has_missing && has_several && !is_migrate {
                Err(Detour::Split)
            } else {
                Ok(())
            };
        }
        let may_read = !demand.writes && (mode.contains(Mode::READONLY) || !demand.has_keys);
        if may_read && owner.shard == myself.shard {
            Ok(())
        } else if self.locks.arriving.contains(slot) {
            Err(Detour::Later)
        } else {
            Err(Detour::Moved(slot, owner))
        }
    }

    fn check_permit(&self, engine: &Engine, demand: &Demand) -> Result<(), Detour<'static>> {
        match self.has_permit(engine) {
            _ if self.locks.is_frozen => Err(Detour::Later),
            true => Ok(()),
            false if self.grace_until.is_some() => Err(Detour::Later),
            false => allow_when_down(&engine.config, demand),
        }
    }
}

fn allow_when_down(config: &Config, demand: &Demand) -> Result<(), Detour<'static>> {
    let is_channel = !demand.has_keys && !demand.writes;
    match is_channel {
        true if config.cluster_allow_pubsubshard_when_down => Ok(()),
        false if config.cluster_allow_reads_when_down && demand.writes => {
            Err(Detour::DownForWrites)
        }
        false if config.cluster_allow_reads_when_down => Ok(()),
        _ => Err(Detour::Down),
    }
}

/// A client is sent to the kind of port by which it came.
pub fn uses_tls(config: &Config, client: &Client) -> bool {
    match client.endpoints.local {
        Address::Ip(local) => local.port() == config.tls_port,
        Address::Unix(_) => config.tls_cluster,
    }
}

/// The host that clients are told. `None` means the one that they are talking to.
pub fn endpoint<'a>(config: &Config, contact: &'a Contact) -> Option<&'a str> {
    match config.cluster_preferred_endpoint_type {
        EndpointType::Ip => Some(&contact.ip),
        EndpointType::Hostname if contact.hostname.is_empty() => Some("?"),
        EndpointType::Hostname => Some(&contact.hostname),
        EndpointType::UnknownEndpoint => None,
    }
}

impl Detour<'_> {
    pub fn error(&self, config: &Config, client: &Client) -> Error {
        let redirect = |code: &str, slot: &Slot, Node { contact, .. }: &Node| {
            let host = endpoint(config, contact).unwrap_or_default();
            Error::coded(format!(
                "{code} {slot} {host}:{}",
                contact.port_for(uses_tls(config, client))
            ))
        };
        Error::coded(match self {
            Self::Moved(slot, node) => return redirect("MOVED", slot, node),
            Self::Ask(slot, node) => return redirect("ASK", slot, node),
            Self::CrossSlot => "CROSSSLOT Keys in request don't hash to the same slot",
            Self::Split => "TRYAGAIN Multiple keys request during rehashing of slot",
            Self::Later | Self::Unsettled => "TRYAGAIN The slot is being moved",
            Self::Unbound => "CLUSTERDOWN Hash slot not served",
            Self::Down => "CLUSTERDOWN The cluster is down",
            Self::DownForWrites => "CLUSTERDOWN The cluster is down and only accepts read commands",
            Self::Overtaken => "ERR A later connection is importing this slot",
        })
    }

    pub fn error_in_script(&self, command: &str) -> Error {
        Error::new(match self {
            Self::CrossSlot => format!(
                "Command '{command}' in script attempted to access keys that don't hash to the same slot"
            ),
            Self::Split | Self::Later | Self::Unsettled => format!(
                "Unable to execute command '{command}' in script because undeclared keys were \
                 accessed during rehashing of the slot"
            ),
            Self::Unbound => "Script attempted to access a slot not served".into(),
            Self::Down => "Script attempted to execute a command while the cluster is down".into(),
            Self::DownForWrites => {
                "Script attempted to execute a write command while the cluster is down and readonly"
                    .into()
            }
            Self::Moved(..) | Self::Ask(..) | Self::Overtaken => {
                "Script attempted to access a non local key in a cluster node".into()
            }
        })
    }
}
