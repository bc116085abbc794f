//! `callTool`: runs a tool that the page declares through WebMCP.

use std::time::Duration;

use serde_json::{Value, json};

use crate::args::Args;
use crate::error::{Result, within};
use crate::page::{Details, plain_value};
use crate::tabs::Tab;

pub(crate) struct ToolCall {
    name: String,
    input: Value,
    timeout: Duration,
}

impl ToolCall {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let name = args.string("name")?.ok_or_else(|| args.invalid("`callTool` needs a name from `page.tools()`."))?;
        let input = args.get("input").cloned().unwrap_or_else(|| json!({}));
        if !input.is_object() {
            return Err(args.invalid("The input of a page's tool must be an object."));
        }
        Ok(Self { name: name.into(), input, timeout: super::long_timeout(args)? })
    }

    pub async fn run(&self, tab: &Tab) -> Result<Details> {
        within(self.timeout, tab.tools.call(tab, &self.name, &self.input)).await.map(plain_value)
    }
}
