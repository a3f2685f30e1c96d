//! A row of the command table, in the shapes of COMMAND INFO and COMMAND DOCS.

use super::syntax::{self, Argument, Shape};
use crate::engine::{Begin, CommandId, CommandTable, Find, Flags, KeySpec};
use crate::resp::Reply;

pub fn info(reply: &mut Reply, table: &CommandTable, id: CommandId) {
    let (row, command) = (&table[id], table[id].command);
    reply.array(10);
    reply.bulk(command.name);
    reply.integer(command.arity.into());
    statuses(reply, (row.flags - Flags::HIDDEN).iter_names().map(|(name, _)| name.to_lowercase()));
    key_range(command.keys).into_iter().for_each(|number| reply.integer(number));
    statuses(
        reply,
        row.categories.iter_names().map(|(name, _)| format!("@{}", name.to_lowercase())),
    );
    reply.set(command.tips.split_whitespace().count());
    command.tips.split_whitespace().for_each(|tip| reply.bulk(tip));
    reply.set(command.keys.len());
    command.keys.iter().for_each(|spec| key_spec(reply, spec));
    if row.subcommands.is_empty() {
        reply.set(0)
    } else {
        reply.array(row.subcommands.len())
    }
    row.subcommands.iter().for_each(|&id| info(reply, table, id));
}

fn statuses(reply: &mut Reply, words: impl Iterator<Item = impl AsRef<[u8]>>) {
    let words: Vec<_> = words.collect();
    reply.set(words.len());
    words.iter().for_each(|word| reply.status(word));
}

/// The first key, last key and step, for clients that predate key specifications. They cover the
/// keys whose places are fixed.
fn key_range(specs: &[KeySpec]) -> [i64; 3] {
    let fixed = specs.iter().filter_map(|spec| match (spec.begin, spec.find) {
        (Begin::Index(first) | Begin::IndexUnless(first, _), Find::Range { last, step, .. }) => {
            let (first, last) = (first as i64, i64::from(last));
            Some([first, if last < 0 { last } else { first + last }, step as i64])
        }
        _ => None,
    });
    fixed.reduce(|[first, _, step], [_, last, _]| [first, last, step]).unwrap_or_default()
}

pub fn key_flags(reply: &mut Reply, flags: &str) {
    statuses(reply, flags.split_whitespace());
}

fn key_spec(reply: &mut Reply, spec: &KeySpec) {
    reply.map(3);
    key_flags(reply.field("flags"), spec.flags);
    reply.bulk("begin_search");
    match spec.begin {
        Begin::Index(index) | Begin::IndexUnless(index, _) => {
            search(reply, "index", 1).field("index").count(index)
        }
        Begin::Keyword { word, from } | Begin::Option { word, from, .. } => {
            search(reply, "keyword", 2).field("keyword").bulk(word);
            reply.field("startfrom").integer(from.into());
        }
        Begin::Parsed(_) | Begin::Unknown => _ = search(reply, "unknown", 0),
    }
    reply.bulk("find_keys");
    match spec.find {
        Find::Range { last, step, limit } => {
            search(reply, "range", 3).field("lastkey").integer(last.into());
            reply.field("keystep").count(step);
            reply.field("limit").count(limit);
        }
        Find::Counted { count_at, first, step } => {
            search(reply, "keynum", 3).field("keynumidx").count(count_at);
            reply.field("firstkey").count(first);
            reply.field("keystep").count(step);
        }
        Find::Unknown => _ = search(reply, "unknown", 0),
    }
}

/// Opens one half of a key specification, whose `fields` must follow.
fn search<'a>(reply: &'a mut Reply, kind: &str, fields: usize) -> &'a mut Reply {
    reply.map(2);
    reply.field("type").bulk(kind);
    reply.field("spec").map(fields);
    reply
}

/// Writes the command's name, then its documentation.
pub fn docs(reply: &mut Reply, table: &CommandTable, id: CommandId) {
    let (row, command) = (&table[id], table[id].command);
    let tree = syntax::parse(command.syntax)
        .unwrap_or_else(|| panic!("{} has a malformed syntax", command.name));
    reply
        .field(command.name)
        .map(2 + usize::from(!tree.is_empty()) + usize::from(!row.subcommands.is_empty()));
    reply.field("summary").bulk(command.summary);
    reply.field("group").bulk(row.group);
    if !tree.is_empty() {
        arguments(reply, &tree);
    }
    if !row.subcommands.is_empty() {
        reply.field("subcommands").map(row.subcommands.len());
        row.subcommands.iter().for_each(|&id| docs(reply, table, id));
    }
}

fn arguments(reply: &mut Reply, tree: &[Argument]) {
    reply.field("arguments").array(tree.len());
    for argument in tree {
        let (kind, members): (_, &[_]) = match &argument.shape {
            Shape::Bare => ("pure-token", &[]),
            Shape::Value("key" | "newkey" | "source" | "destination") => ("key", &[]),
            Shape::Value(_) => ("string", &[]),
            Shape::OneOf(members) => ("oneof", members),
            Shape::Block(members) => ("block", members),
        };
        let flags = [
            ("optional", argument.optional),
            ("multiple", argument.multiple),
            ("multiple_token", argument.multiple_token),
        ];
        let has_flags = flags.iter().any(|&(_, is_set)| is_set);
        reply.map(3 + usize::from(argument.token.is_some()) + usize::from(has_flags));
        reply.field("name").bulk(argument.name());
        reply.field("type").bulk(kind);
        if let Some(token) = argument.token {
            reply.field("token").bulk(token);
        }
        if has_flags {
            statuses(
                reply.field("flags"),
                flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)),
            );
        }
        if members.is_empty() {
            reply.field("display_text").bulk(argument.name())
        } else {
            arguments(reply, members)
        }
    }
}
