//! What global tools said beside their structured content. The next result quotes it, or says where it is kept.

use serde::Serialize;
use serde_json::Value;

use crate::saved::{MAX_REFERENCE_BYTES, SavedBy, SavedResults};
use codecell_tools::{text::json_bytes, tool::to_json};

const MAX_QUOTED_BYTES: usize = 600;
const MAX_KEPT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct ExtraContent {
    items: Vec<Item>,
    bytes: usize,
    /// How many calls' content found no room.
    dropped: usize,
}

#[derive(PartialEq, Serialize)]
struct Item {
    tool: String,
    content: Vec<Value>,
}

impl ExtraContent {
    pub fn add(&mut self, tool: String, content: Vec<Value>) {
        let item = Item { tool, content };
        let bytes = self.bytes + json_bytes(&item);
        match self.items.last() {
            Some(last) if *last == item => {}
            _ if bytes > MAX_KEPT_BYTES => self.dropped += 1,
            _ => {
                self.items.push(item);
                self.bytes = bytes;
            }
        }
    }

    pub fn take_warning(&mut self, results: &SavedResults) -> Option<String> {
        let Self { items, bytes, dropped } = std::mem::take(self);
        if items.is_empty() && dropped == 0 {
            return None;
        }
        let quote = |Item { tool, content }: &Item| {
            let texts: Option<Vec<_>> = content.iter().map(|block| block["text"].as_str()).collect();
            Some(format!("{tool} also said {:?}.", texts?.join("\n")))
        };
        let quotes = (bytes <= MAX_QUOTED_BYTES).then(|| items.iter().map(quote).collect::<Option<Vec<_>>>()).flatten();
        let kept = quotes.map(|quotes| quotes.join(" ")).unwrap_or_else(|| {
            let opening = format!("{} call(s), first {}, gave content beside the value", items.len(), items[0].tool);
            match results.save(to_json(&items), SavedBy::Host, MAX_REFERENCE_BYTES) {
                Ok(saved) => format!("{opening}: `await results.load({:?})` has it.", saved.id),
                Err(full) => format!("{opening}, which could not be kept. {full}"),
            }
        });
        let lost =
            format!(" What {dropped} call(s) gave beside the value was over the limit of 4 MiB, and is not kept.");
        Some(if dropped == 0 { kept } else { (kept + &lost).trim_start().into() })
    }
}
