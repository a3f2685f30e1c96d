//! What to say about a directive that nobody knows.

use super::file::OTHER_DIRECTIVES;
use super::{REFUSED_DIRECTIVES, Setting};

/// Longer than any name, and short enough to compare with all of them.
const LONGEST_COMPARED: usize = 64;

/// Names the nearest directive. The word itself is repeated only if it is close to that one:
/// otherwise it may be a password that has lost its place, or has stuck to the name before it.
pub(super) fn describe_unknown(word: &[u8]) -> String {
    let typed = String::from_utf8_lossy(&word[..word.len().min(LONGEST_COMPARED)]);
    let folded = typed.replace('_', "-");
    let names = || {
        let settings = Setting::all().flat_map(|setting| setting.names);
        settings.chain(OTHER_DIRECTIVES).chain(REFUSED_DIRECTIVES.iter().map(|(name, _)| name))
    };
    let distances = names().map(|name| (strsim::osa_distance(&folded, name), name));
    let (distance, nearest) = distances.min().expect("there are settings");
    let is_plain = folded.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let start = names().filter(|&name| folded.starts_with(name)).max_by_key(|name| name.len());
    match start {
        _ if is_plain && distance <= 2 => {
            format!("unknown setting '{typed}'; did you mean '{nearest}'?")
        }
        Some(name) if !is_plain => {
            format!("unknown setting; put a plain space between '{name}' and its value")
        }
        _ if distance <= folded.len() / 2 => {
            format!("unknown setting; the nearest name is '{nearest}'")
        }
        _ => "unknown setting, with no name near it".into(),
    }
}
