//! COMMAND: the command table, as clients, proxies and redis-cli read it.

mod describe;
mod syntax;

use crate::base::glob;
use crate::command;
use crate::engine::{Args, Categories, CommandId, Engine, Family, Find, Flags, Row, help};
use crate::resp::{Error, Result};

const ANY_ORDER: &str = "nondeterministic_output_order";

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::CONNECTION, commands: &[
    command!("command", -1, [LOADING STALE], [], info,
        "", "Returns the arity, flags and key positions of every command.", ANY_ORDER),
    command!("command|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("command|count", 2, [LOADING STALE], [], count,
        "", "Returns the number of commands."),
    command!("command|info", -2, [LOADING STALE], [], info,
        "[command-name [command-name ...]]", "Returns the arity, flags and key positions of commands.", ANY_ORDER),
    command!("command|docs", -2, [LOADING STALE], [], docs,
        "[command-name [command-name ...]]", "Returns the summaries and arguments of commands.", ANY_ORDER),
    command!("command|list", -2, [LOADING STALE], [], list,
        "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
        "Returns the names of commands and subcommands.", ANY_ORDER),
    command!("command|getkeys", -3, [LOADING STALE], [], |cx, args| keys(cx, args, false),
        "command [arg [arg ...]]", "Picks the keys out of a command."),
    command!("command|getkeysandflags", -3, [LOADING STALE], [], |cx, args| keys(cx, args, true),
        "command [arg [arg ...]]", "Picks the keys out of a command, and says how each is used."),
]};

fn top_level(cx: &Engine) -> impl Iterator<Item = CommandId> {
    (0..cx.table.rows().len())
        .filter(|&id| !cx.table[id].is_subcommand() && !cx.table.is_disabled(id))
}

/// The commands that the arguments name, or all if they name none.
fn named(cx: &Engine, args: &Args) -> Vec<Option<CommandId>> {
    match args.rest() {
        [] => top_level(cx).map(Some).collect(),
        names => names.iter().map(|name| cx.table.find_full(name)).collect(),
    }
}

fn count(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.count(top_level(cx).count());
    Ok(())
}

fn info(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (commands, start) = (named(cx, args), cx.reply.mark());
    cx.reply.array(commands.len());
    for command in commands {
        match command {
            Some(id) => describe::info(&mut cx.reply, &cx.table, id),
            None => cx.reply.null(),
        }
        cx.reply.check_length(start, 0)?;
    }
    Ok(())
}

fn docs(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (commands, start) = (named(cx, args), cx.reply.mark());
    cx.reply.map(commands.iter().flatten().count());
    for id in commands.into_iter().flatten() {
        describe::docs(&mut cx.reply, &cx.table, id);
        cx.reply.check_length(start, 0)?;
    }
    Ok(())
}

fn list(cx: &mut Engine, args: &mut Args) -> Result<()> {
    type Filter = fn(&Row, &[u8]) -> bool;
    let filters: [(&str, Filter); 3] = [
        ("module", |_, _| false),
        ("aclcat", |row, wanted| {
            row.categories
                .iter_names()
                .any(|(name, _)| wanted.eq_ignore_ascii_case(name.as_bytes()))
        }),
        ("pattern", |row, pattern| {
            glob::matches_ignoring_case(pattern, row.command.name.as_bytes())
        }),
    ];
    let mut rows: Vec<_> = cx.table.rows().iter().collect();
    if args.keyword("filterby") {
        let (passes, wanted) = (args.choice(&filters).ok_or(Error::Syntax)?, args.bytes()?);
        rows.retain(|row| passes(row, wanted));
    }
    args.end()?;
    cx.reply.bulks(&rows.iter().map(|row| row.command.name).collect::<Vec<_>>());
    Ok(())
}

fn keys(cx: &mut Engine, args: &mut Args, with_flags: bool) -> Result<()> {
    let words = args.rest();
    let row = &cx.table[cx
        .table
        .resolve_as_named(words)
        .ok_or_else(|| Error::new("Invalid command specified"))?];
    if !row.command.keys.iter().any(|spec| spec.is_of_keys()) {
        return Err(Error::new("The command has no key arguments"));
    }
    if !row.command.accepts(words.len()) {
        return Err(Error::new("Invalid number of arguments specified for command"));
    }
    let found = match find_keys(row, words) {
        Some(found) => found,
        None if row.flags.contains(Flags::NO_MANDATORY_KEYS) => Vec::new(),
        None => return Err(Error::new("Invalid arguments specified for command")),
    };
    cx.reply.array(found.len());
    for (key, flags) in found {
        if with_flags {
            cx.reply.array(2);
            describe::key_flags(cx.reply.field(key), flags);
        } else {
            cx.reply.bulk(key);
        }
    }
    Ok(())
}

/// Each key with its flags, or `None` if a count of keys is wrong.
fn find_keys<'a>(row: &Row, words: &[&'a [u8]]) -> Option<Vec<(&'a [u8], &'static str)>> {
    let mut found = Vec::new();
    for spec in row.command.keys {
        let positions = spec.positions(words)?;
        if positions.len() == 0 && matches!(spec.find, Find::Counted { .. }) {
            return None;
        }
        let flags = row.key_flags(spec, words);
        found.extend(positions.map(|index| (words[index], flags)));
    }
    Some(found)
}
