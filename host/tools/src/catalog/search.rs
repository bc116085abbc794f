//! `catalog.search`: exact names first, then BM25, fused with a model's ranking if there is one.

use std::{collections::HashSet, sync::Arc};

use codecell_js::strings::clip_utf16;

use super::{Catalog, CatalogTool, Embeddings, bm25::Index, words};

const MAX_QUERY_UNITS: usize = 4096;
/// A model of this kind reads little more.
const MAX_EMBEDDED_UNITS: usize = 1000;
/// What BM25's score counts for, beside a similarity in standard deviations from the mean.
const BM25_WEIGHT: f64 = 6.0;
/// In a longer query, a word that is also a tool's name is there by chance.
const MAX_WORDS_AROUND_PLAIN_NAME: usize = 4;

impl Catalog {
    /// The callable names of the best matches, best first.
    pub fn search(&self, query: &str, limit: usize) -> Vec<&str> {
        let query = clip_utf16(query.trim(), MAX_QUERY_UNITS);
        let found = self.exact_matches(query).unwrap_or_else(|| self.ranked(query, None));
        found.into_iter().take(limit).map(|entry| entry.callable_name.as_str()).collect()
    }

    /// [`Self::search`] with a model's help. If that fails, a warning comes with the plain result.
    pub async fn search_with(&self, model: &Arc<Embeddings>, query: &str, limit: usize) -> (Vec<&str>, Option<String>) {
        let query = clip_utf16(query.trim(), MAX_QUERY_UNITS);
        if self.entries.is_empty() || self.exact_matches(query).is_some() {
            return (self.search(query, limit), None);
        }
        let similarities = model.similarities(clip_utf16(query, MAX_EMBEDDED_UNITS), self.search_texts()).await;
        let found = self.ranked(query, similarities.as_deref().ok()).into_iter().take(limit);
        let warning =
            similarities.err().map(|cause| format!("The search used words alone: search.embeddings {cause}."));
        (found.map(|entry| entry.callable_name.as_str()).collect(), warning)
    }

    /// What a model is given of each entry.
    pub fn search_texts(&self) -> &Arc<[String]> {
        let text = |entry: &Arc<CatalogTool>| {
            let text = format!("{}: {}", words::spaced(&entry.definition.name), entry.definition.description);
            clip_utf16(&text, MAX_EMBEDDED_UNITS).to_owned()
        };
        self.search_texts.get_or_init(|| self.entries.iter().map(text).collect())
    }

    /// Present if the query needs no ranking.
    fn exact_matches(&self, query: &str) -> Option<Vec<&CatalogTool>> {
        let mut found = self.globals_named(|name| name == query);
        if found.is_empty() {
            let lowered = query.to_lowercase();
            found = self.globals_named(|name| name.to_lowercase() == lowered);
        }
        (query.is_empty() || !found.is_empty()).then_some(found)
    }

    fn globals_named(&self, matches: impl Fn(&str) -> bool) -> Vec<&CatalogTool> {
        let mut found: Vec<&CatalogTool> =
            self.globals().filter(|entry| matches(&entry.callable_name) || matches(&entry.definition.name)).collect();
        found.sort_by_key(|entry| !entry.is_built_in());
        found
    }

    fn ranked(&self, query: &str, similarities: Option<&[f64]>) -> Vec<&CatalogTool> {
        let mut scores = self.search_index.get_or_init(|| Index::new(self)).scores(query);
        if let Some(similarities) = similarities {
            fuse(&mut scores, similarities);
        }
        let mut mentions: HashSet<&str> = query
            .split(|character: char| character.is_whitespace() || ",;:()[]{}\"'`?!|".contains(character))
            .map(|word| word.trim_end_matches('.'))
            .filter(|word| !word.is_empty())
            .collect();
        mentions.insert(query);
        let mut found: Vec<(Mention, f64, &CatalogTool)> = (self.entries.iter().zip(scores))
            .filter(|(entry, _)| entry.operation().is_none())
            .map(|(entry, score)| {
                (Mention::of(entry, query, &mentions), score.min(score * score_weight(entry)), &**entry)
            })
            .filter(|(mention, score, _)| *mention != Mention::None || *score > 0.0 || similarities.is_some())
            .collect();
        found.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        found.into_iter().map(|(_, _, entry)| entry).collect()
    }
}

/// Models differ in the range of their similarities, so each is measured against the others for the same query.
fn fuse(scores: &mut [f64], similarities: &[f64]) {
    let count = similarities.len() as f64;
    let mean = similarities.iter().sum::<f64>() / count;
    let deviation = (similarities.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
    for (score, similarity) in scores.iter_mut().zip(similarities) {
        *score = BM25_WEIGHT * *score + (similarity - mean) / deviation.max(1e-6);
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
            Some(name) if !name.chars().all(char::is_lowercase) => Self::Identifier,
            Some(_) if query.split_whitespace().count() <= MAX_WORDS_AROUND_PLAIN_NAME => Self::PlainWord,
            _ => Self::None,
        }
    }
}
