//! Data structures. They know nothing of commands.

pub mod deque;
pub mod item_index;
pub mod long_bytes;
pub mod packed;
pub mod record;
pub mod skiplist;
pub mod table;
