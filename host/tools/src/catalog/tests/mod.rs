mod calls;
mod declarations;
mod identity;
mod names;
mod search;

use futures::{FutureExt, future::BoxFuture};
use serde_json::{Map, json};

use super::*;
use crate::{
    policy::Policy,
    tool::{CallContext, Effect, Input, Outcome, Reply, to_json},
};

/// Answers with its input.
struct Echo;

impl Tool for Echo {
    fn call(&self, _context: CallContext, input: Input) -> BoxFuture<'_, Reply> {
        let effect = if input.contains_key("isError") { Effect::Refused } else { Effect::Done };
        Box::pin(async move { Reply::new(Ok(to_json(&input)), effect) })
    }
}

fn typed(name: &str, description: &str, input_schema: Value, output_schema: Option<Value>) -> DefinedTool {
    let definition = ToolDefinition {
        name: name.into(),
        label: None,
        description: description.into(),
        input_schema,
        output_schema,
        is_repeatable: false,
        is_read_only: false,
    };
    DefinedTool { definition: Arc::new(definition), tool: Arc::new(Echo) }
}

fn tool(name: &str, description: &str) -> DefinedTool {
    typed(name, description, json!({ "type": "object" }), None)
}

fn global(tools: Vec<DefinedTool>) -> Source {
    Source::Global { server: "fx".into(), instructions: "".into(), tools }
}

fn namespace(server: &str, tools: Vec<DefinedTool>) -> Source {
    Source::Namespace {
        server: server.into(),
        instructions: "".into(),
        tools,
        operations: vec![(Operation::ReadResource, Arc::new(Echo))],
    }
}

fn value(outcome: Outcome) -> Value {
    serde_json::from_str(outcome.unwrap().get()).unwrap()
}

fn call(catalog: &Catalog, name: &str, input: &str) -> Outcome {
    send(catalog.prepare(name, input)?).outcome
}

fn send(call: PreparedCall) -> Reply {
    call.send(CallContext::default()).now_or_never().expect("Echo answers at once")
}

impl Catalog {
    pub fn new(sources: Vec<Source>) -> Self {
        Self::with_names(sources, &Bindings::new())
    }

    /// By name, and with no policy.
    pub fn prepare(&self, name: &str, input: &str) -> Result<PreparedCall, CallError> {
        PreparedCall::new(self.entry(name)?.clone(), name, input)
    }
}

#[test]
fn the_manifest_holds_what_a_cell_is_built_from() {
    let closed =
        json!({ "properties": { "n": { "type": "integer" } }, "required": ["n"], "additionalProperties": false });
    let open = json!({ "properties": { "n": { "type": "integer" } } });
    let catalog = Catalog::new(vec![
        global(vec![typed("z", "Last.", open.clone(), Some(closed)), typed("a-b", "", json!({}), Some(open))]),
        namespace("my-server", vec![tool("list_all", &"🙂".repeat(300))]),
    ]);
    let expected = json!({
        "tools": [
            { "callableName": "a_b", "toolName": "a-b", "label": "a-b", "description": "", "source": "codecell",
              "input": "unknown" },
            { "callableName": "z", "toolName": "z", "label": "z", "description": "Last.", "source": "codecell",
              "input": "{ n?: number }", "output": "{ n: number }" },
        ],
        "servers": [{
            "identifier": "myServer", "serverName": "my-server", "operations": ["resources.read"],
            "tools": [{ "method": "listAll", "callableName": "MCP.myServer.listAll", "toolName": "list_all",
                        "description": "🙂".repeat(256), "source": "mcp", "apiPath": "mcp/myServer.d.ts" }],
        }],
    });
    assert_eq!(serde_json::from_str::<Value>(catalog.manifest()).unwrap(), expected);
}

#[test]
fn the_index_is_bounded_and_counts_what_it_leaves_out() {
    let schema = json!({ "properties": { "path": { "type": "string", "description": "PROSE" } } });
    let mut tools: Vec<_> = (0..1000).map(|n| typed(&format!("tool_{n}"), "PROSE", schema.clone(), None)).collect();
    tools.push(typed("typed", "PROSE", json!({}), Some(json!({ "type": "string" }))));
    let mut sources: Vec<_> = (0..200).map(|n| namespace(&format!("server-{n}"), vec![])).collect();
    sources.extend([global(tools), Source::BuiltIn(tool("zoo", "PROSE"), None)]);
    let index = Catalog::new(sources).index(2000);
    assert!(index.len() <= 2000 && !index.contains("PROSE"), "{index}");
    let lines: Vec<_> = index.lines().filter(|line| line.starts_with("- ") && line.contains("->")).collect();
    assert_eq!(lines[..2], ["- typed(unknown) -> string", "- tool_0({ path?: string }) -> ?"]);
    assert!(lines.last().unwrap().starts_with("- zoo("), "a built-in tool is never left out");
    assert!(index.contains(&format!("\n{} more are not listed", 1002 - lines.len())), "{index}");
}
