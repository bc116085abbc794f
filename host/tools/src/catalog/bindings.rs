//! Which tool each callable name stands for.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;

use super::{Catalog, CatalogTool, names};
use crate::tool::{Bindings, ToolId};

#[derive(Deserialize)]
struct Manifest {
    tools: Vec<Handle>,
    servers: Vec<Namespace>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handle {
    callable_name: String,
    tool_name: String,
    #[serde(default)]
    description: String,
    input: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Namespace {
    identifier: String,
    server_name: String,
    tools: Vec<Handle>,
    operations: Vec<String>,
}

impl Catalog {
    pub fn bindings(&self) -> &Arc<Bindings> {
        let binding = |entry: &Arc<CatalogTool>| (entry.callable_name.clone(), entry.id.clone());
        self.bindings.get_or_init(|| Arc::new(self.entries.iter().map(binding).collect()))
    }

    /// With the tools that are denied.
    pub(super) fn by_id(&self) -> &HashMap<ToolId, Arc<CatalogTool>> {
        let entries = self.entries.iter().chain(&self.denied);
        self.by_id.get_or_init(|| entries.map(|entry| (entry.id.clone(), entry.clone())).collect())
    }

    /// For a stored run that kept only its manifest. A name is left out unless exactly one tool can be meant.
    pub fn bindings_of_manifest(&self, manifest: &str) -> Bindings {
        let Manifest { tools, servers } = match serde_json::from_str(manifest) {
            Ok(manifest) => manifest,
            Err(error) => {
                tracing::warn!(
                    "a stored run's catalog is damaged ({error}), so it can call no tool. Send its cell again"
                );
                return Bindings::new();
            }
        };
        let mut bindings = Bindings::new();
        for Namespace { identifier, server_name, tools, operations } in servers {
            let id = |tool, is_operation| ToolId { server: Some(server_name.clone()), tool, is_operation };
            bindings.extend(tools.into_iter().map(|handle| (handle.callable_name, id(handle.tool_name, false))));
            bindings.extend(operations.into_iter().map(|path| (format!("MCP.{identifier}.{path}"), id(path, true))));
        }
        let (plain, suffixed): (Vec<_>, Vec<_>) =
            tools.iter().partition(|handle| handle.callable_name == names::snake_case(&handle.tool_name));
        let by_suffix: Bindings = (suffixed.into_iter())
            .filter_map(|handle| Some((handle.callable_name.clone(), self.tool_of_suffix(handle)?)))
            .collect();
        for handle in plain {
            bindings.extend(self.tool_of_plain_name(handle, &by_suffix).map(|id| (handle.callable_name.clone(), id)));
        }
        bindings.extend(by_suffix);
        bindings
    }

    /// A tool of this name on each global server, and among the built-in tools.
    fn possible_ids(&self, handle: &Handle) -> impl Iterator<Item = ToolId> {
        let servers = self.configured.iter().filter(|server| server.is_global).map(|server| Some(server.name.clone()));
        servers.chain([None]).map(|server| ToolId { server, tool: handle.tool_name.clone(), is_operation: false })
    }

    fn tool_of_suffix(&self, handle: &Handle) -> Option<ToolId> {
        self.possible_ids(handle).find(|id| {
            names::suffixed_names(id.server.as_deref(), &id.tool).any(|(name, _)| name == handle.callable_name)
        })
    }

    fn tool_of_plain_name(&self, handle: &Handle, by_suffix: &Bindings) -> Option<ToolId> {
        let is_unlisted = |id: &ToolId| {
            (self.configured.iter())
                .any(|server| server.unlisted_state.is_some() && id.server.as_ref() == Some(&server.name))
        };
        let mut candidates: Vec<(ToolId, Option<&Arc<CatalogTool>>)> = (self.possible_ids(handle))
            .filter(|id| !by_suffix.values().any(|other| other == id))
            .map(|id| (self.by_id().get(&id), id))
            .filter_map(|(entry, id)| (entry.is_some() || is_unlisted(&id)).then_some((id, entry)))
            .collect();
        let fits = |entry: &CatalogTool| {
            entry.definition.description == handle.description
                || entry.manual().is_some_and(|manual| Some(manual.input_hint) == handle.input.as_deref())
        };
        if candidates.len() > 1 {
            candidates.retain(|(_, entry)| entry.is_none_or(|entry| fits(entry)));
        }
        // Servers are often copies of each other, but not of a built-in tool.
        if candidates.iter().any(|(id, _)| id.server.is_none()) {
            candidates.retain(|(_, entry)| entry.is_some());
        }
        <[_; 1]>::try_from(candidates).ok().map(|[(id, _)]| id)
    }
}
