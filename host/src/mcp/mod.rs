//! The MCP server: two tools, `exec` and `wait`.

mod arguments;
mod changes;
mod elicitation;
mod http;
mod listing;
mod progress;
mod stdio;
mod transport;

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::arguments::{Action, Invocation};
pub(crate) use self::{
    http::{Auth, serve_http},
    stdio::serve_stdio,
};
use crate::{client::Client, host::Host};
use codecell_runs::{
    result::{CellResult, Failure, Reason, Status},
    run::CallOptions,
};

/// Among a request's extensions. It fires when the response's connection has closed.
#[derive(Clone)]
struct Disconnected(CancellationToken);

struct Server {
    host: Arc<Host>,
    client: Arc<Client>,
}

impl Server {
    async fn perform(&self, call: Result<Invocation, Failure>, context: &RequestContext<RoleServer>) -> CellResult {
        let Invocation { action, await_results } = match call {
            Ok(call) => call,
            Err(failure) => return failure.into(),
        };
        let approver = (!self.host.tools.policy.is_empty()).then(|| elicitation::approver(&context.peer)).flatten();
        let disconnected = context.extensions.get::<Disconnected>().map(|Disconnected(token)| token.clone());
        let options = CallOptions { await_results, activity: None, approver, disconnected };
        let Some(token) = context.meta.get_progress_token() else { return self.act(action, options).await };
        let (activity, watched) = watch::channel(Vec::new());
        tokio::select! {
            biased;
            result = self.act(action, CallOptions { activity: Some(activity), ..options }) => result,
            never = progress::report(&context.peer, token, watched) => never,
        }
    }

    async fn act(&self, action: Action, options: CallOptions) -> CellResult {
        match action {
            Action::Exec { code, retry_of } => self.client.exec(code, retry_of, options).await,
            Action::Wait { run_id } => self.client.wait(&run_id, options).await,
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        server_info()
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let host = &self.host;
        let generation = context.ct.run_until_cancelled(host.tools.ready()).await;
        let generation = generation.ok_or_else(|| ErrorData::internal_error("The request was cancelled.", None))?;
        Ok(ListToolsResult::with_all_items(listing::tools(&generation.catalog, &host.limits)))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default();
        let call = match &*request.name {
            "exec" => Invocation::exec(arguments),
            "wait" => Invocation::wait(arguments),
            other => {
                let advice = "codecell has only exec and wait. Call other tools from JavaScript, inside exec.";
                return Err(ErrorData::invalid_params(format!("Unknown tool \"{other}\". {advice}"), None));
            }
        };
        let cancelled = || Failure::new(Reason::Cancelled, "The call was cancelled.").into();
        let result = context.ct.run_until_cancelled(self.perform(call, &context)).await.unwrap_or_else(cancelled);
        Ok(tool_result(result).into())
    }
}

fn server_info() -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
        .with_server_info(Implementation::new("codecell", env!("CARGO_PKG_VERSION")))
}

fn tool_result(result: CellResult) -> CallToolResult {
    let json = json!(result);
    let mut answer = match result.status {
        Status::Failed(_) => CallToolResult::structured_error(json),
        _ => CallToolResult::structured(json),
    };
    answer.content.extend(result.all_images().iter().map(|image| ContentBlock::image(&image.data, &image.mime_type)));
    answer
}
