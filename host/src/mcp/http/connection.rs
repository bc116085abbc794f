//! What rmcp serves over HTTP: one of these for a session, or for a single request that has none.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use parking_lot::{Mutex, MutexGuard};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CancelledNotificationParam, InitializeRequestParams, InitializeResult,
        ListToolsResult, PaginatedRequestParams, RequestId, ServerConfig, SubscriptionFilter,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::tenant::Tenant;
use crate::mcp::{Disconnected, Server, changes::announce_changes, server_info};

pub(super) struct Connection {
    tenant: Arc<Tenant>,
    session: OnceLock<Session>,
    /// The calls of `wait` in progress.
    waits: Mutex<HashMap<RequestId, CancellationToken>>,
}

struct Session {
    server: Server,
    _permit: OwnedSemaphorePermit,
    _announcements: DropGuard,
}

impl Connection {
    pub fn new(tenant: Arc<Tenant>) -> Self {
        Self { tenant, session: OnceLock::new(), waits: Mutex::default() }
    }

    fn server(&self) -> Server {
        self.session.get().map_or_else(|| self.tenant.sessionless_server(), |session| session.server.clone())
    }

    fn waits(&self) -> MutexGuard<'_, HashMap<RequestId, CancellationToken>> {
        self.waits.lock()
    }
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        server_info(&self.tenant.host)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        if self.session.get().is_none() {
            let (server, permit) = self.tenant.session_server()?;
            let (host, peer, ended) = (self.tenant.host.clone(), context.peer.clone(), CancellationToken::new());
            self.session.get_or_init(|| Session {
                server,
                _permit: permit,
                _announcements: ended.clone().drop_guard(),
            });
            tokio::spawn(ended.run_until_cancelled_owned(async move {
                announce_changes(&host, || peer.notify_tool_list_changed()).await;
            }));
        }
        self.server().initialize(request, context).await
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.server().list_tools(page, context).await
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // With no session, hanging up is how a client cancels.
        if request.name != "wait" || self.session.get().is_none() {
            return self.server().call_tool(request, context).await;
        }
        // rmcp also cancels a request whose connection or session has ended, but the run's token may come back for it.
        context.ct = CancellationToken::new();
        let request_parts = context.extensions.get::<axum::http::request::Parts>();
        if let Some(disconnected) = request_parts.and_then(|parts| parts.extensions.get::<Disconnected>()).cloned() {
            context.extensions.insert(disconnected);
        }
        let id = context.id.clone();
        self.waits().insert(id.clone(), context.ct.clone());
        let response = self.server().call_tool(request, context).await;
        self.waits().remove(&id);
        response
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _context: NotificationContext<RoleServer>) {
        if let Some(wait) = notice.request_id.and_then(|id| self.waits().remove(&id)) {
            wait.cancel();
        }
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.server().accepted_subscription_filter(requested)
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        self.server().listen(context).await
    }
}
