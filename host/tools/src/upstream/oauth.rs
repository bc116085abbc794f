//! Signing in to a server with OAuth. rmcp speaks the protocol; this module keeps what it yields between processes.

mod callback;
mod challenge;
mod credentials;
mod manager;
mod sign_in;
mod store;
mod token_source;

use url::Url;

use super::settings::Remote;
pub(super) use challenge::missing_scope;
pub(super) use credentials::Credentials;
pub use sign_in::{SignIn, SignInOptions};
pub(super) use store::RecordFile;

/// The server's URL, or why OAuth does not apply to it.
pub fn url_for_sign_in(remote: &Remote) -> Result<Url, String> {
    if remote.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
        return Err(r#"its "headers" set Authorization, which is used instead. Remove that header first"#.into());
    }
    Url::parse(&remote.url).map_err(|error| format!(r#"its "url" is not valid: {error}"#))
}
