//! The names that Redis's protocol gives to runs, streams and nodes.

use rand::{Rng, RngExt};

/// In hexadecimal digits.
pub const ID_LEN: usize = 40;

pub fn random_id(random: &mut impl Rng) -> String {
    (0..ID_LEN / 2).map(|_| format!("{:02x}", random.random::<u8>())).collect()
}
