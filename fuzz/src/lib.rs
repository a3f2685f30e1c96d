//! What the fuzz targets share.

pub mod lua;
pub mod requests;
mod sealed;
mod seeds;
mod server;

pub use seeds::{mutate_with, plant};
pub use server::Server;
