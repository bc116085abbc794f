//! Signing in to a server with OAuth. rmcp speaks the protocol; this module keeps what it yields between processes.

mod callback;
mod sign_in;
mod store;
mod token_source;

use std::error::Error;

use rmcp::transport::auth::{AuthError, AuthorizationManager};
use url::Url;

use super::{settings::Remote, tls};
pub use sign_in::{SignIn, SignInOptions};
pub(super) use token_source::TokenSource;

/// The server's URL, or why OAuth does not apply to it.
pub fn url_for_sign_in(remote: &Remote) -> Result<Url, String> {
    if remote.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err(r#"its "headers" set Authorization, which is used instead. Remove that header first"#.into());
    }
    Url::parse(&remote.url).map_err(|error| format!(r#"its "url" is not valid: {error}"#))
}

/// It has an HTTP client of its own, so that the headers of the MCP server never go to the authorization server.
async fn manager(url: &Url) -> Result<AuthorizationManager, AuthError> {
    tls::install_provider();
    // A company's authorization server is often on its private network.
    AuthorizationManager::new_allowing_private_addresses(url.clone()).await
}

/// The error and its root cause, without the parts of the server's URL that may hold a key.
fn describe(error: &AuthError, url: &Url) -> String {
    let text = match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    };
    let private = [url.query(), url.password()].into_iter().flatten().filter(|part| !part.is_empty());
    private.fold(text, |text, part| text.replace(part, "..."))
}
