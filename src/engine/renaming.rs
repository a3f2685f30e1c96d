//! `rename-command`: other names that clients use for commands, or none.
//!
//! A renamed command leaves the table's fast index, and a request for it gets its true name back
//! before it runs. So the log of effects, MONITOR and the slow log never hold the other name.

use super::{CommandId, CommandTable};
use crate::config::Rename;

/// Commands of Redis that hardened files disable, and that Ochre need not have for that to hold.
const MAY_BE_ABSENT: &str = "asking commandlog pfdebug pfselftest trimslots";

impl CommandTable {
    /// An error says where the directive stands and what is wrong, and keeps new names secret.
    pub fn rename(&mut self, Rename { from, to, place }: &Rename) -> Result<(), String> {
        let Some(id) = self.find_as_named(from) else {
            if MAY_BE_ABSENT.split(' ').any(|name| from.eq_ignore_ascii_case(name.as_bytes())) {
                return Ok(());
            }
            return Err(format!("{place}: rename-command: no command has that name"));
        };
        if self.find_as_named(to).is_some_and(|other| other != id) {
            return Err(format!("{place}: rename-command: another command has the new name"));
        }
        self.renamed.insert(id, to.clone());
        self.index_names();
        Ok(())
    }

    /// Finds a top-level command by the name that clients use.
    pub(super) fn find_as_named(&self, name: &[u8]) -> Option<CommandId> {
        self.find(name).or_else(|| {
            let mut renamed = self.renamed.iter().filter(|(_, new)| !new.is_empty());
            renamed.find(|(_, new)| new.eq_ignore_ascii_case(name)).map(|(&id, _)| id)
        })
    }

    /// For a request that [`Self::resolve`] does not know: its row, if it uses a new name.
    /// Its first word then becomes the true name.
    #[cold]
    pub fn resolve_renamed(&self, words: &mut [&[u8]]) -> Option<CommandId> {
        let command = self.find_as_named(words.first()?)?;
        let id = self.descend(command, words)?;
        words[0] = self[command].command.name.as_bytes();
        Some(id)
    }

    /// The row for a request that is only being asked about, by the name that clients use.
    pub fn resolve_as_named(&self, words: &[&[u8]]) -> Option<CommandId> {
        self.descend(self.find_as_named(words.first()?)?, words)
    }

    /// The row for a request in true names, such as one from the log of effects.
    #[inline]
    pub fn resolve_true(&self, words: &[&[u8]]) -> Option<CommandId> {
        let name = words.first()?;
        self.descend(self.find(name).or_else(|| self.find_true(name))?, words)
    }

    /// The row for a request in a log. Those that Redis and Valkey write use the other names.
    #[inline]
    pub fn resolve_logged(&self, words: &[&[u8]]) -> Option<CommandId> {
        self.resolve_true(words).or_else(|| self.resolve_as_named(words))
    }

    /// Whether no client can run this top-level command.
    pub fn is_disabled(&self, id: CommandId) -> bool {
        self.renamed.get(&id).is_some_and(Vec::is_empty)
    }
}
