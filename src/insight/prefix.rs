//! The prefixes of a key: `shop:order:1042` is under `shop:` and `shop:order:`.

use arrayvec::ArrayVec;

const MOST_LEVELS: usize = 3;
/// A longer segment is taken for an id.
const LONGEST_WORD: usize = 32;
/// Separators are looked for only so far.
const SEARCHED_BYTES: usize = 512;

/// Each is the start of the next. A key with no separator has one, which is empty.
#[derive(Default)]
pub(super) struct Prefixes {
    text: ArrayVec<u8, { MOST_LEVELS * (LONGEST_WORD + 1) }>,
    ends: ArrayVec<usize, MOST_LEVELS>,
}

impl Prefixes {
    /// An id becomes `*`. The last segment names the key itself, and counts only after an id, as
    /// in `user:*:cart`.
    pub fn of(key: &[u8]) -> Self {
        let (mut prefixes, mut follows_id) = (Self::default(), false);
        let segments = key[..key.len().min(SEARCHED_BYTES)].split_inclusive(|&byte| byte == b':');
        for segment in segments.take(MOST_LEVELS) {
            let (word, shown) = match segment.strip_suffix(b":") {
                Some(word) if is_id(word) => (false, &b"*:"[..]),
                Some(_) => (true, segment),
                None if follows_id && !is_id(segment) => (true, segment),
                None => break,
            };
            follows_id = !word;
            prefixes.text.try_extend_from_slice(shown).expect("a word is short");
            prefixes.ends.push(prefixes.text.len());
        }
        if prefixes.ends.is_empty() {
            prefixes.ends.push(0);
        }
        prefixes
    }

    /// Shortest first.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.ends.iter().map(|&end| &self.text[..end])
    }
}

/// Numbers, dates, UUIDs, digests and addresses, but not `v2` or `i18n`.
fn is_id(segment: &[u8]) -> bool {
    segment.len() > LONGEST_WORD
        || segment.first().is_some_and(u8::is_ascii_digit)
        || segment.iter().filter(|byte| byte.is_ascii_digit()).count() > 2
        || segment.contains(&b'@')
}

/// The prefix one level up, if there is one.
pub(super) fn parent(prefix: &[u8]) -> Option<&[u8]> {
    let (_, start) = prefix.split_last()?;
    start.iter().rposition(|&byte| byte == b':').map(|end| &prefix[..=end])
}

/// The prefixes above it, nearest first.
pub(super) fn ancestors(prefix: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(parent(prefix), |prefix| parent(prefix))
}

/// What every key under a prefix starts with.
pub(super) fn literal_start(prefix: &[u8]) -> &[u8] {
    prefix.split(|&byte| byte == b'*').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_folded_and_each_prefix_leads_to_its_parent() {
        for (key, expected) in [
            ("shop:order:1042", "shop: shop:order:"),
            ("shop:v2:page:home:en", "shop: shop:v2: shop:v2:page:"),
            ("user:17:cart", "user: user:*: user:*:cart"),
            ("user:ada@example.org:99", "user: user:*:"),
            ("job:f47ac10b-58cc-4372-a567-0e02b2c3d479:log:1", "job: job:*: job:*:log:"),
            ("::", ": ::"),
            ("plain", ""),
            ("", ""),
        ] {
            let prefixes = Prefixes::of(key.as_bytes());
            let levels = Vec::from_iter(prefixes.iter());
            assert_eq!(levels.join(&b' '), expected.as_bytes(), "{key}");
            assert_eq!(parent(levels[0]), None);
            assert!(levels.windows(2).all(|pair| parent(pair[1]) == Some(pair[0])), "{key}");
        }
    }
}
