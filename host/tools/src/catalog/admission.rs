//! Whether a call may be sent: its tool is found by identity, its input is checked, and the policy rules.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::{Catalog, CatalogTool, PreparedCall, names};
use crate::{
    policy::{Policy, Ruling, Subject},
    tool::{CallContext, CallError, Effect, Reply, ToolId},
};

pub enum Admission {
    Allowed(PreparedCall),
    NeedsApproval(PreparedCall),
    /// With what was denied.
    Denied(String),
    Invalid(CallError),
}

impl Catalog {
    /// Drops the tools that are denied. They have had their names, so a change of policy renames no other.
    pub fn under(mut self, policy: &Policy) -> Self {
        if policy.is_empty() {
            return self;
        }
        let names = self.entries.iter().flat_map(|entry| entry.policy_names()).cloned();
        let actions = self.entries.iter().flat_map(|entry| entry.tool.possible_subjects()).map(Subject::new);
        policy.warn_of_idle_patterns(&names.chain(actions).collect::<Vec<_>>());

        // Only the calls of a saved cell can be held, so a rule that is meant for the cell itself must not seem to hold.
        let holds_every_call = matches!(policy.rule(&[Subject::new("\0".into())]), Ruling::Approve);
        let is_denied = |entry: &Arc<CatalogTool>| match policy.rule(entry.policy_names()) {
            Ruling::Approve if entry.cell().is_some() && !holds_every_call => {
                tracing::warn!("{} is left out: policy.approve must name the tools that it calls", entry.callable_name);
                true
            }
            ruling => matches!(ruling, Ruling::Deny(_)),
        };
        for server in &mut self.servers {
            server.members.retain(|entry| !is_denied(entry));
        }
        (self.denied, self.entries) = std::mem::take(&mut self.entries).into_iter().partition(is_denied);
        (self.manifest, self.bindings, self.search_index, self.search_texts, self.files) = Default::default();
        self
    }

    /// `callable_name` is the run's name for the tool. It never selects the tool, since it may now be another's.
    pub fn admit(&self, policy: &Policy, callable_name: &str, id: &ToolId, input: &str) -> Admission {
        let entry = self.by_id().get(id);
        let prepared = match entry {
            None => Err(self.explain_absence(callable_name, id)),
            // The cell was written for the other kind of result.
            Some(entry) if entry.is_global() == callable_name.starts_with("MCP.") => Err(CallError::tool(format!(
                "{callable_name} was not called: its server's \"expose\" has changed since this run began. \
                 Send a new cell that calls {}.",
                entry.callable_name
            ))),
            Some(entry) => PreparedCall::new(entry.clone(), callable_name, input),
        };
        let ruling = if policy.is_empty() {
            Ruling::Allow
        } else {
            let actions = prepared.iter().flat_map(PreparedCall::subjects);
            let own: Vec<_> = [callable_name.to_owned()].into_iter().chain(actions).map(Subject::new).collect();
            policy.rule(own.iter().chain(entry.map_or(&[][..], |entry| entry.policy_names())))
        };
        match (ruling, prepared) {
            (Ruling::Deny(subject), _) => Admission::Denied(subject),
            (_, Err(refusal)) => Admission::Invalid(refusal),
            (Ruling::Approve, Ok(call)) => Admission::NeedsApproval(call),
            (Ruling::Allow, Ok(call)) if entry.is_some_and(|entry| entry.tool.needs_approval()) => {
                Admission::NeedsApproval(call)
            }
            (Ruling::Allow, Ok(call)) => Admission::Allowed(call),
        }
    }

    /// Follows a call that an earlier process sent as a task. The policy has had its say.
    pub fn resume(&self, name: &str, id: &ToolId, context: CallContext, task: String) -> BoxFuture<'static, Reply> {
        let entry = self.by_id().get(id).filter(|entry| entry.is_global() != name.starts_with("MCP.")).cloned();
        let name = name.to_owned();
        Box::pin(async move {
            let Some(entry) = entry else {
                let message = format!("{name} was sent before codecell ended, and its server no longer offers it.");
                return Reply::new(Err(CallError::effect_unknown(message)), Effect::Unknown);
            };
            entry.checked(&name, entry.tool.resume(context, task).await)
        })
    }

    fn explain_absence(&self, callable_name: &str, ToolId { server, tool, .. }: &ToolId) -> CallError {
        let cause = match server.as_ref().map(|name| (name, self.configured.iter().find(|other| other.name == *name))) {
            Some((_, Some(server))) if let Some(state) = &server.unlisted_state => {
                return CallError::tool(format!("{callable_name} was not sent. {state}"));
            }
            Some((name, Some(_))) => format!("MCP server {name:?} no longer lists {tool:?}"),
            Some((name, None)) => format!("MCP server {name:?} is no longer in the configuration"),
            None => format!("this codecell has no tool {tool:?}"),
        };
        CallError::tool(format!(
            "{callable_name} was not sent: {cause}. In a new cell, catalog.search(query) finds the tools that there are."
        ))
    }
}

impl CatalogTool {
    /// Every name under which a rule may know this tool.
    fn policy_names(&self) -> &[Subject] {
        self.policy_names.get_or_init(|| {
            let mut subjects = vec![Subject::new(self.callable_name.clone())];
            let Some(default_name) = &self.default_name else { return subjects };
            subjects.push(Subject::new(default_name.name_by_order.clone()));
            let (server, tool) = (self.id.server.as_deref(), &self.definition.name);
            for (attempt, (name, suffix)) in names::suffixed_names(server, tool).enumerate() {
                // Otherwise `pay_*` would always cover `pay`, and `*add*` any tool whose digest held those letters.
                let is_likely = default_name.may_be_displaced && attempt == 0;
                subjects.push(if is_likely { Subject::new(name) } else { Subject::if_spelled_out(name, suffix) });
            }
            subjects
        })
    }
}
