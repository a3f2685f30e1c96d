//! RDB files: a head with the version, then keys and their values among opcodes, then an end mark
//! and a CRC64.

mod failure;
mod input;
mod read;
mod transcribe;

pub use failure::{Cause, Failure};
pub use input::Input;
pub use read::{Block, KeyPart, Part, read};

/// What a file starts with, before its version in decimal.
pub const REDIS_MAGIC: &[u8] = b"REDIS";
pub const VALKEY_MAGIC: &[u8] = b"VALKEY";

/// In Redis's files, a module's data on the next key. In Valkey's, slots that are being imported.
const KEY_METADATA_OR_IMPORT: u8 = 243;
const SLOT_SIZE: u8 = 244;
/// Precedes the source of a library of functions.
pub(super) const LIBRARY: u8 = 245;
/// The same in the release candidates of Redis 7.0.
pub(super) const DRAFT_LIBRARY: u8 = 246;
const MODULE_AUX: u8 = 247;
pub(super) const IDLE: u8 = 248;
pub(super) const FREQUENCY: u8 = 249;
pub(super) const AUX: u8 = 250;
pub(super) const RESIZE: u8 = 251;
pub(super) const DEADLINE: u8 = 252;
const DEADLINE_IN_SECONDS: u8 = 253;
pub(super) const SELECT: u8 = 254;
pub(super) const END: u8 = 255;
