//! Subscribing and publishing.

use crate::base::glob::Glob;
use crate::command;
use crate::engine::Topic::{self, Channel, Pattern, ShardChannel};
use crate::engine::{Args, Categories, Engine, Family, container, help, key, keys};
use crate::resp::{Error, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "pubsub", categories: Categories::empty(), commands: &[
    command!("subscribe", -2, [DENYOOM PUBSUB NOSCRIPT LOADING STALE WHILE_SUBSCRIBED], [], |cx, args| subscribe(cx, args, Channel),
        "channel [channel ...]", "Starts to receive the messages of channels."),
    command!("psubscribe", -2, [DENYOOM PUBSUB NOSCRIPT LOADING STALE WHILE_SUBSCRIBED], [], |cx, args| subscribe(cx, args, Pattern),
        "pattern [pattern ...]", "Starts to receive the messages of every channel that matches a glob."),
    command!("ssubscribe", -2, [DENYOOM PUBSUB NOSCRIPT LOADING STALE WHILE_SUBSCRIBED], [keys(1, -1, 1, "not_key")], |cx, args| subscribe(cx, args, ShardChannel),
        "shardchannel [shardchannel ...]", "Starts to receive the messages of shard channels."),
    command!("unsubscribe", -1, [PUBSUB NOSCRIPT LOADING STALE WHILE_SUBSCRIBED], [], |cx, args| unsubscribe(cx, args, Channel),
        "[channel [channel ...]]", "Leaves the named channels, or all."),
    command!("punsubscribe", -1, [PUBSUB NOSCRIPT LOADING STALE WHILE_SUBSCRIBED], [], |cx, args| unsubscribe(cx, args, Pattern),
        "[pattern [pattern ...]]", "Leaves the named patterns, or all."),
    command!("sunsubscribe", -1, [PUBSUB NOSCRIPT LOADING STALE WHILE_SUBSCRIBED], [keys(1, -1, 1, "not_key")], |cx, args| unsubscribe(cx, args, ShardChannel),
        "[shardchannel [shardchannel ...]]", "Leaves the named shard channels, or all."),
    command!("publish", 3, [PUBSUB LOADING STALE FAST MAY_REPLICATE], [], |cx, args| publish(cx, args, false),
        "channel message", "Sends a message to a channel, and counts its deliveries."),
    command!("spublish", 3, [PUBSUB LOADING STALE FAST MAY_REPLICATE], [key(1, "not_key")], |cx, args| publish(cx, args, true),
        "shardchannel message", "Sends a message to a shard channel, and counts its deliveries."),
    command!("pubsub", -2, [], [], container,
        "", "Looks at subscriptions."),
    command!("pubsub|help", 2, [LOADING STALE], [], help,
        "", "Lists these subcommands."),
    command!("pubsub|channels", -2, [PUBSUB LOADING STALE], [], |cx, args| channels(cx, args, Channel),
        "[pattern]", "Lists the channels that have subscribers."),
    command!("pubsub|shardchannels", -2, [PUBSUB LOADING STALE], [], |cx, args| channels(cx, args, ShardChannel),
        "[pattern]", "Lists the shard channels that have subscribers."),
    command!("pubsub|numsub", -2, [PUBSUB LOADING STALE], [], |cx, args| numsub(cx, args, Channel),
        "[channel [channel ...]]", "Counts the subscribers of each channel."),
    command!("pubsub|shardnumsub", -2, [PUBSUB LOADING STALE], [], |cx, args| numsub(cx, args, ShardChannel),
        "[shardchannel [shardchannel ...]]", "Counts the subscribers of each shard channel."),
    command!("pubsub|numpat", 2, [PUBSUB LOADING STALE], [], numpat,
        "", "Counts the different patterns that have subscribers."),
]};

/// Tells the client of one change, under the command's name, with the subscriptions it now has.
fn confirm(cx: &mut Engine, args: &Args, topic: Topic, name: Option<&[u8]>) {
    let counted: &[Topic] = if topic == ShardChannel { &[topic] } else { &[Channel, Pattern] };
    let count =
        counted.iter().map(|&topic| cx.subscriptions[topic].count_of(cx.client_key())).sum();
    cx.reply_with_push(|reply| {
        reply.push(3);
        reply.bulk(args.command.name);
        reply.bulk_or_null(name);
        reply.count(count);
    });
}

fn subscribe(cx: &mut Engine, args: &mut Args, topic: Topic) -> Result<()> {
    if topic == ShardChannel && cx.is_nested() {
        return Err(Error::new("SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    for name in args.rest() {
        cx.subscribe(topic, name);
        confirm(cx, args, topic, Some(name));
    }
    Ok(())
}

fn unsubscribe(cx: &mut Engine, args: &mut Args, topic: Topic) -> Result<()> {
    let mut all = Vec::new();
    if args.is_empty() {
        all.extend(cx.subscriptions[topic].names_of(cx.client_key()).cloned());
        if all.is_empty() {
            confirm(cx, args, topic, None);
        }
    }
    for name in all.iter().map(AsRef::as_ref).chain(args.rest().iter().copied()) {
        cx.unsubscribe(topic, name);
        confirm(cx, args, topic, Some(name));
    }
    Ok(())
}

fn publish(cx: &mut Engine, args: &mut Args, is_sharded: bool) -> Result<()> {
    let (channel, message) = (args.bytes()?, args.bytes()?);
    let deliveries = if is_sharded {
        cx.publish_to_shard(channel, message)
    } else {
        cx.publish(channel, message)
    };
    if cx.config.cluster_enabled {
        crate::cluster::relay(cx, is_sharded, channel, message);
    } else {
        cx.effects.tell_replicas(args.words());
    }
    cx.reply.count(deliveries);
    Ok(())
}

fn channels(cx: &mut Engine, args: &mut Args, topic: Topic) -> Result<()> {
    let pattern = args.optional().map(Glob::new);
    args.end().map_err(|_| args.subcommand_error())?;
    let mut names = Vec::from_iter(cx.subscriptions[topic].names());
    names.retain(|name| pattern.as_ref().is_none_or(|pattern| pattern.matches(name)));
    cx.reply.bulks(&names);
    Ok(())
}

fn numsub(cx: &mut Engine, args: &mut Args, topic: Topic) -> Result<()> {
    cx.reply.array(2 * args.rest().len());
    for name in args.rest() {
        cx.reply.field(name).count(cx.subscriptions[topic].listeners(name).len());
    }
    Ok(())
}

fn numpat(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.count(cx.subscriptions[Pattern].names().len());
    Ok(())
}
