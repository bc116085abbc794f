//! Splits names and prose into the terms that search compares.

use std::{collections::HashMap, sync::LazyLock};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

/// In order.
const STOP_WORDS: &[&str] = &[
    "a", "about", "all", "also", "am", "an", "and", "any", "are", "as", "at", "be", "been", "but", "by", "can",
    "could", "d", "did", "do", "does", "for", "from", "give", "had", "has", "have", "he", "hello", "help", "her",
    "here", "hey", "hi", "him", "his", "how", "i", "if", "in", "into", "is", "it", "its", "just", "know", "like", "ll",
    "looking", "m", "may", "me", "might", "my", "need", "not", "of", "on", "or", "our", "please", "provide", "re", "s",
    "she", "should", "so", "some", "t", "tell", "than", "that", "the", "their", "them", "then", "there", "these",
    "they", "this", "those", "to", "too", "us", "ve", "very", "want", "was", "we", "were", "what", "when", "where",
    "which", "who", "why", "will", "with", "would", "you", "your",
];

const SYNONYMS: &[&[&str]] = &[
    &["create", "make", "new", "add", "open"],
    &["update", "edit", "modify", "change"],
    &["get", "read", "fetch", "retrieve", "show", "load", "view"],
    &["write", "save", "store"],
    &["directory", "folder", "dir"],
    &["web", "website", "webpage", "site", "internet"],
    &["repository", "repo"],
    &["relation", "relationship", "link", "connect"],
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
    // Full-width letters, half-width kana and decomposed syllables become the usual ones.
    let normal = (!text.is_ascii()).then(|| text.nfkc().collect::<String>());
    let mut terms = Vec::new();
    for word in words(normal.as_deref().unwrap_or(text)) {
        let mut parts = split_word(word);
        if parts.len() > 1 && !word.contains(is_unspaced) {
            // So that `github` finds `GitHub`.
            parts.push(word);
        }
        for part in parts.into_iter().map(str::to_lowercase) {
            if part.starts_with(is_unspaced) {
                terms.extend(pieces(&part));
            } else if STOP_WORDS.binary_search(&part.as_str()).is_err() {
                terms.push(stem(&part));
            }
        }
    }
    terms
}

/// A name as words: `get user` for `getUser`.
pub(super) fn spaced(name: &str) -> String {
    words(name).flat_map(split_word).collect::<Vec<_>>().join(" ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn is_ideograph(character: char) -> bool {
    matches!(character, '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{323AF}')
}

/// Chinese and Japanese have no spaces between words, and Korean has none before a word's particles.
fn is_unspaced(character: char) -> bool {
    is_ideograph(character) || matches!(character, '\u{3005}' | '\u{3040}'..='\u{30FF}' | '\u{AC00}'..='\u{D7AF}')
}

/// Each pair of neighbours, and each character that may be a word by itself.
fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    let may_be_word = |(index, character): &(usize, &char)| {
        is_ideograph(**character) || (*index == 0 && (characters.len() == 1 || **character >= '\u{AC00}'))
    };
    let singles = characters.iter().enumerate().filter(may_be_word).map(|(_, character)| character.to_string());
    characters.windows(2).map(String::from_iter).chain(singles).collect()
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

/// Splits at changes of case, and where a script without spaces begins or ends.
fn split_word(word: &str) -> Vec<&str> {
    let characters: Vec<(usize, char)> = word.char_indices().collect();
    let mut parts = Vec::new();
    let mut start = 0;
    for pair in characters.windows(2) {
        let [(_, before), (at, here)] = *pair else { continue };
        let rest = &word[at + here.len_utf8()..];
        // `HTTPServer` has two words, and `URLs` one.
        let ends_acronym = rest.starts_with(char::is_lowercase) && rest != "s";
        if (here.is_uppercase() && (!before.is_uppercase() || ends_acronym)) || is_unspaced(before) != is_unspaced(here)
        {
            parts.push(&word[start..at]);
            start = at;
        }
    }
    parts.push(&word[start..]);
    parts
}
