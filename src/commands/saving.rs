//! Asking for the data to be written to files.

use crate::command;
use crate::engine::{Args, Categories, Engine, Family};
use crate::persist::requests::{self, Begun};
use crate::resp::Result;

#[rustfmt::skip]
pub static FAMILY: Family = Family { group: "server", categories: Categories::empty(), commands: &[
    command!("save", 1, [ADMIN NOSCRIPT NO_ASYNC_LOADING NO_MULTI], [], save,
        "", "Writes a snapshot of the data, while all other commands wait."),
    command!("bgsave", -1, [ADMIN NOSCRIPT NO_ASYNC_LOADING], [], bgsave,
        "[SCHEDULE]", "Starts writing a snapshot of the data as it is now. SCHEDULE lets it wait for a rewrite of the log."),
    command!("bgrewriteaof", 1, [ADMIN NOSCRIPT NO_ASYNC_LOADING], [], bgrewriteaof,
        "", "Starts replacing the log's past writes by a snapshot."),
    command!("lastsave", 1, [LOADING STALE FAST @ADMIN @DANGEROUS], [], lastsave,
        "", "Returns the Unix time at which the last snapshot was saved, or else the server started.",
        "nondeterministic_output"),
]};

fn save(cx: &mut Engine, _: &mut Args) -> Result<()> {
    requests::save(cx)?;
    cx.reply.ok();
    Ok(())
}

fn bgsave(cx: &mut Engine, args: &mut Args) -> Result<()> {
    let may_wait = args.keyword("SCHEDULE");
    args.end()?;
    let status = match requests::save_in_background(cx, may_wait)? {
        Begun::Now => "Background saving started",
        Begun::Later => "Background saving scheduled",
    };
    cx.reply.status(status);
    Ok(())
}

fn bgrewriteaof(cx: &mut Engine, _: &mut Args) -> Result<()> {
    let status = match requests::rewrite_in_background(cx)? {
        Begun::Now => "Background append only file rewriting started",
        Begun::Later => "Background append only file rewriting scheduled",
    };
    cx.reply.status(status);
    Ok(())
}

fn lastsave(cx: &mut Engine, _: &mut Args) -> Result<()> {
    cx.reply.integer(requests::last_save(cx) / 1000);
    Ok(())
}
