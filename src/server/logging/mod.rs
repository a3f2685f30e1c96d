//! The log. Events become records here, and a thread of its own writes them, so that a full disk
//! or a pipe that nobody reads cannot hold the server up.

mod line;
mod output;
mod queue;

use std::fmt::{self, Write};
use std::sync::{LazyLock, mpsc};
use std::{io, panic};

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::config::{Config, LogLevel};
use line::{Record, Style};
use output::{Destination, Output};
use queue::Queue;

static QUEUE: LazyLock<Queue> = LazyLock::new(Queue::default);
static SETTINGS: Mutex<(LogLevel, Style)> = Mutex::new((LogLevel::Notice, Style::DEFAULT));

pub fn start(config: &Config) -> io::Result<()> {
    configure(config);
    let (report, opened) = mpsc::sync_channel(1);
    let destination = Destination::of(config);
    super::system::spawn_apart("log", move || match Output::open(destination) {
        Err(error) => _ = report.send(Err(error)),
        Ok(mut output) => {
            _ = report.send(Ok(()));
            loop {
                QUEUE.hand_over(|records, dropped| output.write(records, dropped));
            }
        }
    })?;
    opened.recv().map_err(io::Error::other)??;
    tracing_subscriber::registry().with(ToQueue).init();
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        tracing::error!("Ochre has a bug: {panic}");
        flush();
        print(panic);
    }));
    Ok(())
}

/// Takes in the settings that can change while the server runs.
pub fn configure(config: &Config) {
    *SETTINGS.lock() = (config.loglevel, Style::of(config));
}

/// Gives the last lines a moment to be written.
pub fn flush() {
    QUEUE.flush();
}

fn level_of(metadata: &Metadata) -> LogLevel {
    match *metadata.level() {
        Level::TRACE => LogLevel::Debug,
        Level::DEBUG => LogLevel::Verbose,
        Level::INFO => LogLevel::Notice,
        _ => LogLevel::Warning,
    }
}

/// Libraries trace too, down to the headers that carry etcd's token.
fn is_own(metadata: &Metadata) -> bool {
    metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
}

struct ToQueue;

impl<S: Subscriber> Layer<S> for ToQueue {
    fn register_callsite(&self, metadata: &'static Metadata) -> Interest {
        if is_own(metadata) { Interest::sometimes() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        is_own(metadata) && level_of(metadata) as u8 >= SETTINGS.lock().0 as u8
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| _ = write!(message, "{value:?}"));
        let style = SETTINGS.lock().1;
        QUEUE.push(Record::new(level_of(event.metadata()), style, message));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_libraries_trace_is_left_out() {
        tracing::subscriber::with_default(tracing_subscriber::registry().with(ToQueue), || {
            assert!(tracing::enabled!(Level::ERROR));
            assert!(!tracing::enabled!(target: "h2::codec", Level::ERROR));
        });
    }
}
