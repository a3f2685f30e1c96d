//! What clients ask of a primary about its replicas. Ochre is always a primary, and has none.

use crate::command;
use crate::engine::{Args, Categories, Engine, Family};
use crate::resp::{Reply, Result};

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("role", 1, [NOSCRIPT LOADING STALE FAST @ADMIN @DANGEROUS], [], role,
        "", "Returns the server's role, its offset in the log of writes, and its replicas."),
    command!("wait", 3, [BLOCKING @CONNECTION], [], wait,
        "numreplicas timeout", "Waits for replicas to confirm earlier writes, and returns how many did: with none, 0.",
        "request_policy:all_shards response_policy:agg_min"),
    command!("waitaof", 4, [BLOCKING @CONNECTION], [], waitaof,
        "numlocal numreplicas timeout", "Waits for earlier writes to be synced to the disk, and returns whether they are, and on how many replicas: 0.",
        "request_policy:all_shards response_policy:agg_min"),
]};

fn role(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.array(3);
    cx.reply.bulk("master");
    cx.reply.count(cx.effects.offset() as usize);
    cx.reply.array(0);
    Ok(())
}

fn wait(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (replicas, deadline) = (args.integer()?, cx.deadline_in(args.timeout()?)?);
    let reply = |reply: &mut Reply| reply.count(0);
    if replicas > 0 {
        cx.block_until(args, deadline, reply)
    } else {
        reply(&mut cx.reply)
    }
    Ok(())
}

fn waitaof(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let (local, replicas) =
        (args.integer_in(0..=1)?, args.count(0, "value is out of range, must be positive")?);
    let deadline = cx.deadline_in(args.timeout()?)?;
    crate::persist::requests::await_sync(cx, args, [local > 0, replicas > 0], deadline)
}
