//! Keeping `maxclients` within the limit on open files, with some left for the server's own.

use std::io;

use crate::config::Config;
use crate::engine::Refusal;

/// For listeners, logs and snapshots.
const RESERVED: u64 = 32;

/// Raises the limit on open files for `clients`, and returns how many of them it leaves room for.
fn make_room(clients: usize) -> usize {
    let limit = rlimit::increase_nofile_limit(clients as u64 + RESERVED)
        .or_else(|_| rlimit::Resource::NOFILE.get_soft())
        .unwrap_or(u64::MAX);
    clients.min(limit.saturating_sub(RESERVED) as usize)
}

/// Lowers `maxclients` at start-up, if the system allows no more.
pub fn fit_maxclients(config: &mut Config) -> io::Result<()> {
    let (wanted, possible) = (config.maxclients, make_room(config.maxclients));
    if possible == 0 {
        return Err(io::Error::other(format!(
            "the limit on open files leaves none for clients: raise 'ulimit -n' above {RESERVED}"
        )));
    }
    if possible < wanted {
        tracing::warn!(
            "Lowered maxclients from {wanted} to {possible}: the limit on open files cannot be \
             raised to {}",
            wanted as u64 + RESERVED
        );
        config.maxclients = possible;
    }
    Ok(())
}

pub fn allow(clients: usize) -> Result<(), Refusal> {
    match make_room(clients) {
        possible if possible < clients => Err(Refusal::new(
            &["maxclients"],
            format!(
                "The operating system is not able to handle the specified number of clients, try \
                 with {possible}"
            ),
        )),
        _ => Ok(()),
    }
}
