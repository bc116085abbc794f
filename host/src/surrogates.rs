//! Half an emoji is legal in a JavaScript string and in JSON text, but not in a Rust string.

use std::borrow::Cow;

/// Replaces each `\uXXXX` escape that is half of a surrogate pair with U+FFFD.
pub(crate) fn repair(json: &str) -> Cow<'_, str> {
    let unit_at = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut repaired = Cow::Borrowed(json);
    let mut next_escape = 0;
    for (at, _) in json.match_indices('\\') {
        if at < next_escape {
            continue;
        }
        next_escape = at + 2;
        match unit_at(at) {
            Some(0xD800..=0xDBFF) if matches!(unit_at(at + 6), Some(0xDC00..=0xDFFF)) => next_escape = at + 12,
            Some(0xD800..=0xDFFF) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    repaired
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_lone_halves_change() {
        let repaired = super::repair(r#"["\ud83d\ude42", "\ud83d", "\uDE42\ud83d\ud83d\ude42", "\\ud83d", "é\u"]"#);
        assert_eq!(repaired, r#"["\ud83d\ude42", "\ufffd", "\ufffd\ufffd\ud83d\ude42", "\\ud83d", "é\u"]"#);
    }
}
