//! `catalog.search`: exact names first, then BM25 over each tool's words.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use codecell_js::strings::clip_utf16;

use super::{Catalog, CatalogTool, Place, words};

const MAX_QUERY_UNITS: usize = 4096;
const NAME_WEIGHT: f64 = 3.0;
const PARAMETER_WEIGHT: f64 = 0.5;
const SYNONYM_WEIGHT: f64 = 0.8;
/// BM25's usual constants: how fast repeats stop counting, and how much a long text is discounted.
const K1: f64 = 1.2;
const B: f64 = 0.75;

impl Catalog {
    /// The callable names of the best matches, best first.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&str> {
        let query = clip_utf16(query.trim(), MAX_QUERY_UNITS);
        if query.is_empty() {
            return Vec::new();
        }
        let mut found = self.globals_named(|name| name == query);
        if found.is_empty() {
            let lowered = query.to_lowercase();
            found = self.globals_named(|name| name.to_lowercase() == lowered);
        }
        if found.is_empty() {
            found = self.ranked(query);
        }
        found.into_iter().take(limit).map(|entry| entry.callable_name.as_str()).collect()
    }

    fn globals_named(&self, matches: impl Fn(&str) -> bool) -> Vec<&CatalogTool> {
        let mut found: Vec<&CatalogTool> =
            self.globals().filter(|entry| matches(&entry.callable_name) || matches(&entry.definition.name)).collect();
        found.sort_by_key(|entry| !entry.is_built_in());
        found
    }

    fn ranked(&self, query: &str) -> Vec<&CatalogTool> {
        let scores = self.search_index.get_or_init(|| Index::new(&self.entries)).scores(query);
        let mut mentions: HashSet<&str> = query
            .split(|character: char| character.is_whitespace() || ",;:()[]{}\"'`?!|".contains(character))
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| !word.is_empty())
            .collect();
        mentions.insert(query);
        let mut found: Vec<(Mention, f64, &CatalogTool)> = (self.entries.iter().zip(scores))
            .filter(|(entry, _)| entry.operation().is_none())
            .map(|(entry, score)| (Mention::of(entry, query, &mentions), score * score_weight(entry), &**entry))
            .filter(|(mention, score, _)| *mention != Mention::None || *score > 0.0)
            .collect();
        found.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        found.into_iter().map(|(_, _, entry)| entry).collect()
    }
}

/// A tool that says it is deprecated gives way to its successor.
fn score_weight(entry: &CatalogTool) -> f64 {
    let description = &entry.definition.description;
    if description.contains("DEPRECATED") || description.contains("Deprecated") { 0.5 } else { 1.0 }
}

/// How surely a query names a tool, surest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    WholeQuery,
    WholeQueryInAnyCase,
    /// A name such as `read_file`, which is no accident in a sentence.
    Identifier,
    /// A name such as `read`.
    PlainWord,
    None,
}

impl Mention {
    fn of(entry: &CatalogTool, query: &str, mentions: &HashSet<&str>) -> Self {
        let names = [entry.callable_name.as_str(), &entry.definition.name, entry.method()];
        match names.into_iter().find(|name| mentions.contains(name)) {
            _ if entry.callable_name == query => Self::WholeQuery,
            _ if entry.callable_name.eq_ignore_ascii_case(query) => Self::WholeQueryInAnyCase,
            Some(name) if name.chars().all(char::is_lowercase) => Self::PlainWord,
            Some(_) => Self::Identifier,
            None => Self::None,
        }
    }
}

pub(super) struct Index {
    /// For each term, the positions of the entries that have it, and what it adds to their scores.
    postings: HashMap<String, Vec<(usize, f64)>>,
    entry_count: usize,
}

impl Index {
    fn new(entries: &[Arc<CatalogTool>]) -> Self {
        let documents: Vec<_> = entries.iter().map(|entry| fields(entry)).collect();
        let count = entries.len() as f64;
        let mut frequencies: HashMap<&str, BTreeMap<usize, f64>> = HashMap::new();
        // Each field is measured against its own average, so a long description does not dilute a name.
        for (field, weight) in [NAME_WEIGHT, 1.0, PARAMETER_WEIGHT].into_iter().enumerate() {
            let lengths = documents.iter().map(|fields| fields[field].len()).filter(|length| *length > 0);
            let average = lengths.clone().sum::<usize>() as f64 / lengths.count() as f64;
            for (position, fields) in documents.iter().enumerate() {
                let share = weight / (1.0 - B + B * fields[field].len() as f64 / average);
                for term in &fields[field] {
                    *frequencies.entry(term).or_default().entry(position).or_default() += share;
                }
            }
        }
        let postings = frequencies.iter().map(|(&term, holders)| {
            // A rare word for a common meaning tells no more than the common word.
            let alike = words::synonyms(term).filter_map(|other| frequencies.get(other)).chain([holders]);
            let spread = alike.flat_map(BTreeMap::keys).collect::<HashSet<_>>().len();
            let rarity = ((count + 1.0) / (spread as f64 + 0.5)).ln();
            let scored =
                holders.iter().map(|(&position, &frequency)| (position, rarity * frequency / (frequency + K1)));
            (term.to_owned(), scored.collect())
        });
        Self { postings: postings.collect(), entry_count: entries.len() }
    }

    fn scores(&self, query: &str) -> Vec<f64> {
        // Words of one meaning count once for a tool, by the best of them and their synonyms.
        let mut meanings: BTreeMap<&str, HashMap<usize, f64>> = BTreeMap::new();
        let terms = words::query_terms(query);
        for term in &terms {
            let variants = || words::synonyms(term).map(|other| (other, SYNONYM_WEIGHT)).chain([(&**term, 1.0)]);
            let best = meanings.entry(variants().map(|(variant, _)| variant).min().unwrap_or(term)).or_default();
            for (variant, weight) in variants() {
                for (position, score) in self.postings.get(variant).into_iter().flatten() {
                    let kept = best.entry(*position).or_default();
                    *kept = kept.max(weight * score);
                }
            }
        }
        let mut totals = vec![(0.0, 0.0); self.entry_count];
        for (position, score) in meanings.into_values().flatten() {
            totals[position] = (totals[position].0 + score, totals[position].1 + 1.0);
        }
        // One rare word must not outweigh a tool that answers the whole query.
        totals.into_iter().map(|(score, matched)| score * matched).collect()
    }
}

/// The terms of a tool's names, of its description, and of its parameters.
fn fields(entry: &CatalogTool) -> [Vec<String>; 3] {
    let definition = &entry.definition;
    let mut names = format!("{} {}", definition.name, definition.label.as_deref().unwrap_or_default());
    let mut parameters = Vec::new();
    match &entry.place {
        Place::Global { .. } => parameter_terms(&definition.input_schema, &mut parameters),
        Place::Method { server, .. } => names = format!("{names} {server}"),
        Place::Operation { .. } => return Default::default(),
    }
    let mut names = words::terms(&names);
    names.sort();
    names.dedup();
    [names, words::terms(&definition.description), parameters]
}

fn parameter_terms(schema: &Value, terms: &mut Vec<String>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        terms.extend(words::terms(name));
        terms.extend(words::terms(property["description"].as_str().unwrap_or_default()));
        parameter_terms(property, terms);
    }
    let branches = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    branches.chain(schema.get("items")).for_each(|inner| parameter_terms(inner, terms));
}
