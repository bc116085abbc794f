//! Fits a run's output, value and error into `maxOutputBytes`, which they share over all of its results.

use codecell_runtime::protocol::Clipped;
use serde_json::{Value, json, value::RawValue};

use crate::saved::{MAX_REFERENCE_BYTES, SavedBy, SavedResults};
use codecell_tools::text::{json_bytes, parse_json, prefix_within};

const OUTPUT_GUIDANCE: &str = "The output was cut. Print less: filter or summarise in the cell.";
const VALUE_GUIDANCE: &str = "The value was cut. Return less: filter, slice or summarise in the cell.";
const REFERENCE_GUIDANCE: &str =
    "Too large to show, so it was saved. In another cell, `await results.load(id)` and return a part.";

pub struct Budget {
    limit: usize,
    /// The start of the JSON array of all the run's output.
    prefix: String,
    /// The size of all of that array, but for its closing bracket.
    open_bytes: usize,
    /// Items that no result has carried yet. They are kept only while everything fits.
    fresh: Vec<Value>,
    has_news: bool,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, prefix: String::new(), open_bytes: 0, fresh: Vec::new(), has_news: false }
    }

    fn output_bytes(&self) -> usize {
        if self.open_bytes == 0 { 0 } else { self.open_bytes.saturating_add(1) }
    }

    pub fn push(&mut self, item: &Clipped) -> serde_json::Result<()> {
        if self.prefix.len() == self.open_bytes && self.open_bytes < self.limit {
            self.prefix.push(if self.open_bytes == 0 { '[' } else { ',' });
            self.prefix.push_str(&item.text[..item.text.floor_char_boundary(self.limit)]);
        }
        self.open_bytes = self.open_bytes.saturating_add(item.total_bytes.max(item.text.len())).saturating_add(1);
        self.has_news = true;
        if self.output_bytes() <= self.limit {
            self.fresh.push(parse_json(&item.text)?);
        }
        Ok(())
    }

    /// Whether there is output that no result has carried.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    /// The output for a result whose value or error takes `other_bytes`.
    pub fn take_output(&mut self, other_bytes: usize) -> Vec<Value> {
        let (fresh, has_news) = (std::mem::take(&mut self.fresh), std::mem::take(&mut self.has_news));
        let room = self.limit.saturating_sub(other_bytes);
        if !has_news || self.output_bytes() <= room {
            return fresh;
        }
        let brackets = 2;
        vec![marker(&self.prefix, self.output_bytes(), OUTPUT_GUIDANCE, room.saturating_sub(brackets))]
    }

    /// All of the run's output, as one result would carry it.
    pub fn all_output(&self, other_bytes: usize) -> Vec<Value> {
        let whole = (self.output_bytes() <= self.limit).then(|| parse_json(&format!("{}]", self.prefix)));
        let fresh = if let Some(Ok(Value::Array(items))) = whole { items } else { Vec::new() };
        Self { prefix: self.prefix.clone(), fresh, has_news: self.open_bytes > 0, ..*self }.take_output(other_bytes)
    }

    /// Whether an ending of `other_bytes`, before any cut, and the output are too much together.
    pub fn overflows_with(&self, other_bytes: usize) -> bool {
        self.output_bytes().saturating_add(other_bytes) > self.limit
    }

    /// What the output leaves, and at least half.
    fn room_for_ending(&self) -> usize {
        self.limit.saturating_sub(self.output_bytes()).max(self.limit / 2)
    }

    pub fn fit_value(&self, value: Clipped, results: &SavedResults) -> serde_json::Result<Value> {
        let (room, total_bytes) = (self.room_for_ending(), value.total_bytes.max(value.text.len()));
        if total_bytes <= room {
            return parse_json(&value.text);
        }
        let cut = marker(&value.text, total_bytes, VALUE_GUIDANCE, room);
        let whole = value.is_whole().then_some(value.text).and_then(|text| RawValue::from_string(text).ok());
        let Some(json) = whole else { return Ok(cut) };
        if json.get().starts_with('"') {
            let Ok(reference) = results.save(json.clone(), SavedBy::Host, 0) else { return Ok(cut) };
            let guidance = format!(
                "The value was cut. In another cell, `await results.load('{}')` gives all of it.",
                reference.id
            );
            return Ok(marker(json.get(), total_bytes, &guidance, room));
        }
        let mut saved = json!({ "truncated": true, "reference": 0, "guidance": REFERENCE_GUIDANCE });
        let reference_bytes = room.saturating_sub(json_bytes(&saved)).min(MAX_REFERENCE_BYTES);
        let Ok(reference) = results.save(json, SavedBy::Host, reference_bytes) else { return Ok(cut) };
        saved["reference"] = json!(reference);
        Ok(saved)
    }

    pub fn fit_error(&self, error: Clipped) -> String {
        let room = self.room_for_ending();
        if error.is_whole() && json_bytes(&error.text) <= room {
            return error.text;
        }
        let total_bytes = error.total_bytes.max(error.text.len());
        let note = |omitted: usize| format!("… [truncated: {omitted} more bytes]");
        let start = prefix_within(&error.text, room.saturating_sub(json_bytes(&note(total_bytes))));
        format!("{start}{}", note(total_bytes - start.len()))
    }
}

/// Stands for JSON of `total_bytes` that begins with `start`, in at most `room` bytes.
fn marker(start: &str, total_bytes: usize, guidance: &str, room: usize) -> Value {
    let with = |prefix: &str| json!({ "truncated": true, "omittedBytes": total_bytes - prefix.len(), "guidance": guidance, "prefix": prefix });
    with(prefix_within(start, room.saturating_sub(json_bytes(&with("")))))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// Characters of every width, in UTF-8 and once escaped.
    fn text(max: usize) -> impl Strategy<Value = String> {
        let character = prop::sample::select(vec!['a', '"', '\\', '\n', '\u{1}', '\u{7f}', 'é', '語', '🙂']);
        prop::collection::vec(character, 0..max).prop_map(String::from_iter)
    }

    /// As a worker sends it: no more than could be shown or saved.
    fn clipped(text: &str, max_bytes: usize) -> Clipped {
        Clipped { text: text[..text.floor_char_boundary(max_bytes)].to_owned(), total_bytes: text.len() }
    }

    fn assert_marks(marker: &Value, whole: &str) {
        let prefix = marker["prefix"].as_str().unwrap();
        assert!(!prefix.is_empty() && whole.starts_with(prefix), "{marker}");
        assert_eq!(marker["omittedBytes"], whole.len() - prefix.len());
    }

    /// Prints each part and takes a result after all but the last. Gives the items that were printed, and shown.
    fn print(budget: &mut Budget, parts: &[Vec<String>]) -> (Vec<Value>, Vec<Value>) {
        let (mut printed, mut shown) = (Vec::new(), Vec::new());
        for (index, part) in parts.iter().enumerate() {
            for text in part {
                let item = json!({ "type": "text", "text": text });
                budget.push(&clipped(&item.to_string(), budget.limit)).unwrap();
                printed.push(item);
            }
            if index + 1 < parts.len() {
                take(budget, 0, &printed, &mut shown);
            }
        }
        (printed, shown)
    }

    /// Checks the output of one result, whose value or error takes `other_bytes`.
    fn take(budget: &mut Budget, other_bytes: usize, printed: &[Value], shown: &mut Vec<Value>) {
        let (output, whole) = (budget.take_output(other_bytes), json!(printed).to_string());
        if output.first().is_some_and(|item| item["truncated"] == true) {
            assert!(whole.len() + other_bytes > budget.limit, "output that fits was cut");
            assert_marks(&output[0], &whole);
            assert!(output.len() == 1 && json_bytes(&output) + other_bytes <= budget.limit);
            *shown = printed.to_vec();
        } else {
            assert!(output.is_empty() || whole.len() + other_bytes <= budget.limit);
            shown.extend(output);
            assert_eq!(shown, printed);
        }
    }

    fn parts() -> impl Strategy<Value = Vec<Vec<String>>> {
        prop::collection::vec(prop::collection::vec(prop_oneof![4 => text(60), 1 => text(900)], 0..4), 1..4)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn output_and_value_share_the_budget(limit in 1024..3000_usize, parts in parts(), text in text(1500), nested: bool) {
            let (mut budget, results) = (Budget::new(limit), SavedResults::new(3000));
            let (printed, mut shown) = print(&mut budget, &parts);
            let value = if nested { json!({ text.clone(): [1] }) } else { json!(text) };
            let whole = value.to_string();
            let fitted = budget.fit_value(clipped(&whole, 3000), &results).unwrap();
            if fitted != value {
                prop_assert!(whole.len() > limit / 2 && whole.len() + json_bytes(&printed) > limit);
                match fitted["reference"]["id"].as_str() {
                    Some(id) => prop_assert_eq!(results.load(id).unwrap().to_string(), whole),
                    None => {
                        prop_assert!(!nested || whole.len() > 3000, "a value that could be saved was not");
                        assert_marks(&fitted, &whole);
                    }
                }
            }
            prop_assert!(json_bytes(&fitted) <= limit);
            take(&mut budget, json_bytes(&fitted), &printed, &mut shown);
        }

        #[test]
        fn output_and_error_share_the_budget(limit in 1024..3000_usize, parts in parts(), error in text(1500)) {
            let mut budget = Budget::new(limit);
            let (printed, mut shown) = print(&mut budget, &parts);
            let fitted = budget.fit_error(clipped(&error, limit));
            if fitted != error {
                prop_assert!(json_bytes(&error) > limit / 2);
                let (start, note) = fitted.split_once('…').unwrap();
                prop_assert!(!start.is_empty() && error.starts_with(start));
                prop_assert_eq!(note, format!(" [truncated: {} more bytes]", error.len() - start.len()));
            }
            prop_assert!(json_bytes(&fitted) <= limit);
            take(&mut budget, json_bytes(&fitted), &printed, &mut shown);
        }
    }
}
