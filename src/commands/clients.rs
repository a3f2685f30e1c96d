//! CLIENT: naming, listing and ending connections.

use std::collections::BTreeMap;

use super::EVERY_NODE;
use super::tracking::redirect_id;
use crate::base::integer;
use crate::command;
use crate::engine::{
    Address, Args, Categories, Client, ClientKey, Engine, Family, Mode, Topic, Tracker,
    TrackingOptions, container, help,
};
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "connection", categories: Categories::empty(), commands: &[
    command!("client", -2, [], [], container,
        "", "Works with connections."),
    command!("client|help", 2, [LOADING STALE @CONNECTION], [], help,
        "", "Lists these subcommands."),
    command!("client|id", 2, [NOSCRIPT LOADING STALE @CONNECTION], [], id,
        "", "Returns this connection's number, which is never reused."),
    command!("client|setname", 3, [NOSCRIPT LOADING STALE @CONNECTION], [], setname,
        "connection-name", "Names this connection.", EVERY_NODE),
    command!("client|getname", 2, [NOSCRIPT LOADING STALE @CONNECTION], [], getname,
        "", "Returns this connection's name."),
    command!("client|setinfo", 4, [NOSCRIPT LOADING STALE @CONNECTION], [], setinfo,
        "<LIB-NAME libname | LIB-VER libver>", "Records which client library this connection uses.", EVERY_NODE),
    command!("client|info", 2, [NOSCRIPT LOADING STALE @CONNECTION], [], info,
        "", "Describes this connection.", "nondeterministic_output"),
    command!("client|list", -2, [ADMIN NOSCRIPT LOADING STALE @CONNECTION], [], list,
        "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [ID client-id [client-id ...]]",
        "Describes connections, one on each line.", "nondeterministic_output"),
    command!("client|kill", -3, [ADMIN NOSCRIPT LOADING STALE @CONNECTION], [], kill,
        "<ip:port | [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] [ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE seconds]>",
        "Closes the connections that pass every filter."),
    command!("client|unblock", -3, [ADMIN NOSCRIPT LOADING STALE @CONNECTION], [], unblock,
        "client-id [TIMEOUT | ERROR]", "Ends another connection's wait in a blocking command."),
    command!("client|reply", 3, [NOSCRIPT LOADING STALE @CONNECTION], [], reply,
        "<ON | OFF | SKIP>", "Turns this connection's replies on or off, or drops the next one."),
    command!("client|no-evict", 3, [ADMIN NOSCRIPT LOADING STALE @CONNECTION], [], |cx, args| switch(cx, args, Mode::NO_EVICT),
        "<ON | OFF>", "Marks this connection as one that is never closed to free memory."),
    command!("client|no-touch", 3, [NOSCRIPT LOADING STALE @CONNECTION], [], |cx, args| switch(cx, args, Mode::NO_TOUCH),
        "<ON | OFF>", "Keeps this connection's commands from counting as use of a key."),
]};

fn id(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.integer(cx.client().id.cast_signed());
    Ok(())
}

/// Checks text that CLIENT LIST will show, where a space or line break would forge a field.
fn label(text: &[u8], what: &[u8]) -> Result<Vec<u8>> {
    if text.iter().all(u8::is_ascii_graphic) {
        return Ok(text.to_vec());
    }
    Err(Error::new([what, b" cannot contain spaces, newlines or special characters."].concat()))
}

pub fn client_name(text: &[u8]) -> Result<Vec<u8>> {
    label(text, b"Client names")
}

fn setname(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.client_mut().name = client_name(args.bytes()?)?;
    cx.reply.ok();
    Ok(())
}

fn getname(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let name = &cx.clients[cx.client_key()].name;
    cx.reply.bulk_or_null(Some(name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setinfo(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (attribute, client) = (args.rest()[0], cx.client_mut());
    let field = if args.keyword("lib-name") {
        &mut client.library_name
    } else if args.keyword("lib-ver") {
        &mut client.library_version
    } else {
        return Err(Error::quoting("Unrecognized option", attribute));
    };
    *field = label(args.bytes()?, attribute)?;
    cx.reply.ok();
    Ok(())
}

/// The clients that are not already on their way out, by id.
fn connected(cx: &Engine) -> BTreeMap<u64, ClientKey> {
    let alive = cx.clients.with_primary().filter(|(_, client)| !client.mode.contains(Mode::KILLED));
    alive.map(|(key, client)| (client.id, key)).collect()
}

/// A letter for each thing that is unusual about a client, or `N`.
fn letters(client: &Client, tracker: Option<&Tracker>) -> String {
    let mode = client.mode;
    let tracks = |option| tracker.is_some_and(|tracker| tracker.options.contains(option));
    let letters = [
        ('O', mode.contains(Mode::MONITOR)),
        ('S', mode.contains(Mode::REPLICA)),
        ('M', mode.contains(Mode::PRIMARY)),
        ('P', mode.contains(Mode::SUBSCRIBED)),
        ('x', mode.contains(Mode::MULTI)),
        ('b', mode.contains(Mode::BLOCKED)),
        ('t', mode.contains(Mode::TRACKING)),
        ('R', tracks(TrackingOptions::BROKEN_REDIRECT)),
        ('B', tracks(TrackingOptions::BCAST)),
        ('d', mode.contains(Mode::OVERTAKEN)),
        ('c', mode.contains(Mode::CLOSING)),
        ('r', mode.contains(Mode::READONLY)),
        ('U', matches!(client.endpoints.peer, Address::Unix(_))),
        ('e', mode.contains(Mode::NO_EVICT)),
        ('T', mode.contains(Mode::NO_TOUCH)),
    ];
    let set: String = letters.iter().filter(|pair| pair.1).map(|pair| pair.0).collect();
    if set.is_empty() { "N".into() } else { set }
}

/// The line of CLIENT LIST for one client.
pub fn describe(cx: &Engine, key: ClientKey) -> String {
    let client = &cx.clients[key];
    // The engine holds the running client's output, protocol and database.
    let is_running = key == cx.client_key();
    let (reply, database) =
        if is_running { (&cx.reply, cx.db.selected()) } else { (&client.reply, client.database) };
    let unsent =
        if is_running { reply.buffer.len() + reply.borrowed() } else { client.unsent_len() };
    let tracker = cx.tracking.tracker(client.id);
    let subscriptions = |topic| cx.subscriptions[topic].count_of(key);
    let seconds_since = |time| (cx.db.now() - time) / 1000;
    format!(
        "id={id} addr={peer} laddr={local} fd={fd} name={name} age={age} idle={idle} flags={flags} db={database} \
         sub={channels} psub={patterns} ssub={shard_channels} multi={queued} watch={watched} \
         qbuf={input} qbuf-free={input_free} argv-mem={argument_bytes} multi-mem={queued_bytes} \
         rbs={room} rbp={used} obl=0 oll=0 omem={unsent} tot-mem={memory} events={events} cmd={command} \
         user={user} redir={redirect} resp={protocol} lib-name={library} lib-ver={version} \
         tot-net-in={bytes_in} tot-net-out={bytes_out} tot-cmds={commands}\n",
        id = client.id,
        peer = client.endpoints.peer,
        local = client.endpoints.local,
        fd = client.endpoints.descriptor,
        name = String::from_utf8_lossy(&client.name),
        age = seconds_since(client.connected_at),
        idle = if is_running { 0 } else { seconds_since(client.last_active) },
        flags = letters(client, tracker),
        channels = subscriptions(Topic::Channel),
        patterns = subscriptions(Topic::Pattern),
        shard_channels = subscriptions(Topic::ShardChannel),
        queued = client.queued_commands().map_or(-1, usize::cast_signed),
        watched = cx.keys_watched_by(key),
        queued_bytes = client.queued_bytes(),
        user = String::from_utf8_lossy(client.user_name().unwrap_or(b"(superuser)")),
        redirect = redirect_id(tracker),
        input = client.unprocessed,
        room = reply.buffer.capacity(),
        used = reply.buffer.len(),
        input_free = client.input_buffer().saturating_sub(client.unprocessed),
        argument_bytes = client.argument_bytes(),
        memory = client.memory() + if is_running { unsent } else { 0 },
        events = if client.unsent_len() == 0 { "r" } else { "rw" },
        command = client.last_command.map_or("NULL", |id| cx.table[id].command.name),
        protocol = reply.protocol as u8,
        library = String::from_utf8_lossy(&client.library_name),
        version = String::from_utf8_lossy(&client.library_version),
        bytes_in = client.bytes_in,
        bytes_out = client.bytes_out,
        // A command counts once it has ended.
        commands = client
            .commands
            .saturating_sub(u64::from(is_running || client.mode.contains(Mode::BLOCKED))),
    )
}

fn info(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.verbatim(b"txt", describe(cx, cx.client_key()).as_bytes());
    Ok(())
}

/// Whether a client is of some type.
type TypeTest = fn(&Client) -> bool;

fn client_type(args: &mut Args) -> Result<TypeTest> {
    let types: [(_, TypeTest); 5] = [
        ("normal", |client| !client.mode.intersects(Mode::SUBSCRIBED | Mode::LINKS)),
        ("pubsub", |client| client.mode.contains(Mode::SUBSCRIBED)),
        ("master", |client| client.mode.contains(Mode::PRIMARY)),
        ("replica", |client| client.mode.contains(Mode::REPLICA)),
        ("slave", |client| client.mode.contains(Mode::REPLICA)),
    ];
    args.choice(&types).ok_or_else(|| Error::quoting("Unknown client type", args.rest()[0]))
}

fn list(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let clients = connected(cx);
    let mut keys: Vec<_> = clients.values().copied().collect();
    if args.rest().len() == 2 && args.keyword("type") {
        let is_of_type = client_type(args)?;
        keys.retain(|&key| is_of_type(&cx.clients[key]));
    } else if args.rest().len() >= 2 && args.keyword("id") {
        keys.clear();
        while let Some(id) = args.optional() {
            let id = integer::parse(id).ok_or_else(|| Error::new("Invalid client ID"))?;
            keys.extend(clients.get(&id.cast_unsigned()));
        }
    }
    args.end()?;
    let (start, mut text) = (cx.reply.mark(), String::new());
    for key in keys {
        text += &describe(cx, key);
        cx.reply.check_length(start, text.len())?;
    }
    cx.reply.verbatim(b"txt", text.as_bytes());
    Ok(())
}

/// Which clients CLIENT KILL closes.
#[derive(Default)]
struct Filter<'a> {
    id: Option<u64>,
    peer: Option<&'a [u8]>,
    local: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    least_age_seconds: i64,
    is_of_type: Option<TypeTest>,
    includes_caller: bool,
}

impl<'a> Filter<'a> {
    fn parse(cx: &Engine, args: &mut Args<'a>) -> Result<Self> {
        let mut filter = Self::default();
        while args.rest().len() >= 2 {
            if args.keyword("id") {
                filter.id = Some(args.count(1, "client-id should be greater than 0")? as u64);
            } else if args.keyword("addr") {
                filter.peer = args.optional();
            } else if args.keyword("laddr") {
                filter.local = args.optional();
            } else if args.keyword("type") {
                filter.is_of_type = Some(client_type(args)?);
            } else if args.keyword("skipme") {
                filter.includes_caller =
                    args.choice(&[("yes", false), ("no", true)]).ok_or(Error::Syntax)?;
            } else if args.keyword("maxage") {
                filter.least_age_seconds = match args.integer() {
                    Ok(seconds @ 1..) => seconds,
                    Ok(_) => return Err(Error::new("maxage should be greater than 0")),
                    Err(_) => return Err(Error::new("maxage is not an integer or out of range")),
                };
            } else if args.keyword("user") {
                let user = *filter.user.insert(args.bytes()?);
                if !cx.acl.users().contains_key(user) {
                    return Err(Error::quoting("No such user", user));
                }
            } else {
                break;
            }
        }
        args.end().map(|()| filter)
    }

    fn passes(&self, cx: &Engine, key: ClientKey) -> bool {
        let client = &cx.clients[key];
        let is_at = |wanted: Option<&[u8]>, address: &Address| {
            wanted.is_none_or(|wanted| wanted == address.to_string().as_bytes())
        };
        self.is_of_type.is_none_or(|is_of_type| is_of_type(client))
            && (self.includes_caller || key != cx.client_key())
            && self.user.is_none_or(|user| Some(user) == client.user_name())
            && self.id.is_none_or(|id| id == client.id)
            && (cx.db.now() - client.connected_at).max(0) / 1000 >= self.least_age_seconds
            && is_at(self.peer, &client.endpoints.peer)
            && is_at(self.local, &client.endpoints.local)
    }
}

fn kill(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let is_bare_address = args.rest().len() == 1;
    let filter = if is_bare_address {
        Filter { peer: args.optional(), includes_caller: true, ..Filter::default() }
    } else {
        Filter::parse(cx, args)?
    };
    let victims: Vec<_> =
        connected(cx).into_values().filter(|&key| filter.passes(cx, key)).collect();
    for &key in &victims {
        if key == cx.client_key() {
            cx.client_mut().mode |= Mode::CLOSING;
        } else {
            cx.clients.kill(key);
        }
    }
    match (is_bare_address, victims.len()) {
        (true, 0) => return Err(Error::new("No such client")),
        (true, _) => cx.reply.ok(),
        (false, count) => cx.reply.count(count),
    }
    Ok(())
}

fn unblock(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let error = match args.rest() {
        [_] => None,
        [_, reason] if reason.eq_ignore_ascii_case(b"timeout") => None,
        [_, reason] if reason.eq_ignore_ascii_case(b"error") => {
            Some(Error::coded("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
        }
        [_, _] => return Err(Error::new("CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
        _ => return Err(args.subcommand_error()),
    };
    let target = connected(cx).remove(&args.integer()?.cast_unsigned());
    let was_blocked = target.is_some_and(|key| cx.unblock(key, error));
    cx.reply.flag(was_blocked);
    Ok(())
}

fn reply(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let choices =
        [("on", Mode::empty()), ("off", Mode::REPLIES_OFF), ("skip", Mode::SKIP_NEXT_REPLY)];
    let (chosen, mode) = (args.choice(&choices).ok_or(Error::Syntax)?, &mut cx.client_mut().mode);
    *mode = if chosen.is_empty() { *mode - Mode::QUIET } else { *mode | chosen };
    cx.reply.ok();
    Ok(())
}

fn switch(cx: &mut Engine, args: &mut Args, mode: Mode) -> Result<()> {
    let is_on = args.choice(&[("on", true), ("off", false)]).ok_or(Error::Syntax)?;
    cx.client_mut().mode.set(mode, is_on);
    cx.db.set_stamping(!cx.client().mode.contains(Mode::NO_TOUCH));
    cx.reply.ok();
    Ok(())
}
