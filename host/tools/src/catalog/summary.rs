//! A call in a few words, for a tool that gives none of its own.

use serde_json::Value;

use crate::tool::Input;

const MAX_CHARACTERS: usize = 80;
const MAX_OWN_CHARACTERS: usize = 300;
const MAX_PART_CHARACTERS: usize = 32;
/// Only this many members are looked at, however large the input is.
const MAX_MEMBERS: usize = 16;

/// A key looks like a credential's if, in lower case and without separators, it holds one of these.
const CREDENTIAL_PARTS: [&str; 17] = [
    "accesskey",
    "apikey",
    "authorization",
    "bearer",
    "cardnumber",
    "connectionstring",
    "cookie",
    "credential",
    "encryptionkey",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "signingkey",
    "token",
];
/// These are parts of harmless words, such as `author`, and so count only as a word of the key.
const CREDENTIAL_WORDS: [&str; 9] = ["auth", "cvc", "cvv", "jwt", "otp", "pass", "pin", "pwd", "totp"];

/// Such as `pay key: "bill", amount: 5`.
pub(super) fn of(name: &str, input: &Input) -> String {
    let mut text = name.to_owned();
    let scalars = input.iter().take(MAX_MEMBERS).filter(|(_, value)| !value.is_object() && !value.is_array());
    for (index, (key, value)) in scalars.enumerate() {
        if text.len() > MAX_CHARACTERS {
            text += ", …";
            break;
        }
        let shown = match value {
            _ if looks_like_credential(key) => "…".to_owned(),
            Value::String(string) => Value::from(cut(string, MAX_PART_CHARACTERS)).to_string(),
            other => other.to_string(),
        };
        let key = cut(key, MAX_PART_CHARACTERS).replace(char::is_control, " ");
        text.extend([if index == 0 { " " } else { ", " }, &key, ": ", &shown]);
    }
    text
}

pub(super) fn shortened(summary: String) -> String {
    if summary.len() <= MAX_CHARACTERS { summary } else { cut(&summary, MAX_CHARACTERS) }
}

/// A tool that words its own calls knows which part must not be cut, such as the end of a locator.
pub(super) fn bounded(own: String) -> String {
    cut(&own, MAX_OWN_CHARACTERS)
}

fn cut(text: &str, max_characters: usize) -> String {
    let mut starts = text.char_indices().map(|(start, _)| start).skip(max_characters - 1);
    match (starts.next(), starts.next()) {
        (Some(last), Some(_)) => format!("{}…", &text[..last]),
        _ => text.to_owned(),
    }
}

fn looks_like_credential(key: &str) -> bool {
    let mut words = String::new();
    let mut follows_lower_case = false;
    for character in key.chars().take(MAX_CHARACTERS) {
        if !character.is_ascii_alphabetic() || (follows_lower_case && character.is_ascii_uppercase()) {
            words.push(' ');
        }
        words.extend(character.is_ascii_alphabetic().then(|| character.to_ascii_lowercase()));
        follows_lower_case = character.is_ascii_lowercase();
    }
    if words.split(' ').any(|word| CREDENTIAL_WORDS.contains(&word)) {
        return true;
    }
    words.retain(|character| character != ' ');
    CREDENTIAL_PARTS.iter().any(|part| words.contains(part))
}
