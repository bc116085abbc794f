//! Names that JavaScript can write without quotes.

pub(crate) fn is_identifier_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$')
}

pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_identifier_part)
}

pub(crate) fn camel_case(name: &str, fallback: &str) -> String {
    let from_first_letter = name.trim_start_matches(|character: char| !character.is_ascii_alphabetic());
    let mut identifier = String::new();
    for word in from_first_letter.split(|character: char| !character.is_ascii_alphanumeric()) {
        if let Some((first, rest)) = word.split_at_checked(1) {
            identifier += &if identifier.is_empty() { first.to_ascii_lowercase() } else { first.to_ascii_uppercase() };
            identifier += rest;
        }
    }
    if identifier.is_empty() { fallback.to_owned() } else { identifier }
}
