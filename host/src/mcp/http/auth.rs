//! Which agents may use `/mcp`.

use std::net::SocketAddr;

use axum::http::{HeaderMap, StatusCode};

use crate::{
    config::Serve,
    http_checks::{Origins, Rejection, Tokens, bearer},
};

pub(crate) struct Auth {
    tokens: Tokens,
    origins: Origins,
}

impl Auth {
    pub fn new(settings: &Serve, address: SocketAddr) -> Result<Self, String> {
        let (tokens, origins) = (Tokens::from_iter(settings.tokens()?), Origins::new(settings, address)?);
        if tokens.names().is_empty() && !origins.is_loopback {
            return Err(format!(
                "{address} is not a loopback address, so it needs a bearer token. Add one to serve.tokens in the \
                 configuration, or listen on 127.0.0.1."
            ));
        }
        Ok(Self { tokens, origins })
    }

    /// The names of the tokens. With none, all callers are one tenant, whose name is empty.
    pub(super) fn tenants(&self) -> Vec<&str> {
        Some(self.tokens.names()).filter(|names| !names.is_empty()).unwrap_or_else(|| vec![""])
    }

    /// Gives the caller's position in `tenants`.
    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<usize, Rejection> {
        self.origins.check(headers)?;
        if self.tokens.names().is_empty() {
            return Ok(0);
        }
        let advice = "Send `Authorization: Bearer TOKEN`, with one of serve.tokens.\n";
        bearer(headers).and_then(|token| self.tokens.find(token)).ok_or((StatusCode::UNAUTHORIZED, advice))
    }
}
