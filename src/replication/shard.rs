//! What a cluster asks of replication.

use std::collections::HashMap;
use std::time::Duration;

use super::node::{Node, with_node};
use crate::base::clock::Millis;
use crate::config::HostAndPort;
use crate::engine::Engine;
use crate::resp::Result;

/// A replica speaks at least once a second.
const LONGEST_SILENCE: Millis = 3000;

/// Follows the node `id` at `address`, or no one. It fails while a primary's commands are running.
pub fn set_primary(
    engine: &mut Engine,
    address: Option<HostAndPort>,
    id: Option<String>,
) -> Result<()> {
    with_node(engine, |node, engine| {
        engine.role.primary_id = id;
        match address {
            Some(primary) => node.follow(engine, primary),
            None => node.promote(engine),
        }
        Ok(())
    })
}

pub fn set_in_sync(engine: &mut Engine, ids: Vec<String>) {
    if ids != engine.role.in_sync {
        engine.role.in_sync = ids;
        _ = with_node(engine, |node, engine| {
            node.update_waits(engine);
            Ok(())
        });
    }
}

/// For how long a replica's link has been down. `None` if it has never been up.
pub fn outage(engine: &mut Engine) -> Option<Duration> {
    let read = |node: &mut Node, engine: &mut Engine| {
        let since = node.upstream.as_ref().and_then(|upstream| upstream.down_since);
        Ok(since.map(|since| Duration::from_millis(Node::now(engine).abs_diff(since))))
    };
    if engine.role.is_linked { Some(Duration::ZERO) } else { with_node(engine, read).ok()? }
}

/// How much of its primary's stream the data holds, if that is known.
pub fn offset(engine: &Engine) -> Option<u64> {
    engine.effects.backlog.as_ref().map(|backlog| backlog.end())
}

/// The offset that each replica with a working link has confirmed, by the id of its node.
pub fn confirmations(engine: &mut Engine) -> HashMap<String, u64> {
    let now = Node::now(engine);
    let read = |node: &mut Node, _: &mut Engine| {
        let linked = node.replicas.iter().filter(|it| now - it.last_heard < LONGEST_SILENCE);
        Ok(linked.filter_map(|it| it.wishes.node_id.clone().zip(it.applied)).collect())
    };
    with_node(engine, read).unwrap_or_default()
}

/// Asks replicas to confirm at once, and returns the offset that covers every write so far.
pub fn ask_to_confirm(engine: &mut Engine) -> u64 {
    _ = with_node(engine, |node, _| {
        node.wants_confirmations = true;
        node.waker.wake_by_ref();
        Ok(())
    });
    offset(engine).map_or(0, |_| engine.effects.stream_target())
}
