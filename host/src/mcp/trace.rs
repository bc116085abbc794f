//! The trace that a client's request belongs to.

use axum::http::request::Parts;
use rmcp::{RoleServer, service::RequestContext};

use codecell_tools::trace::TraceContext;

/// `_meta` comes first, since a header may be that of a proxy or a connection.
pub(super) fn of(context: &RequestContext<RoleServer>) -> Option<TraceContext> {
    TraceContext::read(|name| context.meta.get(name)?.as_str()).or_else(|| {
        let headers = &context.extensions.get::<Parts>()?.headers;
        // A tracestate may come in several lines.
        let lines: Vec<_> = headers.get_all("tracestate").iter().filter_map(|line| line.to_str().ok()).collect();
        let state = lines.join(",");
        TraceContext::read(|name| match name {
            "tracestate" => Some(state.as_str()).filter(|state| !state.is_empty()),
            _ => headers.get(name)?.to_str().ok(),
        })
    })
}
