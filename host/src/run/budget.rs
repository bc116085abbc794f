//! Fits a run's output, value and error into `maxOutputBytes`, which they share over all of its results.

use codecell_runtime::protocol::Clipped;
use serde_json::{Value, json, value::RawValue};

use crate::{
    saved::{MAX_REFERENCE_BYTES, SavedResults},
    text::{json_bytes, prefix_within},
};

const OUTPUT_GUIDANCE: &str = "The output was cut. Print less: filter or summarise in the cell.";
const VALUE_GUIDANCE: &str = "The value was cut. Return less: filter, slice or summarise in the cell.";
const REFERENCE_GUIDANCE: &str =
    "Too large to show, so it was saved. In another cell, `await results.load(id)` and return a part.";

pub(super) struct Budget {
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
            self.fresh.push(serde_json::from_str(&item.text)?);
        }
        Ok(())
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

    /// What the output leaves, and at least half.
    fn room_for_ending(&self) -> usize {
        self.limit.saturating_sub(self.output_bytes()).max(self.limit / 2)
    }

    pub fn fit_value(&self, value: Clipped, results: &SavedResults) -> serde_json::Result<Value> {
        let (room, total_bytes) = (self.room_for_ending(), value.total_bytes.max(value.text.len()));
        if total_bytes <= room {
            return serde_json::from_str(&value.text);
        }
        let cut = marker(&value.text, total_bytes, VALUE_GUIDANCE, room);
        if !value.is_whole() || !value.text.starts_with(['[', '{']) {
            return Ok(cut);
        }
        let mut saved = json!({ "truncated": true, "reference": 0, "guidance": REFERENCE_GUIDANCE });
        let reference_bytes = room.saturating_sub(json_bytes(&saved)).min(MAX_REFERENCE_BYTES);
        let Ok(reference) = results.save(RawValue::from_string(value.text)?, reference_bytes) else { return Ok(cut) };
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
