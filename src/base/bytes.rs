//! Appending a few bytes, where a call to copy them would cost more than the copy.

/// Appends `text`. Up to 32 bytes are written as their two ends, which may overlap.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, text: &[u8]) {
    #[inline(always)]
    fn by_ends<const N: usize>(out: &mut Vec<u8>, text: &[u8]) {
        let last_start = out.len() + text.len() - N;
        out.extend_from_slice(&text[..N]);
        out.truncate(last_start);
        out.extend_from_slice(&text[text.len() - N..][..N]);
    }
    match text.len() {
        0 => {}
        4..8 => by_ends::<4>(out, text),
        8..16 => by_ends::<8>(out, text),
        16..=32 => by_ends::<16>(out, text),
        _ => out.extend_from_slice(text),
    }
}

/// Appends the first `len` bytes of `word`.
#[inline(always)]
pub fn append_part<const N: usize>(out: &mut Vec<u8>, word: &[u8; N], len: usize) {
    let end = out.len() + len;
    out.extend_from_slice(word);
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_is_appended_whole() {
        let (mut ours, mut model) = (Vec::new(), Vec::new());
        for text in (0..70).map(|len| Vec::from_iter(len..2 * len)) {
            super::append(&mut ours, &text);
            model.extend(text);
        }
        assert_eq!(ours, model);
    }
}
