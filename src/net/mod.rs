//! Streams of bytes between processes, whoever opens them.

pub mod tls;
pub mod transport;
mod unfilled;
