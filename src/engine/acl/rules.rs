//! What all rules share: how a list of words is cut into them, and why one is refused.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleError {
    Syntax,
    /// Holds the rule, without any selector around it.
    UnknownName(Vec<u8>),
    KeyAfterAll,
    ChannelAfterAll,
    NoSuchPassword,
    BadHash,
    ArgumentOfSubcommand,
}

impl RuleError {
    /// Redis's text, which never quotes the rule.
    pub fn text(&self) -> &'static str {
        match self {
            Self::Syntax => "Syntax error",
            Self::UnknownName(_) => "Unknown command or category name in ACL",
            Self::KeyAfterAll => {
                "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and \
                 does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
            }
            Self::ChannelAfterAll => {
                "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and \
                 does not have any effect. Try 'resetchannels' to start with an empty list of \
                 channels"
            }
            Self::NoSuchPassword => {
                "The password you are trying to remove from the user does not exist"
            }
            Self::BadHash => {
                "The password hash must be exactly 64 characters and contain only lowercase \
                 hexadecimal characters"
            }
            Self::ArgumentOfSubcommand => "Allowing first-arg of a subcommand is not supported",
        }
    }
}

/// Whether `text` could not be written as one word of an ACL file.
pub fn has_spaces(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, 0 | b' ' | b'\t'..=b'\r'))
}

/// Makes one rule of the words of each selector. Fails with the word that opens an unclosed one.
pub fn join_selectors<'a>(mut words: &[&'a [u8]]) -> Result<Vec<Cow<'a, [u8]>>, &'a [u8]> {
    let mut rules = Vec::new();
    while let Some(&first) = words.first() {
        let last = if first.starts_with(b"(") {
            words.iter().position(|word| word.ends_with(b")")).ok_or(first)?
        } else {
            0
        };
        rules.push(if last == 0 { first.into() } else { words[..=last].join(&b' ').into() });
        words = &words[last + 1..];
    }
    Ok(rules)
}
