//! Finds the probabilities in a model's reply, be that JSON, a list or a table.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::QUESTIONS;

/// A question's name, with the list number before it, which must not pass for the previous answer's probability.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    let names = QUESTIONS.map(|(name, _)| format!("({})", name.replace('_', r"\\?[_ -]"))).join("|");
    Regex::new(&format!(r"(?im)(?:^[ \t|*]*\d+[.) |][ \t|*`]*)?\b(?:{names})\b")).expect("a valid pattern")
});
static VERDICT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(of |p\()?\b(yes|true|no|false)\b").expect("a valid pattern"));
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(-?(?:\d+(?:[.,]\d+)?|\.\d+)(?:[eE]-?\d+)?)( ?%)?").expect("a valid pattern"));

/// The `answers` in a choice of a chat completion, or the name of a question that it leaves open.
pub(super) fn read(choice: &Value) -> Result<Map<String, Value>, &'static str> {
    let content = &choice["message"]["content"];
    let text: String = match content.as_array() {
        Some(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        None => content.as_str().unwrap_or_default().into(),
    };
    let tokens = list(&choice["logprobs"]["content"]);
    let spelled: String = tokens.iter().map(spelling).collect();
    let (of_tokens, of_text) = (passages(&spelled), passages(&text));
    let answer = |(index, (name, _)): (usize, (&'static str, &str))| {
        let about_it = |passage: &&Passage<'_>| passage.question == index;
        let measured = of_tokens.iter().filter(about_it).find_map(|passage| passage.measured(tokens));
        let probability = measured.or_else(|| of_text.iter().filter(about_it).find_map(Passage::stated)).ok_or(name)?;
        Ok((name.to_owned(), json!({ "type": "boolean", "probabilityTrue": probability })))
    };
    QUESTIONS.into_iter().enumerate().map(answer).collect()
}

/// What follows a question's name.
struct Passage<'a> {
    question: usize,
    offset: usize,
    text: &'a str,
}

fn passages(reply: &str) -> Vec<Passage<'_>> {
    // A reasoning model's drafts are not its answer.
    let start = reply.rfind("</think>").or_else(|| reply.contains("<think>").then_some(reply.len())).unwrap_or(0);
    let names = NAME
        .captures_iter(&reply[start..])
        .filter_map(|found| Some((found.iter().skip(1).position(|group| group.is_some())?, found.get(0)?.range())));
    let names: Vec<_> = names.collect();
    let mut passages = Vec::new();
    for (index, (question, name)) in names.iter().enumerate() {
        let offset = start + name.end;
        let text = &reply[offset..names.get(index + 1).map_or(reply.len(), |(_, next)| start + next.start)];
        let end = ["}", "\n\n"].into_iter().filter_map(|end| text.find(end)).min().unwrap_or(text.len());
        passages.push(Passage { question: *question, offset, text: &text[..end] });
    }
    passages
}

impl Passage<'_> {
    /// Yes or no, and where in the reply it stands. The word in "probability of yes" is none.
    fn verdict(&self) -> Option<(bool, usize)> {
        let word = VERDICT.captures_iter(self.text).find(|found| found.get(1).is_none())?.get(2)?;
        Some((meaning(word.as_str())?, self.offset + word.start()))
    }

    fn stated(&self) -> Option<f64> {
        let found = NUMBER.captures(self.text)?;
        let number = found[1].replace(',', ".").parse::<f64>().ok()? / if found.get(2).is_some() { 100.0 } else { 1.0 };
        // "no, 0.9" can only be the model's confidence in its no.
        let is_of_no = number > 0.5 && matches!(self.verdict(), Some((false, _)));
        (0.0..=1.0).contains(&number).then_some(if is_of_no { 1.0 - number } else { number })
    }

    /// The share of yes among the candidates for the verdict's token.
    fn measured(&self, tokens: &[Value]) -> Option<f64> {
        let (_, at) = self.verdict()?;
        let mut end = 0;
        let chosen = tokens.iter().find(|token| {
            end += spelling(token).len();
            end > at
        })?;
        let others = list(&chosen["top_logprobs"]).iter().filter(|other| spelling(other) != spelling(chosen));
        let mass = |side| {
            let candidates = others.clone().chain([chosen]).filter(|token| meaning(spelling(token)) == Some(side));
            candidates.filter_map(|token| token["logprob"].as_f64()).map(f64::exp).reduce(|a, b| a + b)
        };
        let probability = match (mass(true), mass(false)) {
            (Some(yes), Some(no)) => yes / (yes + no),
            (Some(yes), None) => yes,
            (None, no) => 1.0 - no?,
        };
        probability.is_finite().then(|| probability.clamp(0.0, 1.0))
    }
}

fn meaning(token: &str) -> Option<bool> {
    match token.trim_matches(|c: char| !c.is_ascii_alphabetic()).to_ascii_lowercase().as_str() {
        "yes" | "true" => Some(true),
        "no" | "false" => Some(false),
        _ => None,
    }
}

fn spelling(token: &Value) -> &str {
    token["token"].as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}
