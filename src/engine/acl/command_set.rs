//! The commands that a selector may run, and the rules that say so.

use super::foreign;
use super::rules::{RuleError, has_spaces};
use crate::engine::{Categories, CommandId, CommandTable};

#[derive(Clone, Default)]
pub(super) struct CommandSet {
    /// Whether the rules start from `+@all` rather than `-@all`.
    starts_full: bool,
    /// Since then: whether each allows, and its name in lower case.
    rules: Vec<(bool, Vec<u8>)>,
    /// A bit for each command that differs from the start.
    exceptions: Vec<u64>,
    /// Commands that are allowed only with this first argument.
    first_arguments: Vec<(CommandId, Vec<u8>)>,
}

impl CommandSet {
    pub fn everything() -> Self {
        Self { starts_full: true, ..Self::default() }
    }

    pub fn is_everything(&self) -> bool {
        self.starts_full && self.exceptions.iter().all(|&bits| bits == 0)
    }

    #[inline]
    pub fn allows(&self, id: CommandId, words: &[&[u8]]) -> bool {
        let is_exception =
            self.exceptions.get(id / 64).is_some_and(|bits| bits >> (id % 64) & 1 == 1);
        is_exception != self.starts_full
            || self.first_arguments.iter().any(|(command, allowed)| {
                *command == id
                    && words.get(1).is_some_and(|word| word.eq_ignore_ascii_case(allowed))
            })
    }

    /// Applies a rule that starts with `+` or `-`.
    pub fn apply(&mut self, rule: &[u8], table: &CommandTable) -> Result<(), RuleError> {
        let (allows, name) = (rule[0] == b'+', rule[1..].to_ascii_lowercase());
        let unknown = || RuleError::UnknownName(rule.to_vec());
        if let Some(category) = name.strip_prefix(b"@") {
            let category = category_named(category).ok_or_else(unknown)?;
            let rows = table.rows().iter().enumerate();
            for (id, _) in rows.filter(|(_, row)| row.categories.intersects(category)) {
                self.set(id, allows, table);
            }
        } else if let Some(id) = row_named(&name, table) {
            self.set(id, allows, table);
        } else if let Some(bar) = memchr::memrchr(b'|', &name).filter(|_| allows) {
            let (command, argument) = (&name[..bar], &name[bar + 1..]);
            let id = row_named(command, table);
            if id.is_none() && !foreign::is_command(command) {
                return Err(unknown());
            }
            if command.contains(&b'|') {
                return Err(RuleError::ArgumentOfSubcommand);
            }
            if argument.is_empty() || has_spaces(argument) {
                return Err(RuleError::Syntax);
            }
            let is_container = id.is_some_and(|id| !table[id].subcommands.is_empty())
                || foreign::is_container(command);
            if is_container && !foreign::is_command(&name) {
                return Err(unknown());
            }
            let allowed = id.map(|id| (id, argument.to_vec()));
            self.first_arguments.extend(allowed.filter(|new| !self.first_arguments.contains(new)));
        } else if !foreign::is_command(&name) {
            return Err(unknown());
        }
        // A rule replaces earlier ones about the same name, or about its subcommands.
        self.rules.retain(|(_, old)| !matches!(old.strip_prefix(&name[..]), Some([] | [b'|', ..])));
        self.rules.push((allows, name));
        Ok(())
    }

    /// Allows or forbids a command with all its subcommands.
    fn set(&mut self, id: CommandId, allows: bool, table: &CommandTable) {
        self.first_arguments.retain(|&(command, _)| command != id);
        self.exceptions.resize(table.rows().len().div_ceil(64), 0);
        for &id in table[id].subcommands.iter().chain([&id]) {
            let (bits, bit) = (&mut self.exceptions[id / 64], 1 << (id % 64));
            *bits = if allows == self.starts_full { *bits & !bit } else { *bits | bit };
        }
    }

    pub fn rules(&self) -> Vec<Vec<u8>> {
        let rule = |allows, name: &[u8]| [&[if allows { b'+' } else { b'-' }], name].concat();
        let later = self.rules.iter().map(|(allows, name)| rule(*allows, name));
        [rule(self.starts_full, b"@all")].into_iter().chain(later).collect()
    }
}

/// A category in any letter case. One that only other servers have holds no commands.
pub fn category_named(name: &[u8]) -> Option<Categories> {
    let name = str::from_utf8(name).ok()?;
    Categories::from_name(&name.to_ascii_uppercase())
        .or_else(|| foreign::is_category(name).then(Categories::empty))
}

/// Rules know a command by its own name, whatever clients must call it.
fn row_named(name: &[u8], table: &CommandTable) -> Option<CommandId> {
    table.rows().binary_search_by_key(&name, |row| row.command.name.as_bytes()).ok()
}
