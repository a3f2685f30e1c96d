//! Keeping `maxclients` within the limit on open files, with some left for the server's own.

use std::io;

use crate::config::Config;
use crate::engine::Refusal;

/// For listeners, logs and snapshots, for the console, for links to other nodes, and for each I/O
/// thread to wait and be woken.
fn reserved(config: &Config) -> u64 {
    let console = if config.http_port == 0 { 0 } else { crate::console::MOST_CONNECTIONS + 8 };
    let links = if config.cluster_enabled { 256 } else { 0 };
    32 + console as u64 + links + 4 * (config.io_threads as u64 - 1)
}

/// Raises the limit on open files for `maxclients`, and returns how many of them it leaves room for.
fn make_room(config: &Config) -> usize {
    let clients = config.maxclients;
    let limit = rlimit::increase_nofile_limit(clients as u64 + reserved(config))
        .or_else(|_| rlimit::Resource::NOFILE.get_soft())
        .unwrap_or(u64::MAX);
    clients.min(limit.saturating_sub(reserved(config)) as usize)
}

/// Lowers `maxclients` at start-up, if the system allows no more.
pub fn fit_maxclients(config: &mut Config) -> io::Result<()> {
    let (wanted, possible) = (config.maxclients, make_room(config));
    if possible == 0 {
        return Err(io::Error::other(format!(
            "the limit on open files leaves none for clients: raise 'ulimit -n' above {}",
            reserved(config)
        )));
    }
    if possible < wanted {
        tracing::warn!(
            "Lowered maxclients from {wanted} to {possible}: the limit on open files cannot be \
             raised to {}",
            wanted as u64 + reserved(config)
        );
        config.maxclients = possible;
    }
    Ok(())
}

pub fn allow(config: &Config) -> Result<(), Refusal> {
    match make_room(config) {
        possible if possible < config.maxclients => Err(Refusal::new(
            &["maxclients"],
            format!(
                "The operating system is not able to handle the specified number of clients, try \
                 with {possible}"
            ),
        )),
        _ => Ok(()),
    }
}
