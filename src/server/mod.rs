//! Listeners, connections, timers and signals.

mod connection;
mod daemon;
mod descriptors;
mod entrance;
mod event_loop;
mod handshakes;
mod input;
mod link;
mod listener;
mod logging;
mod network;
mod outbound;
mod ready;
mod system;
mod threads;
mod tuning;

use std::future::poll_fn;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::base::clock::Clock;
use crate::config::Config;
use crate::engine::{Engine, Family};
use crate::persist::disk::SystemDisk;
use crate::persist::{self, requests};
use daemon::Daemon;

/// Every command that the server knows.
pub fn families() -> Vec<&'static Family> {
    [crate::commands::FAMILIES, crate::script::FAMILIES].concat()
}

/// An engine with every command.
pub fn engine(config: Config, clock: Clock, seed: u64) -> Engine {
    engine_of(&families(), config, clock, seed)
}

/// An engine with these commands.
pub fn engine_of(families: &[&'static Family], config: Config, clock: Clock, seed: u64) -> Engine {
    let mut engine = Engine::new(config, families, clock, seed);
    engine.outbound = Some(Box::<outbound::Links>::default());
    engine.declares_writes = crate::script::declares_writes;
    engine.acl.describe_client = crate::commands::describe_client;
    crate::replication::install(&mut engine);
    engine
}

/// Serves until SHUTDOWN, SIGTERM or SIGINT. An error is one plain line about why it cannot.
pub fn serve(config: Config) -> io::Result<()> {
    enter_directory(&config)?;
    if config.appendonly || !config.save.is_empty() {
        // Otherwise the first save would find out, with data at stake.
        tempfile::tempfile_in(&config.dir)
            .map_err(|error| about(error, format!("cannot write in dir {:?}", config.dir)))?;
    }
    for signal in [SIGHUP, SIGXFSZ] {
        // Neither a closed terminal nor a file at its size limit is a reason to lose the data.
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let daemon = Rc::new(Daemon::start(&config)?);
    let pinned = tuning::pin(&config);
    logging::start(&config)?;
    tracing::info!("Ochre {} is starting", env!("CARGO_PKG_VERSION"));
    // As in Redis, a machine that cannot be tuned as asked still runs the server.
    if let Err(error) = pinned {
        tracing::warn!("Cannot keep to server-cpulist: {error}");
    }
    if let Err(refusal) = tuning::adjust_oom_score(&config) {
        tracing::warn!("{}", refusal.reason);
    }
    if !config.inert.is_empty() {
        let names = Vec::from_iter(config.inert.keys().copied()).join(", ");
        tracing::info!("These settings have no effect in Ochre: {names}");
    }
    // Otherwise the log is on the same screen as the error.
    let logs_errors = config.has_logfile() || config.daemonize;
    let outcome = run(config, daemon.clone());
    if let Err(error) = &outcome {
        daemon.failed(error);
        if logs_errors {
            tracing::warn!("{error}");
        }
    }
    drop(daemon);
    logging::flush();
    outcome
}

fn run(mut config: Config, daemon: Rc<Daemon>) -> io::Result<()> {
    let stop = Arc::default();
    for signal in [SIGTERM, SIGINT] {
        // A flag, unlike a tokio signal, can be seen from inside a long script.
        signal_hook::flag::register_usize(signal, Arc::clone(&stop), signal as usize)?;
    }
    descriptors::fit_maxclients(&mut config)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build_local(Default::default())?;
    // The task shares the thread with nothing, so tokio need not ration its operations.
    let serving = runtime.spawn_local(tokio::task::unconstrained(async move {
        let network = Rc::new(network::Network::listen(&config, stop)?);
        let console_listeners = listener::listen_for_console(&config)?;
        daemon.loading(&config);
        let mut engine = engine(config, Clock::system(), rand::random());
        for rename in &engine.config.renames {
            engine.table.rename(rename).map_err(io::Error::other)?;
        }
        crate::commands::load_configured_users(&mut engine).map_err(io::Error::other)?;
        engine.host = Some(network.clone());
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        crate::console::start(&mut engine, console_listeners, waker.clone())?;
        let node = crate::cluster::prepare(&mut engine)?;
        persist::start(&mut engine, Arc::new(SystemDisk), waker.clone())?;
        crate::replication::start(&mut engine, waker.clone());
        node.map(|node| node.start(&mut engine, waker)).transpose()?;
        if !engine.is_shutting_down {
            daemon.ready()?;
        }
        event_loop::run(engine, network).await;
        daemon.stopping();
        tracing::info!("Ochre has stopped");
        Ok(())
    }));
    runtime.block_on(serving)?
}

/// Stops as the settings say for the signal in `stop`. If that fails, the server goes on.
#[cold]
fn heed_signal(engine: &mut Engine, stop: &AtomicUsize) {
    let (config, is_interrupt) = (&engine.config, stop.load(Ordering::Relaxed) == SIGINT as usize);
    let options = if is_interrupt { config.shutdown_on_sigint } else { config.shutdown_on_sigterm };
    if !requests::must_outwait_script(engine, options) {
        stop.store(0, Ordering::Relaxed);
        tracing::info!("Received a signal to stop");
        _ = crate::replication::stop(engine, options);
    }
}

fn enter_directory(config: &Config) -> io::Result<()> {
    std::env::set_current_dir(&config.dir)
        .map_err(|error| about(error, format!("cannot use dir {:?}", config.dir)))
}

fn about(error: io::Error, what: String) -> io::Error {
    io::Error::new(error.kind(), format!("{what}: {error}"))
}
