//! Starting, checking and ending a connection.

use super::clients::client_name;
use super::keys::database;
use crate::base::REDIS_VERSION;
use crate::base::integer;
use crate::command;
use crate::engine::acl::DEFAULT_USER;
use crate::engine::{Args, Categories, Engine, Family, Mode};
use crate::resp::{Error, Protocol, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "connection", categories: Categories::CONNECTION, commands: &[
    command!("ping", -1, [FAST WHILE_SUBSCRIBED], [], ping,
        "[message]", "Replies with PONG, or with the message.", "request_policy:all_shards response_policy:all_succeeded"),
    command!("echo", 2, [LOADING STALE FAST], [], echo,
        "message", "Replies with the message."),
    command!("select", 2, [LOADING STALE FAST], [], select,
        "index", "Chooses the database that this connection works in."),
    command!("auth", -2, [NOSCRIPT LOADING STALE FAST NO_AUTH ALLOW_BUSY], [], auth,
        "[username] password", "Makes this connection a user's, or the default user's."),
    command!("hello", -1, [NOSCRIPT LOADING STALE FAST NO_AUTH ALLOW_BUSY], [], hello,
        "[protover [AUTH username password] [SETNAME clientname]]", "Chooses RESP2 or RESP3, and describes the server."),
    command!("reset", 1, [NOSCRIPT LOADING STALE FAST NO_AUTH ALLOW_BUSY NEVER_QUEUED WHILE_SUBSCRIBED], [], reset,
        "", "Puts this connection back as it was when it opened."),
    command!("quit", -1, [NOSCRIPT LOADING STALE FAST NO_AUTH ALLOW_BUSY NEVER_QUEUED WHILE_SUBSCRIBED], [], quit,
        "", "Closes this connection once its replies are sent."),
]};

fn ping(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let message = args.optional();
    args.end().map_err(|_| args.arity_error())?;
    match message {
        _ if cx.is_only_listening() => cx.reply.bulks(&[b"pong", message.unwrap_or_default()]),
        None => cx.reply.raw(b"+PONG\r\n"),
        Some(message) => cx.reply.bulk(message),
    }
    Ok(())
}

fn echo(cx: &mut Engine, args: &mut Args) -> Result<()> {
    cx.reply.bulk(args.bytes()?);
    Ok(())
}

fn select(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let index = database(cx, args);
    if matches!(index, Err(Error::NoSuchDatabase)) {
        cx.refuse_in_cluster("SELECT is not allowed in cluster mode")?;
    }
    cx.db.select(index?);
    cx.reply.ok();
    Ok(())
}

fn auth(cx: &mut Engine, args: &mut Args) -> Result<()> {
    match args.rest() {
        [_] if !cx.acl.has_default_password() => Err(Error::new(
            "AUTH <password> called without any password configured for the default user. \
             Are you sure your configuration is correct?",
        )),
        [password] => cx.log_in(args.words()[0], DEFAULT_USER, password),
        [user, password] => cx.log_in(args.words()[0], user, password),
        _ => Err(Error::Syntax),
    }?;
    cx.reply.ok();
    Ok(())
}

fn hello(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let protocol = match args.optional().map(integer::parse) {
        None => cx.reply.protocol,
        Some(Some(2)) => Protocol::Resp2,
        Some(Some(3)) => Protocol::Resp3,
        Some(Some(_)) => return Err(Error::coded("NOPROTO unsupported protocol version")),
        Some(None) => return Err(Error::new("Protocol version is not an integer or out of range")),
    };
    let (mut credentials, mut name) = (None, None);
    while let [option, values @ ..] = args.rest() {
        if values.len() >= 2 && args.keyword("auth") {
            credentials = Some((args.bytes()?, args.bytes()?));
        } else if !values.is_empty() && args.keyword("setname") {
            name = Some(client_name(args.bytes()?)?);
        } else {
            return Err(Error::quoting("Syntax error in HELLO option", option));
        }
    }
    if let Some((user, password)) = credentials {
        cx.log_in(args.words()[0], user, password)?;
    }
    if cx.needs_password(cx.client_key()) {
        return Err(Error::coded(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        cx.client_mut().name = name;
    }
    cx.set_protocol(protocol);
    let role = if cx.is_replica() { "replica" } else { "master" };
    let (id, reply) = (cx.client().id, &mut cx.reply);
    reply.map(7);
    // Clients turn features off for any other name.
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    reply.field("proto").integer(protocol as i64);
    reply.field("id").integer(id.cast_signed());
    reply.field("mode").bulk(cx.config.mode());
    reply.field("role").bulk(role);
    reply.field("modules").array(0);
    Ok(())
}

fn reset(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.log_out(cx.client_key());
    let client = cx.client_mut();
    client.name.clear();
    client.mode -= Mode::NO_TOUCH | Mode::NO_EVICT | Mode::QUIET;
    client.mode -= Mode::ASKING | Mode::READONLY | Mode::PEER;
    cx.db.set_stamping(true);
    cx.db.select(0);
    cx.discard_transaction();
    cx.stop_listening(cx.client_key());
    cx.set_protocol(Protocol::Resp2);
    cx.reply.status("RESET");
    Ok(())
}

fn quit(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.client_mut().mode |= Mode::CLOSING;
    cx.reply.ok();
    Ok(())
}
