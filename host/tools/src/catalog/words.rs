//! Splits names and prose into the terms that search compares.

use std::{collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};

const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "any", "are", "as", "at", "be", "by", "can", "do", "does", "for", "from", "how", "i", "if", "in",
    "into", "is", "it", "its", "me", "my", "of", "on", "or", "please", "s", "some", "that", "the", "their", "this",
    "to", "was", "what", "when", "which", "will", "with", "you", "your",
];

const SYNONYMS: &[&[&str]] = &[
    &["create", "make", "new", "add", "open"],
    &["delete", "remove", "erase", "drop"],
    &["update", "edit", "modify", "change"],
    &["get", "read", "fetch", "retrieve", "show", "load", "view"],
    &["search", "find", "lookup", "query"],
    &["write", "save", "store"],
    &["run", "execute"],
    &["move", "rename"],
    &["directory", "folder", "dir"],
    &["image", "picture", "photo"],
    &["email", "mail"],
    &["web", "website", "webpage", "site", "internet"],
    &["repository", "repo"],
    &["issue", "ticket", "bug"],
    &["database", "db"],
    &["send", "post"],
    &["reply", "respond", "answer"],
    &["multiple", "several", "many", "batch", "bulk"],
    &["user", "member", "person", "people"],
    &["relation", "relationship", "link", "connect"],
    &["place", "location", "venue"],
    &["elevation", "altitude", "height"],
    &["event", "meeting", "appointment"],
    &["task", "todo"],
];

/// Short forms, and the words that they stand for.
const ABBREVIATIONS: &[(&str, &str)] = &[
    ("pr", "pull request"),
    ("mr", "merge request"),
    ("dm", "direct message"),
    ("env", "environment"),
    ("config", "configuration"),
    ("doc", "document"),
    ("org", "organization"),
    ("info", "information"),
    ("msg", "message"),
];

/// The stems of the words in `text`. `getUser`, `get_user` and `get-user` all give `get` and `user`.
pub(super) fn terms(text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    for word in text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let mut parts = split_word(word);
        if parts.len() > 1 {
            // So that `github` finds `GitHub`.
            parts.push(word);
        }
        let lowered = parts.into_iter().map(str::to_lowercase);
        terms.extend(lowered.filter(|part| !STOP_WORDS.contains(&part.as_str())).map(|part| stem(&part)));
    }
    terms
}

/// The distinct terms of a query, with short forms spelled out as well.
pub(super) fn query_terms(query: &str) -> Vec<String> {
    let mut found = terms(query);
    for (short, long) in ABBREVIATIONS {
        if found.iter().any(|term| term == short) {
            found.extend(terms(long));
        }
    }
    found.sort();
    found.dedup();
    found
}

/// The terms that mean about the same as `term`.
pub(super) fn synonyms(term: &str) -> impl Iterator<Item = &'static str> {
    static GROUPS: LazyLock<HashMap<String, Vec<String>>> = LazyLock::new(|| {
        let group_of = |group: &[&str]| group.iter().map(|word| stem(word)).collect::<Vec<_>>();
        SYNONYMS.iter().flat_map(|group| group.iter().map(|word| (stem(word), group_of(group)))).collect()
    });
    GROUPS.get(term).into_iter().flatten().map(String::as_str).filter(move |other| *other != term)
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}

/// Splits at changes of case, and around ideographs, which are written without spaces.
fn split_word(word: &str) -> Vec<&str> {
    let is_ideograph = |character| matches!(character, '\u{3400}'..='\u{9FFF}');
    let characters: Vec<(usize, char)> = word.char_indices().collect();
    let mut parts = Vec::new();
    let mut start = 0;
    for pair in characters.windows(2) {
        let [(_, before), (at, here)] = *pair else { continue };
        let rest = &word[at + here.len_utf8()..];
        // `HTTPServer` has two words, and `URLs` one.
        let ends_acronym = rest.starts_with(char::is_lowercase) && rest != "s";
        if (here.is_uppercase() && (!before.is_uppercase() || ends_acronym))
            || is_ideograph(before)
            || is_ideograph(here)
        {
            parts.push(&word[start..at]);
            start = at;
        }
    }
    parts.push(&word[start..]);
    parts
}
