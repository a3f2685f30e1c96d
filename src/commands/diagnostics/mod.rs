//! Looking inside a running server.

pub mod debug;
pub mod diagnose;
mod digest;
pub mod hotkeys;
pub mod latency;
pub mod lolwut;
pub mod memory;
pub mod slow_log;
