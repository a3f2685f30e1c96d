//! The server as a real process, over sockets.

mod daemon;
mod logging;
mod long_scripts;
mod serving;
#[path = "../support/mod.rs"]
mod support;
