//! The longest that an innocent client waits while the server does something big.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};
use std::{io, thread};

use crate::load;
use crate::report::{Goal, Unit};
use crate::row::{Data, Row, keys, trial};
use crate::support::{Client, Server, Value};

/// The gap between probes, which leaves an otherwise idle server nearly all of its core.
const PROBE_INTERVAL: Duration = Duration::from_micros(200);
/// Long enough to cover freeing that goes on after DEL has answered.
const DELETION_WINDOW: Duration = Duration::from_millis(1500);
const EXPIRY_PATIENCE: Duration = Duration::from_secs(60);

pub const WORST_PING: Unit = Unit::less("Worst PING", |time| format!("{time:.2} ms"));
const TIME_TO_FREE: Unit = Unit::less("Time to free 99%", |time| format!("{time:.0} ms"));

/// The worst PING while the data is loaded.
pub fn growth(name: &str, goal: Goal, data: Data) -> Row {
    trial(name, [(WORST_PING, goal)], move |stage| Ok([while_loading(&stage.start(&[])?, &data)?]))
}

/// The worst PING while the key `big` is deleted.
pub fn deletion(name: &str, goal: Goal, data: Data) -> Row {
    trial(name, [(WORST_PING, goal)], move |stage| Ok([while_deleting(&stage.start(&[])?, &data)?]))
}

/// The worst PING while keys reach one deadline, and the time until 99% of them are gone.
pub fn mass_expiry(name: &str, [ping, time]: [Goal; 2], expiring: u64, others: u64) -> Row {
    let figures = [(WORST_PING, ping), (TIME_TO_FREE, time)];
    trial(name, figures, move |stage| while_expiring(&stage.start(&[])?, expiring, others))
        .rounds(3)
}

/// A client that times everything it asks, so that no stall can hide between its PINGs.
pub struct Probe {
    client: Client,
    worst: Duration,
}

impl Probe {
    pub fn connect(server: &Server) -> Self {
        let mut client = server.client();
        client.run("PING");
        Self { client, worst: Duration::ZERO }
    }

    pub fn ask(&mut self, command: &str) -> Value {
        let started = Instant::now();
        let reply = self.client.run(command);
        self.worst = self.worst.max(started.elapsed());
        reply
    }

    pub fn worst_ms(&self) -> f64 {
        milliseconds(self.worst)
    }

    pub fn ping(&mut self) {
        assert_eq!(self.ask("PING"), Value::simple("PONG"));
    }

    pub fn ping_and_pause(&mut self) {
        self.ping();
        thread::sleep(PROBE_INTERVAL);
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

fn while_loading(server: &Server, data: &Data) -> io::Result<f64> {
    let mut probe = Probe::connect(server);
    load::preload(server, data, || probe.ping())?;
    Ok(probe.worst_ms())
}

fn while_deleting(server: &Server, data: &Data) -> io::Result<f64> {
    load::preload(server, data, || ())?;
    let (mut deleter, mut probe) = (server.client(), Probe::connect(server));
    deleter.send(&["DEL", "big"]);
    let started = Instant::now();
    while started.elapsed() < DELETION_WINDOW {
        probe.ping_and_pause();
    }
    match deleter.read().value {
        Value::Integer(1) => Ok(probe.worst_ms()),
        other => Err(io::Error::other(format!("DEL answered {other:?}"))),
    }
}

fn while_expiring(server: &Server, expiring: u64, others: u64) -> io::Result<[f64; 2]> {
    let started = Instant::now();
    load::preload(server, &keys(others).preload("SET key:{k10} {x16}"), || ())?;
    // Keys with a deadline take longer to load, and all must be in place before it comes.
    let allowance =
        started.elapsed().mul_f64(4.0 * expiring as f64 / others as f64) + Duration::from_secs(1);
    let deadline_ms = (SystemTime::now() + allowance)
        .duration_since(UNIX_EPOCH)
        .map_err(io::Error::other)?
        .as_millis();
    let deadline = UNIX_EPOCH + Duration::from_millis(deadline_ms as u64);
    load::preload(
        server,
        &keys(expiring).preload(&format!("SET due:{{k10}} {{x16}} PXAT {deadline_ms}")),
        || (),
    )?;

    let mut probe = Probe::connect(server);
    let wait = deadline
        .duration_since(SystemTime::now())
        .map_err(|_| io::Error::other("loading passed the deadline"))?;
    thread::sleep(wait.saturating_sub(Duration::from_millis(10)));
    loop {
        probe.ping_and_pause();
        let left = probe.ask("DBSIZE").integer() as u64 - others;
        let since_deadline = deadline.elapsed().unwrap_or_default();
        if left <= expiring / 100 {
            return Ok([probe.worst_ms(), milliseconds(since_deadline)]);
        }
        if since_deadline > EXPIRY_PATIENCE {
            return Err(io::Error::other(format!("{left} expired keys were never freed")));
        }
    }
}
