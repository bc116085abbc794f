//! What is known of the clients that people use, by the name in their `clientInfo`. docs/installing.md has the sources.

use std::time::Duration;

use rmcp::{RoleServer, service::RequestContext};

use codecell_runs::limits::Limits;

/// Leaves time for storing the run, and for the answer to travel.
const MARGIN: Duration = Duration::from_secs(5);
/// Clients, and the proxies before a server, often give up on a response after this.
const HTTP_TIMEOUT_SECONDS: u64 = 60;

/// The default is for a client that is not known.
#[derive(Clone, Copy, Default)]
pub(super) struct ClientTraits {
    /// It cuts a result that has more output than this.
    max_output_bytes: Option<usize>,
    /// It cancels a call after this long.
    timeout_seconds: Option<u64>,
    /// It shows its model nothing but `structuredContent`, if there is any.
    pub hides_pictures: bool,
}

const KNOWN: [(&str, Option<usize>, u64, bool); 6] = [
    ("claude-code", None, 3600, false),
    ("claude-ai", None, 60, false),
    ("codex-mcp-client", Some(10_000), 60, true),
    ("gemini-cli-mcp-client", Some(34_000), 600, false),
    ("opencode", Some(44_000), 60, false),
    ("Zed", None, 60, false),
];

impl ClientTraits {
    pub fn of(context: &RequestContext<RoleServer>) -> Self {
        let known = context.client_info().and_then(|info| KNOWN.into_iter().find(|(name, ..)| *name == info.name));
        let Some((_, max_output_bytes, seconds, hides_pictures)) = known else { return Self::default() };
        let is_on_http = context.extensions.get::<axum::http::request::Parts>().is_some();
        let seconds = if is_on_http { seconds.min(HTTP_TIMEOUT_SECONDS) } else { seconds };
        Self { max_output_bytes, timeout_seconds: Some(seconds), hides_pictures }
    }

    /// A user who has raised `maxOutputBytes` is taken to have raised the client's limit too.
    pub fn output_bytes(&self, limits: &Limits) -> usize {
        let is_raised = limits.max_output_bytes > Limits::default().max_output_bytes;
        self.max_output_bytes.filter(|_| !is_raised).unwrap_or(usize::MAX).min(limits.max_output_bytes)
    }

    /// How long a call may stay open. A stretch of JavaScript that begins just then still has all of `timeoutMs`.
    pub fn longest_hold(&self, limits: &Limits) -> Option<Duration> {
        let timeout = Duration::from_secs(self.timeout_seconds?);
        Some(timeout.saturating_sub(limits.timeout + MARGIN).max(timeout / 3))
    }
}
