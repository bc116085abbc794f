//! rmcp's OAuth client, with an HTTP client that names codecell and goes only where a sign-in may.

use std::{error::Error, sync::Arc, time::Duration};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rmcp::transport::auth::{AuthError, AuthorizationManager, OAuthAddressPolicy};
use url::Url;

use crate::http_client;

const TIMEOUT: Duration = Duration::from_secs(30);

/// A company's authorization server is often on its private network. A cloud's metadata address is never allowed.
pub(super) fn address_policy(server: &Url) -> OAuthAddressPolicy {
    OAuthAddressPolicy::new(server).allowing_private_addresses()
}

/// Its client is its own, so that the headers of the MCP server never go to the authorization server.
pub(super) async fn manager(url: &Url) -> Result<AuthorizationManager, AuthError> {
    let builder = http_client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let client = builder.dns_resolver(Arc::new(Resolver(address_policy(url)))).build()?;
    let mut manager = AuthorizationManager::new_allowing_private_addresses(url.clone()).await?;
    manager.with_client(client)?;
    Ok(manager)
}

struct Resolver(OAuthAddressPolicy);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.0;
        Box::pin(async move {
            let (host, is_proxy) = (name.as_str(), is_proxy(name.as_str()));
            let found = tokio::net::lookup_host((host, 0)).await?;
            let allowed: Vec<_> = found.filter(|address| is_proxy || policy.allows_resolved_ip(address.ip())).collect();
            if allowed.is_empty() {
                return Err(format!("{host} has no address that a sign-in may reach").into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

/// The user chose it, and it is often on this machine.
fn is_proxy(host: &str) -> bool {
    let names =
        ["https_proxy", "http_proxy", "all_proxy"].into_iter().flat_map(|name| [name.into(), name.to_uppercase()]);
    names.filter_map(|name| std::env::var(name).ok()).any(|proxy| proxy.split(['/', '@', ':']).any(|part| part == host))
}

/// The error and its root cause, without the parts of the server's URL that may hold a key.
pub(super) fn describe(error: &AuthError, url: &Url) -> String {
    let text = match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    };
    let private = [url.query(), url.password()].into_iter().flatten().filter(|part| !part.is_empty());
    private.fold(text, |text, part| text.replace(part, "..."))
}
