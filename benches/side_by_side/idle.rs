//! What a server costs while nothing happens, alone and with many open connections.

use std::io;
use std::thread;
use std::time::Duration;

use crate::process::{cpu_time, resident_bytes};
use crate::report::{Goal, Unit};
use crate::row::{Row, trial};
use crate::support::{Client, Server};

const CONNECTIONS: usize = 10_000;
/// Lets a server shrink the buffers of connections that have gone quiet.
const SETTLING_TIME: Duration = Duration::from_secs(3);
const WATCHING_TIME: Duration = Duration::from_secs(3);

const BYTES_EACH: Unit =
    Unit::less("Resident bytes for each connection", |bytes| format!("{bytes:.0}"));
const CPU_USE: Unit = Unit::less("Share of one core", |percent| format!("{percent:.2}%"));
const ALMOST_NO_CPU: (Unit, Goal) = (CPU_USE, Goal::AtMost(0.5));

pub fn rows() -> Vec<Row> {
    vec![
        trial("idle/alone", [ALMOST_NO_CPU], |stage| Ok([cpu_percent(&stage.start(&[])?)?])),
        trial(
            "idle/10000-connections",
            [(BYTES_EACH, Goal::AtMost(4096.0)), ALMOST_NO_CPU],
            |stage| {
                let server = stage.start(&["--maxclients", &(CONNECTIONS + 10).to_string()])?;
                let before = resident_bytes(&server)?;
                let used_once = |_| {
                    let mut client = Client::connect(server.port())?;
                    client.try_call(&["GET", "key"]).map(|_| client.into_stream())
                };
                let _connections =
                    (0..CONNECTIONS).map(used_once).collect::<io::Result<Vec<_>>>()?;
                thread::sleep(SETTLING_TIME);
                let percent = cpu_percent(&server)?;
                let growth = resident_bytes(&server)?.saturating_sub(before);
                Ok([growth as f64 / CONNECTIONS as f64, percent])
            },
        ),
    ]
}

fn cpu_percent(server: &Server) -> io::Result<f64> {
    let before = cpu_time(server)?;
    thread::sleep(WATCHING_TIME);
    Ok(100.0 * (cpu_time(server)? - before).div_duration_f64(WATCHING_TIME))
}
