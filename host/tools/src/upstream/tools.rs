//! A server's tools, resources and prompts as catalog tools, and what their results become.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use futures::future::BoxFuture;
use rmcp::model::ServerCapabilities;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use sha2::{Digest, Sha256};

use super::{client::Client, error::RequestError, handle::ServerHandle, message::Members};
use crate::{
    catalog::{DefinedTool, Operation, Source, ToolDefinition},
    tool::{CallContext, CallError, Effect, Input, Json, Outcome, Reply, Tool, to_json},
    upstream::settings::{Endpoint, Exposure},
};

pub(super) async fn list(client: &Client, capabilities: &ServerCapabilities) -> Result<Vec<Json>, RequestError> {
    match client.list("tools").await {
        Err(RequestError::Refused(_) | RequestError::RateLimited(_) | RequestError::Other(_))
            if capabilities.tools.is_none() =>
        {
            Ok(Vec::new())
        }
        listed => listed,
    }
}

pub(super) fn source(handle: &Arc<ServerHandle>, capabilities: &ServerCapabilities, listed: &[Json]) -> Source {
    let config = &handle.config;
    let server = config.name.clone();
    let mut names = HashSet::new();
    let mut tools = Vec::new();
    for listing in listed {
        let Some(definition) = definition(&server, listing).filter(|tool| names.insert(tool.name.clone())) else {
            tracing::warn!("MCP server {server:?} lists a tool with no name, or one name twice; that entry is ignored");
            continue;
        };
        if !config.tool_rules.offers(&definition.name) {
            continue;
        }
        let tool = ServerTool { handle: handle.clone(), name: definition.name.clone(), exposure: config.exposure };
        tools.push(DefinedTool { definition: Arc::new(definition), tool: Arc::new(tool) });
    }
    if config.exposure == Exposure::Global {
        return Source::Global { server, tools };
    }
    let resources = capabilities.resources.as_ref().map(|_| [Operation::ListResources, Operation::ReadResource]);
    let prompts = capabilities.prompts.as_ref().map(|_| [Operation::ListPrompts, Operation::GetPrompt]);
    let offered =
        resources.into_iter().chain(prompts).flatten().filter(|operation| config.tool_rules.offers(&operation.name()));
    let operations = offered
        .map(|operation| (operation, Arc::new(ServerOperation { handle: handle.clone(), operation }) as Arc<dyn Tool>));
    Source::Namespace { server, tools, operations: operations.collect() }
}

/// Reads each field on its own, so that one which is odd or too deep costs only itself.
fn definition(server: &str, listing: &RawValue) -> Option<ToolDefinition> {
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
    Some(ToolDefinition {
        label: text(field("title").or_else(|| hints.get("title").cloned())),
        description: text(field("description")).unwrap_or_default(),
        input_schema: field("inputSchema").unwrap_or_else(|| json!({ "type": "object" })),
        output_schema: field("outputSchema"),
        is_repeatable: is_read_only || hints["idempotentHint"] == true,
        is_read_only,
        name,
    })
}

struct ServerTool {
    handle: Arc<ServerHandle>,
    name: String,
    exposure: Exposure,
}

impl Tool for ServerTool {
    fn call(&self, _context: CallContext, input: Input) -> BoxFuture<'_, Reply> {
        let work = move |client: Arc<Client>| async move {
            let mut params = json!({ "name": self.name });
            params["arguments"] = input.into();
            let result = ToolResult::read(client.request("tools/call", &params).await?)?;
            let effect = if result.is_error == Some(true) { Effect::Refused } else { Effect::Done };
            let outcome = match self.exposure {
                Exposure::Global => result.into_outcome(&self.name),
                Exposure::Namespace => Ok(to_json(&result)),
            };
            Ok(Reply::new(outcome, effect))
        };
        Box::pin(self.handle.call(&self.name, work))
    }

    fn needs_approval(&self) -> bool {
        self.handle.config.tool_rules.needs_approval(&self.name)
    }

    /// Headers and variables are left out, since they hold credentials that get renewed.
    fn destination(&self) -> Option<String> {
        let address = match &self.handle.config.endpoint {
            Endpoint::Stdio(program) => json!([program.command, program.args]),
            Endpoint::Http(remote) => json!(remote.url),
            Endpoint::Unusable(_) => return None,
        };
        Some(format!("{:.16x}", Sha256::digest(address.to_string())))
    }
}

/// The result of `tools/call`, without `_meta`. Blocks and structure stay the text that the server wrote.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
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
    fn read(mut members: Members) -> serde_json::Result<Self> {
        // Servers written in Go send an empty list as `null`.
        let mut take = |name| members.remove(name).filter(|value| value.get() != "null");
        Ok(Self {
            content: take("content").map_or(Ok(Vec::new()), |blocks| serde_json::from_str(blocks.get()))?,
            structured_content: take("structuredContent"),
            is_error: take("isError").map(|flag| serde_json::from_str(flag.get())).transpose()?,
        })
    }

    /// What the global function `name` resolves or rejects with.
    fn into_outcome(self, name: &str) -> Outcome {
        let texts = self.content.iter().map(|block| {
            let block = serde_json::from_str::<TextBlock>(block.get()).ok()?;
            (block.kind == "text").then_some(block.text)
        });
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

struct ServerOperation {
    handle: Arc<ServerHandle>,
    operation: Operation,
}

impl ServerOperation {
    async fn list(client: &Client, kind: &str) -> Result<Json, RequestError> {
        Ok(to_json(&BTreeMap::from([(kind, client.list(kind).await?)])))
    }

    async fn get(client: &Client, method: &str, input: Input, kept: &[&str]) -> Result<Json, RequestError> {
        let mut fields = client.request(method, &input.into()).await?;
        fields.retain(|key, value| kept.contains(&key.as_str()) && value.get() != "null");
        Ok(to_json(&fields))
    }
}

impl Tool for ServerOperation {
    fn call(&self, _context: CallContext, input: Input) -> BoxFuture<'_, Reply> {
        Box::pin(self.handle.call(self.operation.method(), move |client| async move {
            let value = match self.operation {
                Operation::ListResources => Self::list(&client, "resources").await,
                Operation::ReadResource => Self::get(&client, "resources/read", input, &["contents"]).await,
                Operation::ListPrompts => Self::list(&client, "prompts").await,
                Operation::GetPrompt => Self::get(&client, "prompts/get", input, &["messages", "description"]).await,
            };
            value.map(Reply::done)
        }))
    }
}
