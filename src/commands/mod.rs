//! The commands, one file a family.

mod acl;
mod admin;
mod bitmaps;
mod bloom;
mod clients;
mod connection;
mod deadline;
mod diagnostics;
mod dump;
mod expiry;
mod geo;
mod hashes;
mod hyperloglog;
mod info;
mod introspection;
mod items;
mod keys;
mod lcs;
mod list_pops;
mod listeners;
mod lists;
mod migrate;
mod object;
mod oversight;
mod picks;
mod popping;
mod portable;
mod pubsub;
mod saving;
mod scan;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;
mod tracking;
mod transactions;

pub use acl::load_configured_users;
pub use clients::describe as describe_client;
pub use info::text as info_text;

use crate::engine::Family;

/// The tips of a command that a cluster client should send to all nodes.
const EVERY_NODE: &str = "request_policy:all_nodes response_policy:all_succeeded";

#[rustfmt::skip]
pub static FAMILIES: &[&Family] = &[
    &acl::FAMILY,
    &admin::FAMILY,
    &bitmaps::FAMILY,
    &bloom::FAMILY,
    &clients::FAMILY,
    &crate::cluster::FAMILY,
    &connection::FAMILY,
    &diagnostics::debug::FAMILY,
    &diagnostics::diagnose::FAMILY,
    &diagnostics::hotkeys::FAMILY,
    &diagnostics::latency::FAMILY,
    &diagnostics::lolwut::FAMILY,
    &diagnostics::memory::FAMILY,
    &diagnostics::slow_log::FAMILY,
    &dump::FAMILY,
    &expiry::FAMILY,
    &geo::FAMILY,
    &hashes::FAMILY,
    &hashes::deadlines::FAMILY,
    &hyperloglog::FAMILY,
    &info::FAMILY,
    &introspection::FAMILY,
    &keys::DATABASES,
    &keys::FAMILY,
    &lcs::FAMILY,
    &list_pops::FAMILY,
    &lists::FAMILY,
    &migrate::FAMILY,
    &oversight::MONITOR,
    &oversight::PAUSE,
    &pubsub::FAMILY,
    &crate::replication::FAMILY,
    &saving::FAMILY,
    &sets::FAMILY,
    &sort::FAMILY,
    &sorted_sets::FAMILY,
    &object::FAMILY,
    &streams::entries::FAMILY,
    &streams::groups::FAMILY,
    &streams::info::FAMILY,
    &streams::pending::FAMILY,
    &streams::read::FAMILY,
    &strings::FAMILY,
    &strings::bounded::FAMILY,
    &strings::comparing::FAMILY,
    &strings::counters::FAMILY,
    &strings::storing::FAMILY,
    &tracking::FAMILY,
    &transactions::FAMILY,
];
