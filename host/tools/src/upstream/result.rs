//! What the result of `tools/call` becomes.

use std::{borrow::Cow, cell::LazyCell, collections::BTreeMap};

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::{large_integers, message::Members, settings::Exposure};
use crate::{
    text::parse_json,
    tool::{CallError, Effect, Json, Notice, Outcome, Reply, RunLink, to_json},
};

/// The result of `tools/call`, without `_meta`. Blocks and structure stay the text that the server wrote.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    content: Vec<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct TextBlock<'a> {
    #[serde(borrow, rename = "type")]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

impl ToolResult {
    pub fn read(mut members: Members) -> serde_json::Result<Self> {
        // Servers written in Go send an empty list as `null`.
        let mut take = |name| members.remove(name).filter(|value| value.get() != "null");
        Ok(Self {
            content: take("content").map_or(Ok(Vec::new()), |blocks| serde_json::from_str(blocks.get()))?,
            structured_content: take("structuredContent"),
            is_error: take("isError").map(|flag| serde_json::from_str(flag.get())).transpose()?,
        })
    }

    /// Tells the run of all that the cell will not get as it came.
    pub async fn into_reply(self, name: &str, exposure: Exposure, link: &RunLink) -> Reply {
        let effect = if self.is_error == Some(true) { Effect::Refused } else { Effect::Done };
        if let Some(warning) = self.rounding_warning(name) {
            link.tell(Notice::Warning(warning)).await;
        }
        if exposure == Exposure::Namespace {
            return Reply::new(Ok(to_json(&self)), effect);
        }
        let blocks = self.extra_content();
        if !blocks.is_empty() {
            link.tell(Notice::ExtraContent { tool: name.to_owned(), blocks }).await;
        }
        Reply::new(self.into_outcome(name), effect)
    }

    fn rounding_warning(&self, name: &str) -> Option<String> {
        if let Some(structured) = &self.structured_content {
            return large_integers::warning(name, structured.get());
        }
        let candidates = self.content.iter().filter(|block| large_integers::may_be_in(block.get()));
        let mut json = candidates.filter_map(|block| text_of(block)).filter(|text| is_json(text));
        json.find_map(|text| large_integers::warning(name, &text))
    }

    /// The blocks that say more than the structured content, which is all that a global function resolves with.
    fn extra_content(&self) -> Vec<Value> {
        let Some(structured) = self.structured_content.as_ref().filter(|_| self.is_error != Some(true)) else {
            return Vec::new();
        };
        let whole = LazyCell::new(|| parse_json(structured.get()).unwrap_or_default());
        let is_repeat = |text: Cow<str>| {
            text == structured.get()
                || text.trim().is_empty()
                || parse_json(&text).is_ok_and(|value| holds(&whole, &value))
                || holds(&whole, &text.into())
        };
        let blocks = self.content.iter().filter(|block| !text_of(block).is_some_and(is_repeat));
        blocks.filter_map(|block| parse_json(block.get()).ok()).filter(|block| !holds(&whole, block)).collect()
    }

    /// What the global function `name` resolves or rejects with.
    fn into_outcome(self, name: &str) -> Outcome {
        let texts = self.content.iter().map(|block| text_of(block));
        if self.is_error == Some(true) {
            let text = texts.flatten().collect::<Vec<_>>().join("\n");
            return Err(CallError::tool(match self.structured_content {
                _ if !text.trim().is_empty() => text,
                Some(details) => format!("{name} failed: {details}"),
                None => format!("{name} failed, and its server gave no reason"),
            }));
        }
        if let Some(value) = self.structured_content {
            return Ok(value);
        }
        Ok(match texts.collect::<Option<Vec<_>>>() {
            Some(texts) => to_json(&texts.join("\n")),
            None => to_json(&BTreeMap::from([("content", &self.content)])),
        })
    }
}

fn text_of(block: &RawValue) -> Option<Cow<'_, str>> {
    let block = serde_json::from_str::<TextBlock>(block.get()).ok()?;
    (block.kind == "text").then_some(block.text)
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// SDKs wrap a plain value or a list in an object, and repeat each item as a block.
fn holds(whole: &Value, part: &Value) -> bool {
    let in_list = |list: &Value| list == part || list.as_array().is_some_and(|items| items.contains(part));
    in_list(whole) || whole.as_object().is_some_and(|members| members.values().any(in_list))
}
