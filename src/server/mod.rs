//! Listeners, connections, timers and signals, all on the engine's thread.

mod connection;
mod descriptors;
mod event_loop;
mod input;
mod listener;
mod logging;
mod network;
mod ready;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::base::clock::Clock;
use crate::config::Config;
use crate::engine::{Engine, Family};

/// Every command that the server knows.
pub fn families() -> Vec<&'static Family> {
    [crate::commands::FAMILIES, crate::script::FAMILIES].concat()
}

/// An engine with every command.
pub fn engine(config: Config, clock: Clock, seed: u64) -> Engine {
    let mut engine = Engine::new(config, &families(), clock, seed);
    engine.declares_no_writes = crate::script::declares_no_writes;
    engine.acl.describe_client = crate::commands::describe_client;
    engine
}

/// Serves until SHUTDOWN, SIGTERM or SIGINT. An error is one plain line about why it cannot.
pub fn serve(mut config: Config) -> io::Result<()> {
    enter_directory(&config)?;
    let log_level = logging::start(&config)?;
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        // A flag, unlike a tokio signal, can be seen from inside a long script.
        signal_hook::flag::register(signal, stop.clone())?;
    }
    descriptors::fit_maxclients(&mut config)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(Default::default())?;
    let serving = runtime.spawn_local(async move {
        let network = network::Network::listen(&config, stop, log_level)?;
        let mut engine = engine(config, Clock::system(), rand::random());
        for rename in &engine.config.renames {
            engine.table.rename(rename).map_err(io::Error::other)?;
        }
        crate::commands::load_configured_users(&mut engine).map_err(io::Error::other)?;
        tracing::info!("Ochre {} keeps its data in memory only", env!("CARGO_PKG_VERSION"));
        tracing::info!("Ready to accept connections");
        // The loop shares the thread with nothing, so tokio need not ration its operations.
        tokio::task::unconstrained(event_loop::run(engine, network)).await;
        tracing::info!("Ochre has stopped");
        Ok(())
    });
    runtime.block_on(serving)?
}

fn enter_directory(config: &Config) -> io::Result<()> {
    std::env::set_current_dir(&config.dir)
        .map_err(|error| about(error, format!("cannot use dir {:?}", config.dir)))
}

fn about(error: io::Error, what: String) -> io::Error {
    io::Error::new(error.kind(), format!("{what}: {error}"))
}
