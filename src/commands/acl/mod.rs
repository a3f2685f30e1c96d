//! ACL: defining users, and asking what they may do.

mod configured;
mod file;

use rand::TryRng;
use rand::rngs::SysRng;

pub use configured::{load_configured_users, user_lines};

use super::EVERY_NODE;
use crate::base::words::until_nul;
use crate::command;
use crate::engine::acl::{self, DEFAULT_USER, Selector, User};
use crate::engine::{Args, Categories, Engine, Family, container, help};
use crate::resp::{Error, Reply, Result};

const MOST_PASSWORD_BITS: usize = 4096;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("acl", -2, [], [], container,
        "", "Works with users and their rights."),
    command!("acl|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("acl|setuser", -3, [ADMIN NOSCRIPT LOADING STALE], [], setuser,
        "username [rule [rule ...]]", "Creates or changes a user: by all the rules, or by none if one is refused.", EVERY_NODE),
    command!("acl|getuser", 3, [ADMIN NOSCRIPT LOADING STALE], [], getuser,
        "username", "Describes a user, part by part."),
    command!("acl|deluser", -3, [ADMIN NOSCRIPT LOADING STALE], [], deluser,
        "username [username ...]", "Deletes users, and closes their connections.", EVERY_NODE),
    command!("acl|list", 2, [ADMIN NOSCRIPT LOADING STALE], [], list,
        "", "Returns each user as a line of an ACL file."),
    command!("acl|users", 2, [ADMIN NOSCRIPT LOADING STALE], [], users,
        "", "Returns the names of the users."),
    command!("acl|whoami", 2, [NOSCRIPT LOADING STALE], [], whoami,
        "", "Returns the name of this connection's user."),
    command!("acl|cat", -2, [NOSCRIPT LOADING STALE], [], cat,
        "[category]", "Lists the categories, or the commands in one."),
    command!("acl|genpass", -2, [NOSCRIPT LOADING STALE], [], genpass,
        "[bits]", "Makes a random password in hexadecimal, of 256 bits unless told otherwise."),
    command!("acl|log", -2, [ADMIN NOSCRIPT LOADING STALE], [], log,
        "[count | RESET]", "Returns the latest refusals, or forgets them."),
    command!("acl|dryrun", -4, [ADMIN NOSCRIPT LOADING STALE], [], dryrun,
        "username command [arg [arg ...]]", "Says whether a user may run a command, without running it."),
    command!("acl|load", 2, [ADMIN NOSCRIPT LOADING STALE], [], file::load,
        "", "Replaces the users with those of the ACL file, unless it has an error."),
    command!("acl|save", 2, [ADMIN NOSCRIPT LOADING STALE], [], file::save,
        "", "Writes the users to the ACL file.", EVERY_NODE),
]};

fn setuser(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let name = args.bytes()?;
    if acl::has_spaces(name) {
        return Err(Error::new("Usernames can't contain spaces or null characters"));
    }
    let rules = acl::join_selectors(args.rest()).map_err(|word| {
        let lead = b"ERR Unmatched parenthesis in acl selector starting at '";
        Error::from_parts(&[lead, until_nul(word), b"'."])
    })?;
    let known = cx.acl.users().get(name);
    let mut user = known.map_or_else(|| User::new(name, &cx.config), |user| User::clone(user));
    for rule in rules {
        user.apply(&rule, &cx.table, &cx.config).map_err(|error| {
            let lead = b"ERR Error in ACL SETUSER modifier '";
            Error::from_parts(&[lead, until_nul(&rule), b"': ", error.text().as_bytes()])
        })?;
    }
    cx.set_user(user);
    cx.reply.ok();
    Ok(())
}

fn getuser(cx: &mut Engine, args: &mut Args) -> Result<()> {
    fn describe(reply: &mut Reply, selector: &Selector) {
        for (name, rules) in selector.parts() {
            reply.field(name).bulk(rules.join(&b' '));
        }
    }
    let reply = &mut cx.reply;
    let Some(user) = cx.acl.users().get(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    let flags = user.flags();
    reply.map(6);
    reply.field("flags").set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").bulks(&user.digests);
    describe(reply, &user.root);
    reply.field("selectors").array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        describe(reply, selector);
    }
    Ok(())
}

fn deluser(cx: &mut Engine, args: &mut Args) -> Result<()> {
    if args.rest().contains(&DEFAULT_USER) {
        return Err(Error::new("The 'default' user cannot be removed"));
    }
    let count = cx.delete_users(args.rest());
    cx.reply.count(count);
    Ok(())
}

fn list(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.bulks(&Vec::from_iter(cx.acl.users().values().map(|user| user.line())));
    Ok(())
}

fn users(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.bulks(&Vec::from_iter(cx.acl.users().keys()));
    Ok(())
}

fn whoami(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let name = cx.clients[cx.client_key()].user_name();
    cx.reply.bulk_or_null(name);
    Ok(())
}

/// The one argument that a subcommand may have.
fn only_option<'a>(args: &Args<'a>) -> Result<Option<&'a [u8]>> {
    if args.rest().len() > 1 {
        Err(args.subcommand_error())
    } else {
        Ok(args.rest().first().copied())
    }
}

fn cat(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let Some(name) = only_option(args)? else {
        let names = Categories::all().iter_names().map(|(name, _)| name.to_lowercase());
        cx.reply.bulks(&Vec::from_iter(names));
        return Ok(());
    };
    let category = acl::category_named(name)
        .ok_or_else(|| Error::quoting("Unknown category", &name[..name.len().min(128)]))?;
    let rows = cx.table.rows().iter().filter(|row| row.categories.intersects(category));
    cx.reply.bulks(&Vec::from_iter(rows.map(|row| row.command.name)));
    Ok(())
}

fn genpass(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let bits = if only_option(args)?.is_some() { args.integer()? } else { 256 };
    let Ok(bits @ 1..=MOST_PASSWORD_BITS) = usize::try_from(bits) else {
        return Err(Error::new(format!(
            "ACL GENPASS argument must be the number of bits for the output password, a positive \
             number up to {MOST_PASSWORD_BITS}"
        )));
    };
    // The engine's own generator is quick but predictable.
    let mut password = vec![0; bits.div_ceil(4)];
    SysRng
        .try_fill_bytes(&mut password)
        .map_err(|error| Error::new(format!("the system gave no random bytes: {error}")))?;
    password.iter_mut().for_each(|byte| *byte = b"0123456789abcdef"[usize::from(*byte % 16)]);
    cx.reply.bulk(password);
    Ok(())
}

fn log(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let has_option = only_option(args)?.is_some();
    if args.keyword("reset") {
        cx.acl.log.entries.clear();
        cx.reply.ok();
        return Ok(());
    }
    let count = if has_option { args.integer()?.try_into().unwrap_or(0) } else { 10 };
    let (entries, reply) = (cx.acl.log.entries.iter().take(count), &mut cx.reply);
    reply.array(entries.len());
    for entry in entries {
        reply.map(10);
        reply.field("count").integer(entry.count.cast_signed());
        reply.field("reason").bulk(entry.refusal.reason.name());
        reply.field("context").bulk(entry.refusal.context.name());
        reply.field("object").bulk(&entry.refusal.object);
        reply.field("username").bulk(&entry.refusal.user);
        reply.field("age-seconds").double((cx.db.now() - entry.updated_at) as f64 / 1000.0);
        reply.field("client-info").bulk(&entry.client);
        reply.field("entry-id").integer(entry.id.cast_signed());
        reply.field("timestamp-created").integer(entry.created_at);
        reply.field("timestamp-last-updated").integer(entry.updated_at);
    }
    Ok(())
}

fn dryrun(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let not_found = |kind: &[u8], name| {
        Error::from_parts(&[b"ERR ", kind, b" '", until_nul(name), b"' not found"])
    };
    let (name, words) = (args.bytes()?, args.rest());
    let user = cx.acl.users().get(name).ok_or_else(|| not_found(b"User", name))?;
    let id = cx.table.resolve_as_named(words).ok_or_else(|| not_found(b"Command", words[0]))?;
    let command = cx.table[id].command;
    if !command.accepts(words.len()) {
        return Err(Error::arity(command.name));
    }
    match cx.judge(user, id, words) {
        Ok(()) => cx.reply.ok(),
        Err(denial) => cx.reply.bulk(cx.explain(denial, user, id, words)),
    }
    Ok(())
}
