//! The tools that a cell can call, under their callable names.
//!
//! A catalog never changes, but for the result types that it learns. What is costly (validators, the search index, declarations) is built on
//! first use.

mod api_files;
mod call;
mod depth;
mod learned;
mod metadata;
mod names;
mod overview;
mod search;
mod shape;
mod source;
#[cfg(test)]
mod tests;
mod typescript;
mod words;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use serde_json::{Value, value::RawValue};

use crate::{
    policy::Policy,
    tool::{CallError, Tool},
};
pub(crate) use call::PreparedCall;
pub(crate) use learned::LearnedShapes;
#[cfg(test)]
pub(crate) use names::is_reserved;
pub(crate) use source::{Manual, Offer, Operation, Source, ToolDefinition};

/// The longest type hint in a handle or an error message.
const HINT_BYTES: usize = 1000;

pub(crate) struct Catalog {
    /// Everything callable, ordered by callable name.
    entries: Vec<Arc<Entry>>,
    /// The namespaced servers, in the order of their sources.
    servers: Vec<Server>,
    manifest: OnceLock<String>,
    search_index: OnceLock<search::Index>,
    /// With the revision of the learned shapes that they show.
    files: Mutex<Option<(u64, Arc<api_files::Files>)>>,
    learned: Option<Arc<LearnedShapes>>,
}

struct Server {
    identifier: String,
    name: String,
    /// Its tools, then its operations.
    members: Vec<Arc<Entry>>,
}

struct Entry {
    callable_name: String,
    place: Place,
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
}

impl Catalog {
    /// Earlier sources win a collision of names.
    pub fn new(sources: Vec<Source>) -> Self {
        let mut globals: Vec<(Option<&str>, &Offer, Option<Manual>)> = Vec::new();
        let mut namespaced = Vec::new();
        for source in &sources {
            match source {
                Source::BuiltIn(offer, manual) => globals.push((None, offer, *manual)),
                Source::Global { server, tools } => {
                    globals.extend(tools.iter().map(|offer| (Some(&**server), offer, None)))
                }
                Source::Namespace { server, tools, operations } => namespaced.push((&**server, tools, operations)),
            }
        }
        let identifiers = names::server_identifiers(&namespaced.iter().map(|(name, ..)| *name).collect::<Vec<_>>());
        let servers: Vec<Server> = (identifiers.into_iter().zip(namespaced))
            .map(|(identifier, (name, tools, operations))| Server::new(identifier, name, tools, operations))
            .collect();

        let tool_names: Vec<_> = globals.iter().map(|(server, offer, _)| (*server, &*offer.definition.name)).collect();
        let mut entries: Vec<Arc<Entry>> = (names::callable_names(&tool_names).into_iter().zip(globals))
            .map(|(name, (server, offer, manual))| {
                Entry::new(name, Place::Global { built_in: server.is_none(), manual }, offer.clone())
            })
            .chain(servers.iter().flat_map(|server| server.members.iter().cloned()))
            .collect();
        entries.sort_by(|a, b| a.callable_name.cmp(&b.callable_name));
        Self {
            entries,
            servers,
            manifest: OnceLock::new(),
            search_index: OnceLock::new(),
            files: Mutex::default(),
            learned: None,
        }
    }

    /// Drops the tools that are denied. They have had their names, so a change of policy renames no other.
    pub fn under(mut self, policy: &Policy) -> Self {
        if !policy.is_empty() {
            policy.warn_of_idle_patterns(self.entries.iter().map(|entry| entry.callable_name.as_str()));
            for entries in self.servers.iter_mut().map(|server| &mut server.members).chain([&mut self.entries]) {
                entries.retain(|entry| !policy.denies(&entry.callable_name));
            }
        }
        self
    }

    /// Checks the input of a call to `add`, `MCP.myServer.add` or `MCP.myServer.resources.list`.
    pub fn prepare(&self, callable_name: &str, input: &RawValue) -> Result<PreparedCall, CallError> {
        PreparedCall::new(self.entry(callable_name)?.clone(), input)
    }

    fn entry(&self, callable_name: &str) -> Result<&Arc<Entry>, CallError> {
        let position =
            self.entries.binary_search_by_key(&callable_name, |entry| &entry.callable_name).map_err(|_| {
                CallError::tool(format!("There is no tool {callable_name:?}. catalog.search(query) finds tools."))
            })?;
        Ok(&self.entries[position])
    }

    fn globals(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(Arc::as_ref).filter(|entry| entry.is_global())
    }
}

impl Server {
    fn new(identifier: String, name: &str, tools: &[Offer], operations: &[(Operation, Arc<dyn Tool>)]) -> Self {
        let methods = names::method_names(&tools.iter().map(|offer| &*offer.definition.name).collect::<Vec<_>>());
        let path = |method: &str| format!("MCP.{identifier}.{method}");
        let tools = methods.into_iter().zip(tools).map(|(method, offer)| {
            Entry::new(path(&method), Place::Method { server: identifier.clone(), method }, offer.clone())
        });
        let operations = operations.iter().cloned().map(|(operation, tool)| {
            let offer = Offer { definition: Arc::new(operation.definition()), tool };
            Entry::new(path(operation.method()), Place::Operation { server: identifier.clone(), operation }, offer)
        });
        let members = tools.chain(operations).collect();
        Self { identifier, name: name.to_owned(), members }
    }

    fn tools(&self) -> impl Iterator<Item = &Entry> {
        self.members.iter().map(Arc::as_ref).filter(|entry| entry.operation().is_none())
    }
}

impl Entry {
    fn new(callable_name: String, place: Place, Offer { definition, tool }: Offer) -> Arc<Self> {
        Arc::new(Self {
            callable_name,
            place,
            definition,
            tool,
            validators: call::Validators::default(),
            learned: OnceLock::new(),
            shape_key: OnceLock::new(),
        })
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
        written.unwrap_or_else(|| typescript::hint(&self.definition.input_schema, max_bytes))
    }

    /// The callable name without `MCP.<server>.`.
    fn method(&self) -> &str {
        match &self.place {
            Place::Global { .. } => &self.callable_name,
            Place::Method { method, .. } => method,
            Place::Operation { operation, .. } => operation.method(),
        }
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

/// The start of `text`, of at most `max_units` UTF-16 units.
fn clip(text: &str, max_units: usize) -> &str {
    let mut units = 0;
    let end = text.find(|character: char| {
        units += character.len_utf16();
        units > max_units
    });
    &text[..end.unwrap_or(text.len())]
}
