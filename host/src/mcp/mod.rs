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

use self::arguments::{Action, Call};
pub(crate) use self::{
    http::{Door, serve_http},
    stdio::serve_stdio,
};
use crate::{
    client::Client,
    result::{CellResult, Failure, FailureCode, Phase, Status},
    run::CallOptions,
};

struct Server {
    client: Arc<Client>,
}

impl Server {
    async fn perform(&self, call: Result<Call, String>, context: &RequestContext<RoleServer>) -> CellResult {
        let Call { action, await_results } = match call {
            Ok(call) => call,
            Err(complaint) => return Failure::invalid_input(complaint).into(),
        };
        let approver = (!self.client.host.policy.is_empty()).then(|| elicitation::approver(&context.peer)).flatten();
        let Some(token) = context.meta.get_progress_token() else {
            return self.act(action, CallOptions { await_results, activity: None, approver }).await;
        };
        let (activity, watched) = watch::channel(Vec::new());
        tokio::select! {
            biased;
            result = self.act(action, CallOptions { await_results, activity: Some(activity), approver }) => result,
            never = progress::report(&context.peer, token, watched) => never,
        }
    }

    async fn act(&self, action: Action, options: CallOptions) -> CellResult {
        match action {
            Action::Exec { code } => self.client.exec(code, options).await,
            Action::Retry { code, retry_id, rerun } => self.client.retry(code, &retry_id, rerun, options).await,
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
        let host = &self.client.host;
        let generation = context.ct.run_until_cancelled(host.generation()).await;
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
            "exec" => Call::exec(arguments),
            "wait" => Call::wait(arguments),
            other => {
                let advice = "codecell has only exec and wait. Call other tools from JavaScript, inside exec.";
                return Err(ErrorData::invalid_params(format!("Unknown tool \"{other}\". {advice}"), None));
            }
        };
        let cancelled = || Failure::new(FailureCode::Aborted, Phase::Host, "The call was cancelled.").into();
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
    let (mut answer, images) = match result.status {
        Status::Failed(Failure { last_result: Some(last), .. }) => {
            (CallToolResult::structured_error(json), last.images)
        }
        Status::Failed(_) => (CallToolResult::structured_error(json), result.images),
        _ => (CallToolResult::structured(json), result.images),
    };
    answer.content.extend(images.into_iter().map(|image| ContentBlock::image(image.data, image.mime_type)));
    answer
}
