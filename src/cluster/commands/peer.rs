//! CLUSTER PEER: what one node asks of another.

use std::time::Duration;

use subtle::ConstantTimeEq;

use super::changes::confirm;
use super::{node_id, slot};
use crate::base::slot_set::SlotSet;
use crate::cluster::service::Cluster;
use crate::engine::{Args, Engine, Mode};
use crate::keyspace::Key;
use crate::resp::{Error, Result};

fn millis(args: &mut Args) -> Result<Duration> {
    Ok(Duration::from_millis(args.integer_in(0..=i32::MAX.into())?.unsigned_abs()))
}

pub fn serve(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (cluster, request) = (Cluster::of(cx)?, args.bytes()?);
    let myself = cluster.view.borrow().map.myself().clone();
    let is_serving = || {
        let has_permit = cluster.view.borrow().has_permit(cx);
        (has_permit || !myself.is_primary()).then_some(()).ok_or_else(|| Error::new("No permit"))
    };
    match request {
        b"who" => cx.reply.status(&myself.id),
        b"auth" if args.bytes()?.ct_eq(myself.token.as_bytes()).into() => {
            cx.client_mut().mode |= Mode::PEER | Mode::NO_EVICT;
            cx.client_mut().mode -= Mode::SURPLUS;
            cx.reply.ok();
        }
        _ if !cx.client().mode.contains(Mode::PEER) => {
            return Err(Error::coded("NOAUTH This is only for the nodes of the cluster."));
        }
        b"publish" => _ = cx.publish(args.bytes()?, args.bytes()?),
        b"spublish" => _ = cx.publish_to_shard(args.bytes()?, args.bytes()?),
        b"status" => is_serving().map(|()| cx.reply.ok())?,
        b"promise" => {
            let (asker, term) = (node_id(args)?, millis(args)?);
            return confirm(cx, args, async move |agent| agent.promise(&asker, term));
        }
        b"handover" => {
            let (heir, limit) = (node_id(args)?, millis(args)?);
            return confirm(cx, args, async move |agent| agent.hand_over(&heir, limit).await);
        }
        b"yield" => {
            let (heir, slot) = (node_id(args)?, slot(args.bytes()?)?);
            return confirm(cx, args, async move |agent| agent.yield_slot(slot, &heir).await);
        }
        b"release" => {
            let heir = node_id(args)?;
            let slots = args.rest().iter().map(|word| slot(word)).collect::<Result<SlotSet>>()?;
            return confirm(cx, args, async move |agent| agent.release(slots, Some(&heir)).await);
        }
        b"offer" => {
            return cluster.run(cx, args, async |agent| {
                Ok(serde_json::to_string(&agent.offer().await).expect("it is plain data"))
            });
        }
        b"confirm" => return confirm(cx, args, async |agent| agent.confirm_writes().await),
        // A script may be half way through its writes.
        _ if cx.busy.is_some() || cx.is_loading => return Err(Error::new("The node is busy")),
        b"import" => {
            let slot = slot(args.bytes()?)?;
            is_serving()?;
            cluster.view.borrow().map.require_primary()?;
            cluster.view.borrow_mut().importers.insert(slot, cx.client().id);
            cx.reply.ok();
        }
        b"has" => {
            let has = |key: &&[u8]| cx.db.peek_any(Key::new(key)).is_some();
            let marks = Vec::from_iter(args.rest().iter().map(|key| b'0' + u8::from(has(key))));
            cx.reply.status(marks);
        }
        _ => return Err(Error::Syntax),
    }
    Ok(())
}
