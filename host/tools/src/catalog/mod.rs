//! The tools that a cell can call, under their callable names.
//!
//! A catalog never changes, but for the result types that it learns. What is costly (validators, the search index, declarations) is built on
//! first use.

mod admission;
mod api_files;
mod bindings;
mod bm25;
mod call;
mod cells;
mod depth;
mod embeddings;
mod given_names;
mod globals;
mod learned;
mod metadata;
mod names;
mod overview;
mod search;
mod shape;
mod source;
mod summary;
#[cfg(test)]
mod tests;
mod typescript;
mod words;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    policy::Subject,
    saved_cells::SavedCell,
    tool::{Bindings, CallError, Tool, ToolId},
};
pub use admission::Admission;
pub use call::PreparedCall;
pub use cells::with_saved_cells;
pub use embeddings::{EmbeddingSettings, Embeddings};
pub use given_names::GivenNames;
pub use learned::LearnedShapes;
#[cfg(test)]
pub use names::is_reserved;
pub use source::{Companions, DefinedTool, Manual, Operation, Source, ToolDefinition};

/// The longest type hint in a handle or an error message.
const HINT_BYTES: usize = 1000;

pub struct Catalog {
    /// Everything callable, ordered by callable name.
    entries: Vec<Arc<CatalogTool>>,
    /// What the policy has taken out. A rebuilt run may still hold one.
    denied: Vec<Arc<CatalogTool>>,
    configured: Vec<ConfiguredServer>,
    /// The namespaced servers, in the order of their sources.
    servers: Vec<Server>,
    /// JSON, for the global `input`.
    input: Option<String>,
    manifest: OnceLock<String>,
    bindings: OnceLock<Arc<Bindings>>,
    by_id: OnceLock<HashMap<ToolId, Arc<CatalogTool>>>,
    search_index: OnceLock<bm25::Index>,
    search_texts: OnceLock<Arc<[String]>>,
    /// With the revision of the learned shapes that they show.
    files: Mutex<Option<(u64, Arc<api_files::Files>)>>,
    learned: Option<Arc<LearnedShapes>>,
}

struct ConfiguredServer {
    name: String,
    is_global: bool,
    instructions: Arc<str>,
    /// Set until it has listed its tools.
    unlisted_state: Option<String>,
}

struct Server {
    identifier: String,
    name: String,
    instructions: Arc<str>,
    /// Its tools, then its operations.
    members: Vec<Arc<CatalogTool>>,
}

struct CatalogTool {
    callable_name: String,
    id: ToolId,
    place: Place,
    /// Set for a global tool.
    default_name: Option<globals::DefaultName>,
    policy_names: OnceLock<Vec<Subject>>,
    definition: Arc<ToolDefinition>,
    tool: Arc<dyn Tool>,
    validators: call::Validators,
    /// Set if its results are learned from.
    learned: OnceLock<Weak<LearnedShapes>>,
    shape_key: OnceLock<String>,
}

/// Where a cell finds an entry. `server` is an identifier under `MCP`.
enum Place {
    Global { built_in: bool, manual: Option<Manual> },
    Method { server: String, method: String },
    Operation { server: String, operation: Operation },
    Cell { method: String, cell: Arc<SavedCell> },
}

impl Catalog {
    /// The `given` global names stay with their tools, listed or not. Earlier sources win any other collision.
    fn with_names(sources: Vec<Source>, given: &Bindings) -> Self {
        let configured: Vec<_> = sources.iter().filter_map(ConfiguredServer::of).collect();
        // From the configuration, so that an identifier does not depend on which servers are up.
        let namespaced: Vec<&str> =
            configured.iter().filter(|server| !server.is_global).map(|server| &*server.name).collect();
        let identifiers: HashMap<_, _> =
            namespaced.iter().copied().zip(names::server_identifiers(&namespaced)).collect();
        let servers: Vec<Server> = (sources.iter())
            .filter_map(|source| match source {
                Source::Namespace { server, instructions, tools, operations } => {
                    let server = Server::new(identifiers[&**server].clone(), server, tools, operations);
                    Some(Server { instructions: instructions.clone(), ..server })
                }
                _ => None,
            })
            .collect();

        let mut entries = globals::entries(&sources, given);
        entries.extend(servers.iter().flat_map(|server| server.members.iter().cloned()));
        for source in &sources {
            if let Source::Cells(cells) = source {
                entries.extend(cells::entries(cells));
            }
        }
        entries.sort_by(|a, b| a.callable_name.cmp(&b.callable_name));
        Self {
            entries,
            denied: Vec::new(),
            configured,
            servers,
            input: None,
            manifest: OnceLock::new(),
            bindings: OnceLock::new(),
            by_id: OnceLock::new(),
            search_index: OnceLock::new(),
            search_texts: OnceLock::new(),
            files: Mutex::default(),
            learned: None,
        }
    }

    fn entry(&self, callable_name: &str) -> Result<&Arc<CatalogTool>, CallError> {
        let position =
            self.entries.binary_search_by_key(&callable_name, |entry| &entry.callable_name).map_err(|_| {
                CallError::tool(format!("There is no tool {callable_name:?}. catalog.search(query) finds tools."))
            })?;
        Ok(&self.entries[position])
    }

    /// Those of the tool's server, if it has any.
    fn instructions(&self, entry: &CatalogTool) -> Option<&str> {
        let server = self.configured.iter().find(|server| entry.id.server.as_ref() == Some(&server.name))?;
        Some(&*server.instructions).filter(|text| !text.is_empty())
    }

    fn globals(&self) -> impl Iterator<Item = &CatalogTool> {
        self.entries.iter().map(Arc::as_ref).filter(|entry| entry.is_global())
    }
}

impl ConfiguredServer {
    fn of(source: &Source) -> Option<Self> {
        let (name, is_global, instructions, state) = match source {
            Source::BuiltIn(..) | Source::Cells(_) => return None,
            Source::Global { server, instructions, .. } => (server, true, instructions.clone(), None),
            Source::Namespace { server, instructions, .. } => (server, false, instructions.clone(), None),
            Source::Unlisted { server, is_global, state } => (server, *is_global, Arc::default(), Some(state)),
        };
        Some(Self { name: name.clone(), is_global, instructions, unlisted_state: state.cloned() })
    }
}

impl Server {
    fn new(identifier: String, name: &str, tools: &[DefinedTool], operations: &[(Operation, Arc<dyn Tool>)]) -> Self {
        let methods = names::method_names(&tools.iter().map(|defined| &*defined.definition.name).collect::<Vec<_>>());
        let path = |method: &str| format!("MCP.{identifier}.{method}");
        let id = |tool: &str, is_operation| ToolId { server: Some(name.to_owned()), tool: tool.into(), is_operation };
        let tools = methods.into_iter().zip(tools).map(|(method, defined)| {
            let id = id(&defined.definition.name, false);
            CatalogTool::new(path(&method), id, Place::Method { server: identifier.clone(), method }, defined.clone())
        });
        let operations = operations.iter().cloned().map(|(operation, tool)| {
            let defined = DefinedTool { definition: Arc::new(operation.definition()), tool };
            let place = Place::Operation { server: identifier.clone(), operation };
            CatalogTool::new(path(operation.method()), id(operation.method(), true), place, defined)
        });
        let members = tools.chain(operations).map(Arc::new).collect();
        Self { identifier, name: name.to_owned(), instructions: Arc::default(), members }
    }

    fn tools(&self) -> impl Iterator<Item = &CatalogTool> {
        self.members.iter().map(Arc::as_ref).filter(|entry| entry.operation().is_none())
    }
}

impl CatalogTool {
    fn new(callable_name: String, id: ToolId, place: Place, DefinedTool { definition, tool }: DefinedTool) -> Self {
        Self {
            callable_name,
            id,
            place,
            default_name: None,
            policy_names: OnceLock::new(),
            definition,
            tool,
            validators: call::Validators::default(),
            learned: OnceLock::new(),
            shape_key: OnceLock::new(),
        }
    }

    fn is_global(&self) -> bool {
        matches!(self.place, Place::Global { .. })
    }

    fn is_built_in(&self) -> bool {
        matches!(self.place, Place::Global { built_in: true, .. })
    }

    fn manual(&self) -> Option<&Manual> {
        match &self.place {
            Place::Global { manual, .. } => manual.as_ref(),
            _ => None,
        }
    }

    fn input_hint(&self, max_bytes: usize) -> String {
        let written = self.manual().map(|manual| manual.input_hint.to_owned());
        let written = written.or_else(|| Some(self.cell()?.input_type.clone()));
        written.unwrap_or_else(|| typescript::hint(&self.definition.input_schema, max_bytes))
    }

    /// The callable name without `MCP.<server>.`.
    fn method(&self) -> &str {
        match &self.place {
            Place::Global { .. } => &self.callable_name,
            Place::Method { method, .. } | Place::Cell { method, .. } => method,
            Place::Operation { operation, .. } => operation.method(),
        }
    }

    fn cell(&self) -> Option<&SavedCell> {
        if let Place::Cell { cell, .. } = &self.place { Some(cell) } else { None }
    }

    fn operation(&self) -> Option<Operation> {
        match self.place {
            Place::Operation { operation, .. } => Some(operation),
            _ => None,
        }
    }

    fn closed_output(&self) -> Option<&Value> {
        self.definition.output_schema.as_ref().filter(|schema| typescript::is_closed(schema))
    }
}
