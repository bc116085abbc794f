//! What a catalog is made from.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{saved_cells::SavedCell, tool::Tool};

#[derive(Debug, Clone)]
pub struct ToolDefinition {
    pub name: String,
    pub label: Option<String>,
    pub description: String,
    pub input_schema: Value,
    pub output_schema: Option<Value>,
    /// It declares itself read-only or idempotent.
    pub is_repeatable: bool,
    /// It declares that it changes nothing.
    pub is_read_only: bool,
}

#[derive(Clone)]
pub struct DefinedTool {
    pub definition: Arc<ToolDefinition>,
    pub tool: Arc<dyn Tool>,
}

/// The tools of one provider. Cloning is cheap.
#[derive(Clone)]
pub enum Source {
    BuiltIn(DefinedTool, Option<Manual>),
    /// A server whose tools are global functions.
    Global {
        server: String,
        /// Its own words on how to use it.
        instructions: Arc<str>,
        tools: Vec<DefinedTool>,
    },
    /// A server under `MCP`. Its tools answer with `{ content, structuredContent?, isError? }`.
    Namespace {
        server: String,
        instructions: Arc<str>,
        tools: Vec<DefinedTool>,
        operations: Vec<(Operation, Arc<dyn Tool>)>,
    },
    Cells(Vec<Arc<SavedCell>>),
    /// A configured server that has not listed its tools yet.
    Unlisted {
        server: String,
        is_global: bool,
        /// Why not, and the next step.
        state: String,
    },
}

impl Source {
    pub fn built_in(definition: ToolDefinition, tool: Arc<dyn Tool>, manual: Option<Manual>) -> Self {
        Self::BuiltIn(DefinedTool { definition: Arc::new(definition), tool }, manual)
    }
}

/// Stands in for what would be written from the schemas, for a tool whose result depends on its input.
#[derive(Clone)]
pub struct Manual {
    pub input_hint: &'static str,
    pub output_hint: &'static str,
    /// The tool's type, which `declarations` define.
    pub type_name: &'static str,
    pub declarations: &'static str,
    /// Markdown, for the API file `guides/NAME.md`.
    pub guide: &'static str,
    pub companions: Companions,
}

/// The globals that come with a tool. A tool of the same name takes the place of one.
#[derive(Clone)]
pub struct Companions {
    /// Each with its type. The first names their API file.
    pub globals: &'static [(&'static str, &'static str)],
    pub declarations: &'static str,
    /// For the description of `exec`.
    pub introduction: String,
    /// Lines that come after the essentials there.
    pub note: String,
}

/// What a namespaced server may offer besides tools.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    ListResources,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

impl Operation {
    /// Its path below `MCP.<server>`.
    pub fn method(self) -> &'static str {
        match self {
            Self::ListResources => "resources.list",
            Self::ReadResource => "resources.read",
            Self::ListPrompts => "prompts.list",
            Self::GetPrompt => "prompts.get",
        }
    }

    /// What stands for a tool's own name.
    pub fn name(self) -> String {
        self.method().replace('.', "_")
    }

    pub(super) fn definition(self) -> ToolDefinition {
        let string = json!({ "type": "string" });
        let (description, properties, required) = match self {
            Self::ListResources => ("Lists the server's resources.", json!({}), None),
            Self::ReadResource => ("Reads one resource.", json!({ "uri": string }), Some("uri")),
            Self::ListPrompts => ("Lists the server's prompts.", json!({}), None),
            Self::GetPrompt => (
                "Fills in one prompt.",
                json!({ "name": string, "arguments": { "type": "object", "additionalProperties": string } }),
                Some("name"),
            ),
        };
        ToolDefinition {
            name: self.name(),
            label: None,
            description: description.into(),
            input_schema: json!({
                "type": "object", "properties": properties, "required": required.as_slice(), "additionalProperties": false
            }),
            output_schema: None,
            is_repeatable: true,
            is_read_only: true,
        }
    }

    pub(super) fn result_type(self) -> &'static str {
        match self {
            Self::ListResources => {
                "{ resources: { uri: string; name: string; description?: string; mimeType?: string }[] }"
            }
            Self::ReadResource => "{ contents: { uri: string; mimeType?: string; text?: string; blob?: string }[] }",
            Self::ListPrompts => {
                "{ prompts: { name: string; description?: string; arguments?: { name: string; required?: boolean }[] }[] }"
            }
            Self::GetPrompt => "{ messages: { role: string; content: McpContent }[]; description?: string }",
        }
    }
}
