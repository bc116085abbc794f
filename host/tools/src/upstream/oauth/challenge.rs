//! What a server said as it refused a request, kept for the next sign-in.

use std::{fs, path::Path};

use reqwest::{Response, StatusCode, header::WWW_AUTHENTICATE};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde::{Deserialize, Serialize};

use crate::state_file;

const MAX_HEADER_BYTES: usize = 8 << 10;
const MAX_SCOPES: usize = 256;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Challenge {
    /// The last `WWW-Authenticate`. A server that refuses only calls shows it to no sign-in.
    pub header: Option<String>,
    /// Each scope that a token has been found to lack.
    pub scopes: Vec<String>,
}

impl Challenge {
    pub fn read(file: &Path) -> Self {
        fs::read(file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn note(file: &Path, response: &Response) {
        let Some(header) = header(response) else { return };
        let known = Self::read(file);
        let missing = missing_scope(response).unwrap_or_default();
        let mut scopes = known.scopes.clone();
        add_scopes(&mut scopes, missing.split_whitespace());
        scopes.drain(..scopes.len().saturating_sub(MAX_SCOPES));
        let challenge = Self { header: Some(header.into()), scopes };
        if challenge != known
            && let Err(error) = state_file::write(file, &challenge)
        {
            tracing::warn!("what the server needs of a sign-in cannot be saved in {}: {error}", file.display());
        }
    }
}

pub(super) fn add_scopes(scopes: &mut Vec<String>, more: impl IntoIterator<Item = impl Into<String>>) {
    for scope in more.into_iter().map(Into::into) {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
}

fn header(response: &Response) -> Option<&str> {
    let is_refusal = matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    response
        .headers()
        .get(WWW_AUTHENTICATE)
        .filter(|value| is_refusal && value.len() <= MAX_HEADER_BYTES)?
        .to_str()
        .ok()
}

/// With spaces between several.
pub(in crate::upstream) fn missing_scope(response: &Response) -> Option<String> {
    let params = WWWAuthenticateParams::parse(header(response)?, response.url());
    params.scope.filter(|_| response.status() == StatusCode::FORBIDDEN)
}
