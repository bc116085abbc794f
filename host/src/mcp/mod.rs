//! The MCP server: two tools, `exec` and `wait`.

mod arguments;
mod changes;
mod elicitation;
mod http;
mod input_required;
mod known_clients;
mod listing;
mod progress;
mod stdio;
mod trace;
mod transport;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
    },
    service::{RequestContext, SubscriptionContext},
};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use self::{
    arguments::{Action, Invocation},
    input_required::{Exchange, OpenQuestions},
    known_clients::ClientTraits,
};
pub(crate) use self::{
    http::{Auth, serve_http},
    stdio::serve_stdio,
};
use crate::{client::Client, host::Host};
use codecell_runs::{
    result::{CellResult, Failure, FailureCode, Reason, Status},
    run::{Asking, CallOptions},
};

/// How long a listing waits for servers that are starting. Codex does without a server that takes a second.
const LISTING_TIMEOUT: Duration = Duration::from_millis(400);

/// Among a request's extensions. It fires when the response's connection has closed.
#[derive(Clone)]
struct Disconnected(CancellationToken);

/// The server of one client.
#[derive(Clone)]
struct Server {
    host: Arc<Host>,
    client: Arc<Client>,
    open_questions: Arc<OpenQuestions>,
}

impl Server {
    fn new(host: Arc<Host>, client: Arc<Client>) -> Self {
        Self { host, client, open_questions: Arc::default() }
    }

    fn options(&self, traits: ClientTraits, context: &RequestContext<RoleServer>) -> CallOptions {
        CallOptions {
            answer_by: traits.longest_hold(&self.host.limits).map(|hold| Instant::now() + hold),
            output_bytes: Some(traits.output_bytes(&self.host.limits)),
            program: context.client_info().map(|info| info.name.clone()),
            asking: elicitation::asking(context),
            disconnected: context.extensions.get::<Disconnected>().map(|Disconnected(token)| token.clone()),
            trace: trace::of(context),
            ..CallOptions::default()
        }
    }

    async fn perform(&self, action: Action, options: CallOptions, context: &RequestContext<RoleServer>) -> CellResult {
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
        server_info(&self.host)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let host = &self.host;
        let generation = timeout(LISTING_TIMEOUT, host.tools.ready()).await.unwrap_or_else(|_| {
            host.has_listed_early.store(true, Ordering::Relaxed);
            host.tools.latest()
        });
        Ok(ListToolsResult::with_all_items(listing::tools(
            &generation.catalog,
            &host.limits,
            ClientTraits::of(&context),
        )))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let traits = ClientTraits::of(&context);
        let mut options = self.options(traits, &context);
        let has_rounds = matches!(options.asking, Asking::InResult) || request.request_state.is_some();
        let mut exchange = has_rounds.then(|| Exchange::new(&request));
        let arguments = request.arguments.unwrap_or_default();
        let call = match &*request.name {
            "exec" => Invocation::exec(arguments),
            "wait" => Invocation::wait(arguments),
            other => {
                let advice = "codecell has only exec and wait. Call other tools from JavaScript, inside exec.";
                return Err(ErrorData::invalid_params(format!("Unknown tool \"{other}\". {advice}"), None));
            }
        };
        let Invocation { mut action, await_results, title } = match call {
            Ok(call) => call,
            Err(failure) => return Ok(tool_result(failure.into(), traits).into()),
        };
        (options.await_results, options.title) = (await_results, title);
        let mut resumed = None;
        if let (Some(state), Some(exchange)) = (&request.request_state, &mut exchange) {
            let run;
            (run, options.answers, *exchange) =
                self.open_questions.resume(state, exchange, request.input_responses.unwrap_or_default()).await?;
            (action, resumed) = (Action::Wait { run_id: run.to_string() }, Some(run));
            if !exchange.may_ask() {
                options.asking = Asking::Nobody;
            }
        }

        let cancelled = || Failure::new(Reason::Cancelled, "The call was cancelled.").into();
        let performed = context.ct.run_until_cancelled(self.perform(action, options, &context));
        // The end of the input cancels the call and closes the host, and the run may hear of either first.
        let is_cut_off = |result: &CellResult| {
            context.ct.is_cancelled()
                && matches!(&result.status, Status::Failed(failure) if failure.is(Reason::Closing))
        };
        let mut result = performed.await.filter(|result| !is_cut_off(result)).unwrap_or_else(cancelled);
        if let (Some(run), Status::Failed(failure)) = (resumed, &mut result.status)
            && (failure.code == FailureCode::Overloaded || failure.is(Reason::Closing))
        {
            failure.error = format!("codecell could not take the answers now. {}", input_required::advice(run));
        }
        if let Some(mut exchange) = exchange {
            exchange.warnings.append(&mut result.warnings);
            if let (Status::Waiting { run_id, .. }, false) = (&result.status, result.questions.is_empty()) {
                return self.open_questions.ask(run_id, result.questions, exchange).await.map(Into::into);
            }
            result.warnings = exchange.warnings;
        }
        Ok(tool_result(result, traits).into())
    }

    /// rmcp narrows this to the capabilities.
    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        tokio::select! {
            () = context.cancelled() => {}
            () = self.host.runs.closing.cancelled() => {}
            () = changes::announce_changes(&self.host, || context.sink().notify_tool_list_changed()) => {}
        }
        Ok(())
    }
}

fn server_info(host: &Host) -> ServerConfig {
    ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
        .with_server_info(Implementation::new("codecell", env!("CARGO_PKG_VERSION")))
        .with_instructions(listing::instructions(host.browser.is_some(), &host.tools.upstreams.names()))
}

fn tool_result(result: CellResult, traits: ClientTraits) -> CallToolResult {
    let (json, images) = (json!(result), result.all_images());
    let mut answer = match result.status {
        Status::Failed(_) => CallToolResult::structured_error(json),
        _ => CallToolResult::structured(json),
    };
    answer.content.extend(images.iter().map(|image| ContentBlock::image(&image.data, &image.mime_type)));
    answer.structured_content.take_if(|_| traits.hides_pictures && !images.is_empty());
    answer
}
