//! What every HTTP client of this crate starts from.

use std::error::Error;

/// Some firewalls refuse a request without one.
const USER_AGENT: &str = concat!("codecell/", env!("CARGO_PKG_VERSION"));

pub(crate) fn builder() -> reqwest::ClientBuilder {
    // A provider that an embedding program has installed stays.
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that is built in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(USER_AGENT).referer(false)
}

/// Leaves out the URL, which may hold a credential.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
