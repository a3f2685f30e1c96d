//! What each `maxmemory-policy` means.

use super::{Config, EvictionPolicy};

/// What decides which key is evicted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    LastUse,
    LastChange,
    Frequency,
    Deadline,
    Random,
}

impl EvictionPolicy {
    #[inline]
    pub fn ranking(self) -> Ranking {
        match self {
            Self::VolatileLru | Self::AllKeysLru => Ranking::LastUse,
            Self::VolatileLrm | Self::AllKeysLrm => Ranking::LastChange,
            Self::VolatileLfu | Self::AllKeysLfu => Ranking::Frequency,
            Self::VolatileTtl => Ranking::Deadline,
            Self::VolatileRandom | Self::AllKeysRandom | Self::NoEviction => Ranking::Random,
        }
    }

    /// Whether only keys that have a deadline are evicted.
    #[inline]
    pub fn is_volatile(self) -> bool {
        use EvictionPolicy::*;
        matches!(self, VolatileLru | VolatileLrm | VolatileLfu | VolatileTtl | VolatileRandom)
    }
}

impl Config {
    pub fn evicts(&self) -> bool {
        self.maxmemory > 0 && self.maxmemory_policy != EvictionPolicy::NoEviction
    }
}
