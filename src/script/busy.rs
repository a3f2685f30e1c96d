//! A script that runs long: letting other clients in, and letting them stop it.

use super::run::Invocation;
use super::state::Scripting;
use crate::engine::Engine;
use crate::resp::{Error, Result};

const NANOS_PER_MILLI: u64 = 1_000_000;
const LIBRARY_LOAD_NANOS: u64 = 500 * NANOS_PER_MILLI;
/// The least that a busy script runs between turns for the other clients.
const SLICE_NANOS: u64 = NANOS_PER_MILLI;
/// A turn tries every socket, so with thousands of them the slices must grow too.
const SLICE_PER_TURN: u64 = 4;
const LONGEST_SLICE_NANOS: u64 = 100 * NANOS_PER_MILLI;
const KILLED: &str = "ERR Script killed by user with SCRIPT KILL...";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Eval,
    Function,
}

impl Origin {
    fn busy_error(self) -> Error {
        let container = if self == Self::Eval { "SCRIPT" } else { "FUNCTION" };
        Error::coded(format!(
            "BUSY Redis is busy running a script. \
             You can only call {container} KILL or SHUTDOWN NOSAVE."
        ))
    }
}

/// What other clients can learn of a busy script, and their way to stop it.
pub struct Running {
    origin: Origin,
    pub name: Vec<u8>,
    pub command: Vec<Vec<u8>>,
    pub millis: u64,
    has_written: bool,
    is_killed: bool,
}

/// The busy script, if there is one. It is an error to ask about the other kind.
pub fn running(cx: &mut Engine, origin: Origin) -> Result<Option<&mut Running>> {
    match &mut Scripting::of(cx).running {
        Some(running) if running.origin != origin => Err(running.origin.busy_error()),
        running => Ok(running.as_deref_mut()),
    }
}

pub fn kill(cx: &mut Engine, origin: Origin) -> Result<()> {
    if Scripting::of(cx).running.as_ref().is_some_and(|running| running.has_written) {
        return Err(Error::coded(
            "UNKILLABLE Sorry the script already executed write commands against the dataset. \
             You can either wait the script termination or kill the server in a hard way using \
             the SHUTDOWN NOSAVE command.",
        ));
    }
    let running = running(cx, origin)?;
    running.ok_or_else(|| Error::coded("NOTBUSY No scripts in execution right now."))?.is_killed =
        true;
    cx.reply.ok();
    Ok(())
}

/// Keeps time for one run.
pub struct Watch<'a> {
    /// `None` while a library loads.
    invocation: Option<&'a Invocation<'a>>,
    started_nanos: u64,
    /// When something must next be done about the time taken.
    due_nanos: u64,
    /// Made when the script first becomes busy.
    shown: Option<Box<Running>>,
    pub has_written: bool,
    /// The error that the script must end with.
    pub stopped: Option<&'static str>,
}

impl<'a> Watch<'a> {
    #[inline]
    pub fn script(cx: &Engine, invocation: &'a Invocation<'a>) -> Self {
        let allowance = match cx.config.busy_reply_threshold {
            0 => u64::MAX,
            millis => millis.saturating_mul(NANOS_PER_MILLI),
        };
        Self::new(Some(invocation), cx.started_nanos(), allowance)
    }

    pub fn library(cx: &Engine) -> Self {
        // One that was accepted once must load again, however slow the machine is now.
        let allowance = if cx.role.is_replaying { u64::MAX } else { LIBRARY_LOAD_NANOS };
        Self::new(None, cx.steady_nanos(), allowance)
    }

    #[inline]
    fn new(invocation: Option<&'a Invocation<'a>>, started_nanos: u64, allowance: u64) -> Self {
        let due_nanos = started_nanos.saturating_add(allowance);
        Self {
            invocation,
            started_nanos,
            due_nanos,
            shown: None,
            has_written: false,
            stopped: None,
        }
    }

    #[inline]
    pub fn may_continue(&mut self, cx: &mut Engine) -> bool {
        if self.stopped.is_none() && cx.steady_nanos() >= self.due_nanos {
            match self.invocation {
                Some(invocation) => self.let_others_in(cx, invocation),
                None => self.stopped = Some("ERR FUNCTION LOAD timeout"),
            }
        }
        if cx.is_shutting_down {
            self.stopped = Some("ERR The server is shutting down");
        }
        self.stopped.is_none()
    }

    #[cold]
    fn let_others_in(&mut self, cx: &mut Engine, invocation: &Invocation) {
        let turn_start = cx.steady_nanos();
        let millis = (turn_start - self.started_nanos) / NANOS_PER_MILLI;
        let mut running = self.shown.take().unwrap_or_else(|| {
            let name = String::from_utf8_lossy(invocation.name);
            tracing::warn!("Script {name} has run for {millis} ms: other clients now get BUSY");
            Box::new(Running {
                origin: invocation.origin,
                name: invocation.name.into(),
                command: invocation.request.words().iter().map(|&word| word.into()).collect(),
                millis,
                has_written: false,
                is_killed: false,
            })
        });
        (running.millis, running.has_written) = (millis, self.has_written);
        Scripting::of(cx).running = Some(running);
        cx.serve_others(invocation.origin.busy_error());
        self.shown = Scripting::of(cx).running.take();
        if self.shown.as_ref().is_some_and(|running| running.is_killed) {
            tracing::warn!("A client has killed the running script");
            self.stopped = Some(KILLED);
        }
        let now = cx.steady_nanos();
        let slice = (now - turn_start) * SLICE_PER_TURN;
        self.due_nanos = now + slice.clamp(SLICE_NANOS, LONGEST_SLICE_NANOS);
    }
}
