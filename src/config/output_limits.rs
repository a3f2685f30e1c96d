//! The `client-output-buffer-limit` setting.

use super::Layout;
use super::kinds::{Kind, parse_memory, words_of};
use crate::base::integer;

/// How much unsent output a client may have. A limit of zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimit {
    /// Bytes at which the client is disconnected at once.
    pub hard: usize,
    /// Bytes at which it is disconnected after `soft_seconds`.
    pub soft: usize,
    pub soft_seconds: u64,
}

/// The limit for each class of client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

impl Default for OutputLimits {
    fn default() -> Self {
        Self {
            normal: OutputLimit::default(),
            replica: OutputLimit { hard: 256 << 20, soft: 64 << 20, soft_seconds: 60 },
            pubsub: OutputLimit { hard: 32 << 20, soft: 8 << 20, soft_seconds: 60 },
        }
    }
}

/// Groups of `class hard soft seconds`. Classes that are not named keep their limits.
pub(super) struct LimitsByClass;

impl Kind<OutputLimits> for LimitsByClass {
    const LAYOUT: Layout = Layout::Groups(4);

    fn parse(&self, text: &[u8], current: &OutputLimits) -> Result<OutputLimits, String> {
        let words: Vec<_> = words_of(text).collect();
        let (groups, []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        let mut limits = *current;
        for [class, hard, soft, seconds] in groups {
            let limit = match &class.to_ascii_lowercase()[..] {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => {
                    return Err(
                        "Invalid client class specified in buffer limit configuration.".into()
                    );
                }
            };
            *limit = parse_limit(hard, soft, seconds).ok_or(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
            )?;
        }
        Ok(limits)
    }

    fn print(&self, limits: &OutputLimits) -> Vec<u8> {
        [("normal", limits.normal), ("slave", limits.replica), ("pubsub", limits.pubsub)]
            .map(|(class, limit)| {
                format!("{class} {} {} {}", limit.hard, limit.soft, limit.soft_seconds)
            })
            .join(" ")
            .into()
    }
}

fn parse_limit(hard: &[u8], soft: &[u8], seconds: &[u8]) -> Option<OutputLimit> {
    let soft_seconds = integer::parse(seconds)?.try_into().ok()?;
    Some(OutputLimit { hard: parse_memory(hard)?, soft: parse_memory(soft)?, soft_seconds })
}
