//! The handlers that every container of subcommands shares.

use super::{Args, Engine};
use crate::resp::{Reply, Result};

/// For the container's own row, which runs only when no subcommand is named.
pub fn container(_: &mut Engine, args: &mut Args) -> Result<()> {
    Err(args.arity_error())
}

/// For a `container|help` row: lists the container's rows.
pub fn help(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let container =
        &cx.table[cx.table.find_true(args.words()[0]).expect("the request was resolved")];
    let name = container.command.name.to_uppercase();
    let commands = container.subcommands.iter().map(|&id| cx.table[id].command);
    let lines =
        commands.map(|command| [&command.name[name.len() + 1..], command.syntax, command.summary]);
    list_subcommands(&mut cx.reply, &name, lines);
    Ok(())
}

/// The reply to HELP, from the name, syntax and summary of each subcommand.
pub fn list_subcommands<'a>(
    reply: &mut Reply,
    container: &str,
    subcommands: impl ExactSizeIterator<Item = [&'a str; 3]>,
) {
    reply.array(1 + 2 * subcommands.len());
    reply.status(format!("{container} <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"));
    for [name, syntax, summary] in subcommands {
        reply.status(format!("{} {syntax}", name.to_uppercase()).trim_end());
        reply.status(format!("    {summary}"));
    }
}
