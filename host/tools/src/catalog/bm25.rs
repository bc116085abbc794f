//! Scores each tool by the words that it shares with a query.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use serde_json::Value;

use super::{Catalog, CatalogTool, ConfiguredServer, Place, words};

const NAME_WEIGHT: f64 = 3.0;
const PARAMETER_WEIGHT: f64 = 0.5;
const INSTRUCTIONS_WEIGHT: f64 = 0.3;
const SYNONYM_WEIGHT: f64 = 0.8;
/// BM25's usual constants: how fast repeats stop counting, and how much a long text is discounted.
const K1: f64 = 1.2;
const B: f64 = 0.75;

pub(super) struct Index {
    /// For each term, the positions of the entries that have it, and what it adds to their scores.
    postings: HashMap<String, Vec<(usize, f64)>>,
    entry_count: usize,
}

impl Index {
    pub fn new(catalog: &Catalog) -> Self {
        let entries = &catalog.entries;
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
        let mut index = Self { postings: postings.collect(), entry_count: entries.len() };
        catalog.configured.iter().for_each(|server| index.add_instructions(server, entries));
        index
    }

    /// A server's instructions count a little for each of its tools, and make no tool's own words less telling.
    fn add_instructions(&mut self, server: &ConfiguredServer, entries: &[Arc<CatalogTool>]) {
        let terms: HashSet<_> = words::terms(&server.instructions).into_iter().collect();
        if terms.is_empty() {
            return;
        }
        let is_member = |position: &usize| entries[*position].id.server.as_ref() == Some(&server.name);
        let members: Vec<_> = (0..entries.len()).filter(is_member).collect();
        for term in terms {
            let holders = self.postings.entry(term).or_default();
            let spread = (holders.len() + members.len()).min(entries.len());
            let rarity = ((entries.len() as f64 + 1.0) / (spread as f64 + 0.5)).ln();
            holders.extend(members.iter().map(|position| (*position, INSTRUCTIONS_WEIGHT * rarity / (1.0 + K1))));
        }
    }

    /// For each entry, the mean over the query's terms.
    pub fn scores(&self, query: &str) -> Vec<f64> {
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
        let mut totals = vec![0.0; self.entry_count];
        for (position, score) in meanings.into_values().flatten() {
            totals[position] += score / terms.len() as f64;
        }
        totals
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
        Place::Cell { cell, .. } => parameters = words::terms(&cell.input_type),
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
