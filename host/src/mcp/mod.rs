//! The MCP server: two tools, `exec` and `wait`.

mod arguments;
mod listing;
mod stdio;
mod transport;

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::json;

use self::arguments::Call;
pub(crate) use self::stdio::serve_stdio;
use crate::{
    client::Client,
    result::{CellResult, Failure, FailureCode, Phase, Status},
};

struct Server {
    client: Arc<Client>,
}

impl Server {
    async fn perform(&self, call: Result<Call, String>) -> CellResult {
        match call {
            Ok(Call::Exec { code }) => self.client.exec(code).await,
            Ok(Call::Wait { run_id }) => self.client.wait(&run_id).await,
            Err(complaint) => Failure::invalid_input(complaint).into(),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("codecell", env!("CARGO_PKG_VERSION")))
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
        let result = context.ct.run_until_cancelled(self.perform(call)).await.unwrap_or_else(cancelled);
        Ok(match result.status {
            Status::Failed(_) => CallToolResult::structured_error(json!(result)),
            _ => CallToolResult::structured(json!(result)),
        }
        .into())
    }
}
