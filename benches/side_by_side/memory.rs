//! Resident bytes for each key or member.

use std::time::Duration;
use std::{io, thread};

use crate::load;
use crate::process::resident_bytes;
use crate::report::{Goal, Unit};
use crate::row::{Data, Row, trial};
use crate::support::Server;

/// Lets a server finish resizing its tables and drop the loading connection.
const SETTLING_TIME: Duration = Duration::from_millis(300);

const BYTES_EACH: Unit = Unit::less("Resident bytes for each", |bytes| format!("{bytes:.1}"));

/// Growth of a fresh server's resident set, for each key or member.
pub fn footprint(name: impl Into<String>, goal: Goal, data: Data) -> Row {
    trial(name, [(BYTES_EACH, goal)], move |stage| Ok([bytes_each(&stage.start(&[])?, &data)?]))
}

pub fn bytes_each(server: &Server, data: &Data) -> io::Result<f64> {
    let before = resident_bytes(server)?;
    load::preload(server, data, || ())?;
    thread::sleep(SETTLING_TIME);
    let growth = resident_bytes(server)?.saturating_sub(before);
    Ok(growth as f64 / (data.keys * data.members) as f64)
}
