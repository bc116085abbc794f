//! What a server offers, and what each tool's entry in its list says.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use super::{
    client::Client, error::RequestError, handshake::Offer, header_parameters::HeaderParameters, transport::Transport,
};
use crate::{catalog::ToolDefinition, tool::Json};

#[derive(Serialize, Deserialize)]
pub(super) struct Listing {
    pub offer: Offer,
    /// Whether calls repeat some of their arguments in headers.
    pub uses_headers: bool,
    pub tools: Vec<Json>,
}

impl PartialEq for Listing {
    fn eq(&self, other: &Self) -> bool {
        let are_tools_equal = self.tools.iter().map(|tool| tool.get()).eq(other.tools.iter().map(|tool| tool.get()));
        self.offer == other.offer && self.uses_headers == other.uses_headers && are_tools_equal
    }
}

impl Listing {
    pub async fn fetch(client: &Client, offer: &Offer) -> Result<Self, RequestError> {
        let tools = match client.list("tools").await {
            Err(RequestError::Refused(_) | RequestError::RateLimited(_) | RequestError::Other(_))
                if !offer.has_tools =>
            {
                Vec::new()
            }
            listed => listed?,
        };
        let uses_headers = client.is_stateless() && matches!(client.transport, Transport::Http(_));
        Ok(Self { offer: offer.clone(), uses_headers, tools })
    }
}

/// What a call to one tool needs besides its arguments.
#[derive(Default)]
pub(super) struct CallRules {
    pub needs_task: bool,
    pub header_parameters: HeaderParameters,
}

pub(super) struct ListedTool {
    pub definition: ToolDefinition,
    pub needs_task: bool,
    /// It serves the page of an MCP app, and is not for a model.
    pub is_for_app: bool,
}

/// Reads each field on its own, so that one which is odd or too deep costs only itself.
pub(super) fn read_tool(server: &str, listing: &RawValue) -> Option<ListedTool> {
    let fields: HashMap<String, &RawValue> = serde_json::from_str(listing.get()).ok()?;
    let name: String = serde_json::from_str(fields.get("name")?.get()).ok()?;
    let field = |key: &str| {
        serde_json::from_str::<Option<Value>>(fields.get(key)?.get())
            .inspect_err(|error| tracing::warn!("MCP server {server:?}: the {key} of {name:?} is ignored: {error}"))
            .ok()?
    };
    let text = |value: Option<Value>| Some(value?.as_str()?.to_owned());
    let hints = field("annotations").unwrap_or_default();
    let is_read_only = hints["readOnlyHint"] == true;
    let needs_task = field("execution").is_some_and(|execution| execution["taskSupport"] == "required");
    let meta = field("_meta").unwrap_or_default();
    let is_for_app = meta["ui"]["visibility"].as_array().is_some_and(|viewers| !viewers.contains(&json!("model")));
    let definition = ToolDefinition {
        label: text(field("title").or_else(|| hints.get("title").cloned())),
        description: text(field("description")).unwrap_or_default(),
        input_schema: field("inputSchema").unwrap_or_else(|| json!({ "type": "object" })),
        output_schema: field("outputSchema"),
        is_repeatable: is_read_only || hints["idempotentHint"] == true,
        is_read_only,
        name,
    };
    Some(ListedTool { definition, needs_task, is_for_app })
}
