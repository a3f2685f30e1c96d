//! Keeping passwords out of what MONITOR and the slow log show.

use crate::config::SECRET_SETTINGS;

const PLACEHOLDER: &[u8] = b"(redacted)";

/// The words of the command named `name`, with a placeholder for each credential.
pub(super) fn redacted<'a>(name: &str, words: &[&'a [u8]]) -> Vec<&'a [u8]> {
    let mut shown = words.to_vec();
    let mut hide_after = |keyword: &[u8], count| {
        for (index, word) in words.iter().enumerate() {
            if word.eq_ignore_ascii_case(keyword) {
                shown[index + 1..].iter_mut().take(count).for_each(|word| *word = PLACEHOLDER);
            }
        }
    };
    match name {
        "auth" => shown[1..].fill(PLACEHOLDER),
        "acl|setuser" | "acl|getuser" | "acl|deluser" => shown[2..].fill(PLACEHOLDER),
        // The command that is tried may be any of these.
        "acl|dryrun" => shown[4..].fill(PLACEHOLDER),
        // Cluster clients ask this of MIGRATE, with all of its words.
        "command|getkeys" | "command|getkeysandflags" => {
            hide_after(b"auth", 2);
            hide_after(b"auth2", 2);
        }
        "cluster|peer" => hide_after(b"auth", 1),
        "hello" => hide_after(b"auth", 2),
        "migrate" => {
            hide_after(b"auth", 1);
            hide_after(b"auth2", 2);
        }
        // A setting that Ochre refuses still arrives with its secret.
        "config|set" => SECRET_SETTINGS.iter().for_each(|name| hide_after(name.as_bytes(), 1)),
        _ => {}
    }
    shown
}
