//! Gives the global tools their names, around those that were given before.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{CatalogTool, DefinedTool, Manual, Place, Source, names};
use crate::tool::{Bindings, ToolId};

/// What a global tool would be called if no name had been given before, for the policy.
pub(super) struct DefaultName {
    pub name_by_order: String,
    /// A server that has not listed its tools could take that name.
    pub may_be_displaced: bool,
}

struct Claimant<'a> {
    id: ToolId,
    /// Absent for a tool that has a name, and is not listed now.
    defined: Option<(&'a DefinedTool, Option<&'a Manual>)>,
    follows_unlisted_server: bool,
}

impl Claimant<'_> {
    fn tool_name(&self) -> &str {
        self.defined.map_or(&self.id.tool, |(defined, _)| &defined.definition.name)
    }
}

/// The ids of the global tools that `sources` list.
pub(super) fn ids(sources: &[Source]) -> Vec<ToolId> {
    claimants(sources, &Bindings::new()).into_iter().map(|claimant| claimant.id).collect()
}

pub(super) fn entries(sources: &[Source], given: &Bindings) -> Vec<Arc<CatalogTool>> {
    let claimants = claimants(sources, given);
    let tools: Vec<_> =
        claimants.iter().map(|claimant| (claimant.id.server.as_deref(), claimant.tool_name())).collect();
    let by_order = names::callable_names(&tools);

    let name_of: HashMap<&ToolId, &String> = given.iter().map(|(name, id)| (id, name)).collect();
    let unnamed = claimants.iter().zip(&tools).filter(|(claimant, _)| !name_of.contains_key(&claimant.id));
    let unnamed: Vec<_> = unnamed.map(|(_, tool)| *tool).collect();
    let mut new_names = names::free_callable_names(&unnamed, given.keys().cloned().collect()).into_iter();

    let has_unlisted_server = sources.iter().any(|source| matches!(source, Source::Unlisted { is_global: true, .. }));
    let entry = |(claimant, name_by_order): (&Claimant, String)| {
        let name = name_of.get(&claimant.id).map(|&name| name.clone()).or_else(|| new_names.next())?;
        let (defined, manual) = claimant.defined?;
        // A name that had to be changed also yields to a later server's tool that has it as it is.
        let is_changed = !names::is_identifier(claimant.tool_name());
        let may_be_displaced = claimant.follows_unlisted_server || (is_changed && has_unlisted_server);
        let place = Place::Global { built_in: claimant.id.server.is_none(), manual: manual.cloned() };
        let default_name = Some(DefaultName { name_by_order, may_be_displaced });
        Some(Arc::new(CatalogTool {
            default_name,
            ..CatalogTool::new(name, claimant.id.clone(), place, defined.clone())
        }))
    };
    claimants.iter().zip(by_order).filter_map(entry).collect()
}

/// In the order of their sources.
fn claimants<'a>(sources: &'a [Source], given: &Bindings) -> Vec<Claimant<'a>> {
    let mut claimants = Vec::new();
    let mut follows_unlisted_server = false;
    for source in sources {
        let (server, tools) = match source {
            Source::BuiltIn(defined, manual) => {
                let id = ToolId { server: None, tool: defined.definition.name.clone(), is_operation: false };
                claimants.push(Claimant { id, defined: Some((defined, manual.as_ref())), follows_unlisted_server });
                continue;
            }
            Source::Global { server, tools, .. } => (server, &tools[..]),
            Source::Unlisted { server, is_global: true, .. } => (server, &[][..]),
            Source::Namespace { .. } | Source::Cells(_) | Source::Unlisted { .. } => continue,
        };
        let id = |tool: &str| ToolId { server: Some(server.clone()), tool: tool.to_owned(), is_operation: false };
        let listed: HashSet<&str> = tools.iter().map(|defined| &*defined.definition.name).collect();
        let absent = given.values().filter(|id| id.server.as_ref() == Some(server) && !listed.contains(&*id.tool));
        let offers = tools.iter().map(|defined| (id(&defined.definition.name), Some((defined, None))));
        let all = offers.chain(absent.map(|id| (id.clone(), None)));
        claimants.extend(all.map(|(id, defined)| Claimant { id, defined, follows_unlisted_server }));
        follows_unlisted_server |= matches!(source, Source::Unlisted { .. });
    }
    // A program's own function may have the name of another, or of a built-in tool, which comes last and keeps its id.
    let mut seen = HashSet::new();
    for claimant in claimants.iter_mut().rev().filter(|claimant| claimant.id.server.is_none()) {
        while !seen.insert(claimant.id.tool.clone()) {
            claimant.id.tool.push('\'');
        }
    }
    claimants
}
