//! JavaScript counts a string in UTF-16 units, and may hold half of a surrogate pair. Rust does neither.

/// Replaces each `\uXXXX` escape of a lone surrogate in JSON text with that of U+FFFD.
pub fn repair_surrogates(json: &mut [u8]) {
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match code_unit(json, at) {
            Some(0xD800..=0xDBFF) if matches!(code_unit(json, at + 6), Some(0xDC00..=0xDFFF)) => 12,
            Some(0xD800..=0xDFFF) => {
                json[at..at + 6].copy_from_slice(br"\ufffd");
                6
            }
            _ => 2,
        };
    }
}

/// The start of `text`, of at most `max_units` UTF-16 units.
pub fn clip_utf16(text: &str, max_units: usize) -> &str {
    let mut units = 0;
    let end = text.find(|character: char| {
        units += character.len_utf16();
        units > max_units
    });
    &text[..end.unwrap_or(text.len())]
}

fn code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_halves_change() {
        let mut json = Vec::from(r#"["\ud83d\ude42", "\ud83d", "\uDE42\ud83d\ud83d\ude42", "\\ud83d", "é\u"]"#);
        super::repair_surrogates(&mut json);
        assert_eq!(json, r#"["\ud83d\ude42", "\ufffd", "\ufffd\ufffd\ud83d\ude42", "\\ud83d", "é\u"]"#.as_bytes());
    }
}
