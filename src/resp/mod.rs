//! The wire: request parser, reply writer and error texts.

mod error;
mod loans;
mod outline;
mod reply;
mod request;

pub use error::{Error, Result};
pub use outline::Outlines;
pub use reply::{Mark, Protocol, Reply};
pub use request::{Parsed, Parser, RequestLimits};
