//! Splitting a line into words by Redis's quoting rules, for inline commands and redis.conf.

/// Splits at spaces. Double quotes allow `\n`, `\r`, `\t`, `\b`, `\a`, `\xHH` and `\` before any
/// other byte; single quotes allow only `\'`. A NUL ends the line.
///
/// Gives `None` if a quote is left open, or is closed in the middle of a word.
pub fn split(line: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    let mut rest = skip_spaces(until_nul(line));
    while !rest.is_empty() {
        let bare = rest.iter().position(|byte| b" \n\r\t\"'".contains(byte));
        let (start, after) = rest.split_at(bare.unwrap_or(rest.len()));
        let mut word = start.to_vec();
        rest = skip_spaces(match after {
            [quote @ (b'"' | b'\''), quoted @ ..] => unquote(*quote, quoted, &mut word)?,
            _ => after,
        });
        words.push(word);
    }
    Some(words)
}

/// Writes a word so that [`split`] reads it back. Text stays text, and is quoted only if it must be.
pub fn quote(word: &[u8]) -> String {
    let mut escaped = String::new();
    for chunk in word.utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control() || matches!(character, '"' | '\\') {
                escaped += &character.to_string().as_bytes().escape_ascii().to_string();
            } else {
                escaped.push(character);
            }
        }
        escaped += &chunk.invalid().escape_ascii().to_string();
    }
    let is_bare = !escaped.is_empty() && !escaped.contains([' ', '\'', '\\', '#']);
    if is_bare { escaped } else { format!("\"{escaped}\"") }
}

/// Adds the text up to the closing `quote` to `word`, and returns what follows.
fn unquote<'a>(quote: u8, mut text: &'a [u8], word: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (byte, rest) = match (quote, text) {
            (_, []) => return None,
            (b'"', [b'\\', b'x', high, low, rest @ ..])
                if let Some(byte) = hex_byte(*high, *low) =>
            {
                (byte, rest)
            }
            (b'"', [b'\\', escaped, rest @ ..]) => (unescape(*escaped), rest),
            (b'\'', [b'\\', b'\'', rest @ ..]) => (b'\'', rest),
            (_, [byte, rest @ ..]) if *byte == quote => {
                return rest.first().is_none_or(is_space).then_some(rest);
            }
            (_, [byte, rest @ ..]) => (*byte, rest),
        };
        word.push(byte);
        text = rest;
    }
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

fn unescape(byte: u8) -> u8 {
    match byte {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'b' => 0x08,
        b'a' => 0x07,
        other => other,
    }
}

/// C's `isspace`, which unlike Rust's includes the vertical tab.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

pub(super) fn skip_spaces(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

/// What C code sees of `text`.
pub fn until_nul(text: &[u8]) -> &[u8] {
    &text[..memchr::memchr(0, text).unwrap_or(text.len())]
}

#[cfg(test)]
mod tests {
    use super::{quote, split};

    #[test]
    fn quotes_and_escapes_are_resolved() {
        let cases: [(&str, &[&str]); 7] = [
            (" \t\r\n", &[]),
            ("set  k\tv\r\n", &["set", "k", "v"]),
            (r#""" ''"#, &["", ""]),
            (r#"a"b c" d"#, &["ab c", "d"]),
            (r#""\x41\xZZ\n\"\\""#, &["AxZZ\n\"\\"]),
            (r#"'it\'s \n "'"#, &[r#"it's \n ""#]),
            ("a\\n\0b", &["a\\n"]),
        ];
        for (line, words) in cases {
            let expected = words.iter().map(|word| word.as_bytes().to_vec()).collect();
            assert_eq!(split(line.as_bytes()), Some(expected), "{line:?}");
        }
    }

    #[test]
    fn any_word_is_read_back_as_it_was_quoted() {
        for pair in 0..=u16::MAX {
            let word = pair.to_le_bytes().to_vec();
            assert_eq!(split(quote(&word).as_bytes()), Some(vec![word]));
        }
        let words = ["", "пароль", "é \"\n"].map(|word| quote(word.as_bytes()));
        assert_eq!(words, ["\"\"", "пароль", r#""é \"\n""#]);
    }

    #[test]
    fn unbalanced_quotes_are_refused() {
        for line in [r#""a"#, "'a", r#""a"b"#, "'a''b'", r#""a\""#, r#""a\"#] {
            assert_eq!(split(line.as_bytes()), None, "{line:?}");
        }
    }
}
