//! Reads back what a server holds under a key.

use crate::support::{Client, Value};

#[derive(Debug, Default, PartialEq)]
pub struct KeyState {
    pub kind: String,
    /// As PEXPIRETIME gives it.
    pub deadline_ms: i64,
    /// Each element, or member with its value or score. Sorted if the type has no order of its own.
    pub entries: Vec<Vec<Value>>,
    /// For each entry of a hash, as HPEXPIRETIME gives it.
    pub field_deadlines_ms: Vec<i64>,
}

/// A server, however it is reached.
pub trait Callee {
    fn call(&mut self, args: &[&[u8]]) -> Value;
}

impl Callee for Client {
    fn call(&mut self, args: &[&[u8]]) -> Value {
        Client::call(self, args)
    }
}

impl KeyState {
    pub fn read(client: &mut impl Callee, key: &[u8]) -> Self {
        let kind = client.call(&[b"TYPE", key]).text().to_owned();
        let (command, options, width, ordered): (_, &[&str], _, _) = match kind.as_str() {
            "none" => return Self { kind, deadline_ms: -2, ..Self::default() },
            "string" => ("GET", &[], 1, true),
            "list" => ("LRANGE", &["0", "-1"], 1, true),
            "zset" => ("ZRANGE", &["0", "-1", "WITHSCORES"], 2, true),
            "set" => ("SMEMBERS", &[], 1, false),
            "hash" => ("HGETALL", &[], 2, false),
            "stream" => ("XINFO", &["FULL", "COUNT", "0"], 1, true),
            other => panic!("no way to read a key of type {other}"),
        };
        let mut args = vec![command.as_bytes(), key];
        args.extend(options.iter().map(|option| option.as_bytes()));
        let reply = if kind == "stream" {
            args.insert(1, b"STREAM");
            without_clocks(&client.call(&args))
        } else {
            client.call(&args)
        };
        let mut entries = entries(&reply, width);
        if !ordered {
            entries.sort();
        }
        let mut field_deadlines_ms = Vec::new();
        if kind == "hash" {
            let count = entries.len().to_string();
            let mut args = vec![b"HPEXPIRETIME", key, b"FIELDS", count.as_bytes()];
            args.extend(entries.iter().map(|entry| entry[0].bytes()));
            field_deadlines_ms.extend(client.call(&args).items().iter().map(Value::integer));
        }
        let deadline_ms = client.call(&[b"PEXPIRETIME", key]).integer();
        Self { kind, deadline_ms, entries, field_deadlines_ms }
    }
}

/// The plain values in a reply, `width` to an entry, however the protocol nests them.
pub fn entries(reply: &Value, width: usize) -> Vec<Vec<Value>> {
    fn flatten(value: &Value, leaves: &mut Vec<Value>) {
        match value.as_items() {
            Some(items) => items.iter().for_each(|item| flatten(item, leaves)),
            None => leaves.push(value.clone()),
        }
    }
    let mut leaves = Vec::new();
    flatten(reply, &mut leaves);
    leaves.chunks(width).map(<[Value]>::to_vec).collect()
}

/// A reply about a stream, with zero for each time and for the size of Redis's radix tree, which
/// can hold an empty node.
pub fn without_clocks(reply: &Value) -> Value {
    use Value::{Array, Bulk, Integer, Map};
    const HIDDEN: [&str; 6] =
        ["seen-time", "active-time", "idle", "inactive", "radix-tree-keys", "radix-tree-nodes"];
    let Some(items) = reply.as_items() else { return reply.clone() };
    let is_hidden = |index: usize| match items {
        // A pending or claimed entry ends with its time and its count of deliveries.
        [Bulk(_), Integer(_), Integer(_)] | [Bulk(_), _, Integer(_), Integer(_)] => {
            index == items.len() - 2
        }
        _ => index > 0 && HIDDEN.iter().any(|name| items[index - 1] == Value::bulk(name)),
    };
    let items = items.iter().enumerate().map(|(index, item)| match item {
        Integer(0..) if is_hidden(index) => Integer(0),
        _ => without_clocks(item),
    });
    if matches!(reply, Map(_)) { Map(items.collect()) } else { Array(items.collect()) }
}
