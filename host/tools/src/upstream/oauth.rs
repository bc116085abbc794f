//! Signing in to a server with OAuth. rmcp speaks the protocol; this module keeps what it yields between processes.

mod callback;
mod sign_in;
mod store;

use std::{error::Error, path::Path};

use rmcp::transport::auth::{AuthClient, AuthError, AuthorizationManager};
use url::Url;

use super::http_client::HttpClient;
use crate::upstream::settings::Remote;
pub use sign_in::{SignIn, SignInOptions};
use store::{RecordFile, Tokens};

/// The server's URL, or why OAuth does not apply to it.
pub fn url_for_sign_in(remote: &Remote) -> Result<Url, String> {
    if remote.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err(r#"its "headers" set Authorization, which is used instead. Remove that header first"#.into());
    }
    Url::parse(&remote.url).map_err(|error| format!(r#"its "url" is not valid: {error}"#))
}

/// A client that sends the saved token and refreshes it, or `None` if the user is not signed in to this server.
pub(super) async fn authorized_client(
    server_name: &str,
    url: &Url,
    state_dir: &Path,
    http: HttpClient,
) -> Result<Option<AuthClient<HttpClient>>, String> {
    let file = RecordFile::new(state_dir, server_name, url);
    let record = file.read().map_err(|error| format!("{error}; run `codecell login {server_name}` to replace it"))?;
    let Some((registration, Some(credentials))) = record.map(|record| (record.registration, record.credentials)) else {
        return Ok(None);
    };
    let restore = async {
        let mut manager = manager(url).await?;
        manager.set_credential_store(Tokens::new(file, credentials));
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        // rmcp restores the client's id, but not its secret.
        manager.configure_client(registration.client())?;
        Ok(Some(AuthClient::new(http, manager)))
    };
    restore.await.map_err(|error| format!("its sign-in could not be restored: {}", describe(&error, url)))
}

/// It has an HTTP client of its own, so that the headers of the MCP server never go to the authorization server.
async fn manager(url: &Url) -> Result<AuthorizationManager, AuthError> {
    #[expect(deprecated, reason = "ring is the provider that this build has")]
    let _ = rustls::crypto::ring::default_provider().install_default();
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
