//! Cutting text to a budget that is counted in bytes of JSON.

use serde::Serialize;

use crate::tool::to_json;

pub(crate) fn json_bytes(value: &impl Serialize) -> usize {
    to_json(value).get().len()
}

/// The longest start of `text` that takes at most `max_bytes` between the quotes of a JSON string.
pub(crate) fn prefix_within(text: &str, max_bytes: usize) -> &str {
    let mut bytes = 0;
    for (index, character) in text.char_indices() {
        bytes += match character {
            '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
            ..'\u{20}' => 6,
            _ => character.len_utf8(),
        };
        if bytes > max_bytes {
            return &text[..index];
        }
    }
    text
}
