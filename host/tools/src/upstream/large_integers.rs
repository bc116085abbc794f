//! Finds the integers in JSON that a JavaScript number would change.

/// 2^53 has this many.
const MIN_DIGITS: usize = 16;
const MAX_NAMED: usize = 5;
const MAX_SHOWN_DIGITS: usize = 40;

/// A quick look, which is never wrong when it says no.
pub(super) fn may_be_in(text: &str) -> bool {
    // So many digits in a row fill at least one of these pieces.
    text.as_bytes().chunks_exact(MIN_DIGITS / 2).any(|piece| piece.iter().all(u8::is_ascii_digit))
}

pub(super) fn warning(tool: &str, json: &str) -> Option<String> {
    let found = if may_be_in(json) { find(json) } else { Vec::new() };
    let first = found.first()?;
    let named = found[..found.len().min(MAX_NAMED)].join(", ");
    let more = if found.len() > MAX_NAMED { " and more" } else { "" };
    Some(format!(
        "{tool} gave integers that a JavaScript number rounds: {named}{more}. Do not pass the rounded number on. Write \
         the digits as a string, or as JSON.rawJSON(\"{first}\") where a number of up to 64 bits is needed."
    ))
}

fn find(json: &str) -> Vec<&str> {
    let (bytes, mut at, mut found) = (json.as_bytes(), 0, Vec::new());
    while at < bytes.len() && found.len() <= MAX_NAMED {
        let start = at;
        at += 1;
        match bytes[start] {
            b'"' => {
                while at < bytes.len() && bytes[at] != b'"' {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
                at += 1;
            }
            b'-' | b'0'..=b'9' => {
                at += bytes[at..].iter().take_while(|byte| b"0123456789.eE+-".contains(byte)).count();
                let number = &json[start..at];
                let is_long_integer = number.len() >= MIN_DIGITS && !number.contains(['.', 'e', 'E']);
                let shown = &number[..number.len().min(MAX_SHOWN_DIGITS)];
                let is_changed = || number.parse::<f64>().is_ok_and(|rounded| rounded.to_string() != number);
                if is_long_integer && is_changed() && !found.contains(&shown) {
                    found.push(shown);
                }
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_integers_that_change_are_found() {
        let json = r#"{"a\"9007199254740993":[9007199254740992,-9007199254740993,1.9007199254740993,1e400],
                       "b":"9007199254740995","c":1152921504606846976,"d":1000000000000000000}"#;
        assert_eq!(find(json), ["-9007199254740993", "1152921504606846976"]);
    }

    #[test]
    fn the_quick_look_sees_digits_at_any_offset() {
        assert!((0..17).all(|offset| may_be_in(&format!("{}9007199254740993", " ".repeat(offset)))));
    }
}
