//! The keys or channels that a selector reaches.

use indexmap::IndexMap;

use super::rules::{RuleError, has_spaces};
use crate::base::glob;

bitflags::bitflags! {
    /// What may be done to a key. With neither, only its existence, type and size are looked at.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) struct Rights: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
    }
}

#[derive(Clone, Copy)]
struct Grant {
    rights: Rights,
    /// The glob is plain text and one final star, as most are.
    is_prefix: bool,
}

/// Globs in the order in which they were given, or everything.
#[derive(Clone, Default)]
pub(super) struct Patterns {
    pub is_everything: bool,
    globs: IndexMap<Box<[u8]>, Grant>,
}

impl Patterns {
    pub fn everything() -> Self {
        Self { is_everything: true, ..Self::default() }
    }

    pub fn add(&mut self, glob: &[u8], rights: Rights) -> Result<(), RuleError> {
        if has_spaces(glob) {
            return Err(RuleError::Syntax);
        }
        let is_plain = |text: &[u8]| !text.iter().any(|byte| b"*?[\\".contains(byte));
        let is_prefix = glob.strip_suffix(b"*").is_some_and(is_plain);
        self.globs.entry(glob.into()).or_insert(Grant { rights, is_prefix }).rights |= rights;
        Ok(())
    }

    /// Whether one glob both matches `name` and grants all of `rights`.
    #[inline]
    pub fn reach(&self, name: &[u8], rights: Rights) -> bool {
        self.is_everything
            || self.globs.iter().any(|(glob, grant)| {
                grant.rights.contains(rights)
                    && if grant.is_prefix {
                        !name.is_empty() && name.starts_with(&glob[..glob.len() - 1])
                    } else {
                        glob::matches(glob, name)
                    }
            })
    }

    /// Whether one glob grants `rights` on all that starts with `start`.
    pub fn cover(&self, start: &[u8], rights: Rights) -> bool {
        self.is_everything
            || self.globs.iter().any(|(glob, grant)| {
                grant.rights.contains(rights)
                    && grant.is_prefix
                    && start.starts_with(&glob[..glob.len() - 1])
            })
    }

    /// Whether this very glob is granted.
    pub fn include(&self, glob: &[u8], rights: Rights) -> bool {
        self.is_everything
            || self.globs.get(glob).is_some_and(|grant| grant.rights.contains(rights))
    }

    /// The rules that give these patterns, where `sign` is `~` for keys or `&` for channels.
    pub fn rules(&self, sign: u8) -> Vec<Vec<u8>> {
        if self.is_everything {
            return vec![vec![sign, b'*']];
        }
        let rules = self.globs.iter().map(|(glob, grant)| {
            let only: &[u8] = match grant.rights {
                Rights::READ => b"%R",
                Rights::WRITE => b"%W",
                _ => b"",
            };
            [only, &[sign], glob].concat()
        });
        rules.collect()
    }
}
