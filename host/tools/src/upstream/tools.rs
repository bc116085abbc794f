//! A server's tools, resources and prompts as catalog tools.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::future::BoxFuture;
use serde_json::json;

use super::{
    client::{Client, Extras},
    error::RequestError,
    handle::ServerHandle,
    handshake,
    header_parameters::HeaderParameters,
    listing::{self, CallRules, ListedTool, Listing},
    message::{Members, member},
    result::ToolResult,
    settings::Exposure,
    task::Task,
    tasks::{self, Followed},
};
use crate::{
    catalog::{DefinedTool, Operation, Source},
    tool::{CallContext, CallError, Effect, Input, Json, Notice, Reply, RunLink, Tool, to_json},
};

/// From here on, calls follow this listing's rules.
pub(super) fn source(handle: &Arc<ServerHandle>, listing: &Listing) -> Source {
    let config = &handle.config;
    let server = config.name.clone();
    let (mut rules, mut tools) = (HashMap::new(), Vec::new());
    for entry in &listing.tools {
        let listed = listing::read_tool(&server, entry).filter(|tool| !rules.contains_key(&tool.definition.name));
        let Some(ListedTool { definition, needs_task, is_for_app }) = listed else {
            tracing::warn!("MCP server {server:?} lists a tool with no name, or one name twice; that entry is ignored");
            continue;
        };
        if is_for_app || !config.tool_rules.offers(&definition.name) {
            continue;
        }
        let marked = listing.uses_headers.then(|| HeaderParameters::of(&definition.input_schema)).transpose();
        let Ok(marked) = marked.inspect_err(|fault| {
            tracing::warn!("MCP server {server:?}: the tool {:?} is left out, as {fault}", definition.name);
        }) else {
            continue;
        };
        let name = definition.name.clone();
        rules.insert(name.clone(), Arc::new(CallRules { needs_task, header_parameters: marked.unwrap_or_default() }));
        let tool = Arc::new(ServerTool { handle: handle.clone(), name });
        tools.push(DefinedTool { definition: Arc::new(definition), tool });
    }
    *handle.call_rules.lock() = rules;
    let instructions = listing.offer.instructions.trim().into();
    if config.exposure == Exposure::Global {
        return Source::Global { server, instructions, tools };
    }
    let resources = listing.offer.has_resources.then_some([Operation::ListResources, Operation::ReadResource]);
    let prompts = listing.offer.has_prompts.then_some([Operation::ListPrompts, Operation::GetPrompt]);
    let offered =
        resources.into_iter().chain(prompts).flatten().filter(|operation| config.tool_rules.offers(&operation.name()));
    let operations = offered
        .map(|operation| (operation, Arc::new(ServerOperation { handle: handle.clone(), operation }) as Arc<dyn Tool>));
    Source::Namespace { server, instructions, tools, operations: operations.collect() }
}

struct ServerTool {
    handle: Arc<ServerHandle>,
    name: String,
}

impl ServerTool {
    async fn send(&self, client: Arc<Client>, input: Input, link: &RunLink) -> Result<Reply, RequestError> {
        let rules = self.handle.call_rules.lock().get(&self.name).cloned().unwrap_or_default();
        let mut params = json!({ "name": self.name });
        params["arguments"] = input.into();
        if rules.needs_task && !client.is_stateless() {
            params["task"] = json!({ "ttl": tasks::TTL_MS });
        }
        let parameter_headers = &rules.header_parameters.values(&params["arguments"]);
        let result = client.complete("tools/call", params, Extras { link: Some(link), parameter_headers }).await?;
        let Some(task) = Task::read(&result, &client, || self.destination()) else {
            return self.reply(result, link).await;
        };
        let notice = Notice::Task(to_json(&task).get().into());
        let followed = Box::pin(self.follow(tasks::begin(&self.handle, client, task, link), link));
        link.tell(notice).await;
        followed.await
    }

    async fn follow(&self, task: Followed<'_>, link: &RunLink) -> Result<Reply, RequestError> {
        self.reply(task.result().await?, link).await
    }

    async fn reply(&self, result: Members, link: &RunLink) -> Result<Reply, RequestError> {
        let config = &self.handle.config;
        let failure = result.get("content").filter(|_| member(&result, "isError") == Some(true));
        let advice = failure.and_then(|content| handshake::version_advice(&config.name, content.get()));
        let mut reply = ToolResult::read(result)?.into_reply(&self.name, config.exposure, link).await;
        match (advice, &mut reply.outcome) {
            (Some(advice), Err(error)) => error.message = format!("{} {advice}", error.message),
            (Some(advice), Ok(_)) => link.tell(Notice::Warning(advice)).await,
            (None, _) => {}
        }
        Ok(reply)
    }
}

impl Tool for ServerTool {
    fn call(&self, CallContext { link, .. }: CallContext, input: Input) -> BoxFuture<'_, Reply> {
        Box::pin(async move { self.handle.call(&self.name, |client| self.send(client, input, &link)).await })
    }

    fn resume(&self, CallContext { link, .. }: CallContext, task: String) -> BoxFuture<'_, Reply> {
        Box::pin(async move {
            let task = serde_json::from_str::<Task>(&task).ok().filter(|task| task.destination == self.destination());
            let follow = |client, task| self.follow(tasks::resume(&self.handle, client, task, &link), &link);
            let cause = match task {
                Some(task) => match self.handle.call(&self.name, |client| follow(client, task)).await {
                    Reply { outcome: Err(_), effect: Effect::NotSent, .. } => self.handle.warning().unwrap_or_default(),
                    reply => return reply,
                },
                None => "Its server's command or address has changed.".into(),
            };
            let message =
                format!("{} was sent before codecell ended, and its task cannot be followed. {cause}", self.name);
            Reply::new(Err(CallError::effect_unknown(message)), Effect::Unknown)
        })
    }

    fn needs_approval(&self) -> bool {
        self.handle.config.tool_rules.needs_approval(&self.name)
    }

    fn destination(&self) -> Option<String> {
        self.handle.config.endpoint.destination()
    }
}

struct ServerOperation {
    handle: Arc<ServerHandle>,
    operation: Operation,
}

impl ServerOperation {
    async fn send(&self, client: &Client, input: Input, link: &RunLink) -> Result<Json, RequestError> {
        let list = |kind: &'static str| async move { Ok(to_json(&BTreeMap::from([(kind, client.list(kind).await?)]))) };
        let (method, kept) = match self.operation {
            Operation::ListResources => return list("resources").await,
            Operation::ListPrompts => return list("prompts").await,
            Operation::ReadResource => ("resources/read", &["contents"][..]),
            Operation::GetPrompt => ("prompts/get", &["messages", "description"][..]),
        };
        let mut fields =
            client.complete(method, input.into(), Extras { link: Some(link), ..Extras::default() }).await?;
        fields.retain(|key, value| kept.contains(&key.as_str()) && value.get() != "null");
        Ok(to_json(&fields))
    }
}

impl Tool for ServerOperation {
    fn call(&self, CallContext { link, .. }: CallContext, input: Input) -> BoxFuture<'_, Reply> {
        Box::pin(self.handle.call(self.operation.method(), move |client| async move {
            self.send(&client, input, &link).await.map(Reply::done)
        }))
    }
}
