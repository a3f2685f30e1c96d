//! With I/O threads, what bounds the top rate is the CPU time of the thread that runs commands.
//!
//! That thread has one core to itself. The server's other threads share the second with the
//! generator, which sleeps when it has nothing to read. They, not the main thread, then limit the
//! rate, so a main thread that spins while it waits looks worse than it would with more cores.

use std::time::Duration;

use crate::headline::{GET, SET, strings};
use crate::load::{Limit, Load};
use crate::process::main_thread_time;
use crate::report::{Goal, Unit};
use crate::row::{Row, trial};
use crate::template::{Batch, Order, Template};

const MAIN_THREAD: Unit =
    Unit::less("Main thread's CPU time for a command", |nanos| format!("{nanos:.0} ns"));
const CONNECTIONS: usize = 200;
const RUN: Limit = Limit { copies: u64::MAX, time: Duration::from_millis(300) };

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for threads in ["2", "4"] {
        for (name, command, depth) in
            [("get", GET, 1), ("set", SET, 1), ("get", GET, 16), ("set", SET, 16)]
        {
            let name = format!("io-threads/{threads}/{name}/p{depth}");
            rows.push(trial(name, [(MAIN_THREAD, Goal::Times(2.0))], move |stage| {
                let (server, data) = (stage.start_apart(&["--io-threads", threads])?, strings());
                let mut load = Load::new(
                    Vec::from_iter((0..CONNECTIONS).map(|_| server.client())),
                    Vec::new(),
                )?
                .sleeping();
                load.preload(&data, || ())?;
                let mut batch =
                    Batch::new(Template::parse(command, &data, b""), depth, Order::Random, false);
                // The first run lets a server that starts its threads on demand do so.
                let mut costs = [0.0; 4];
                for cost in &mut costs {
                    let before = main_thread_time(&server)?;
                    let commands = load.run(&mut batch, RUN, || ())?.commands;
                    *cost =
                        (main_thread_time(&server)? - before).as_nanos() as f64 / commands as f64;
                }
                costs[1..].sort_by(f64::total_cmp);
                Ok([costs[2]])
            }));
        }
    }
    rows
}
