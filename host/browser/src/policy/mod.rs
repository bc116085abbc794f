//! The navigation policy: which addresses the browser may load.

mod hosts;
mod lookups;
mod ranges;
mod refusal;
mod resolver_rules;
#[cfg(test)]
mod tests;
mod ui_addresses;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use crate::secrets::HttpCredentials;
use hosts::{Host, HostPattern};
use lookups::Lookups;
use ranges::{Range, special_range};
pub(crate) use refusal::AddressRefusal;
pub use ui_addresses::UiAddresses;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// `browser.ssrfPolicy`. docs/reference/browser-settings.md describes each key.
#[derive(Debug, Clone, Default, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SsrfPolicy {
    #[schemars(with = "Vec<String>")]
    allowed_hostnames: Vec<HostPattern>,
    #[schemars(with = "Vec<String>")]
    blocked_hostnames: Vec<HostPattern>,
    dangerously_allow_private_network: Option<bool>,
    /// The old name of the key above.
    allow_private_network: Option<bool>,
    allow_rfc2544_benchmark_range: bool,
    allow_ipv6_unique_local_range: bool,
}

/// What is left to do for a URL that no rule refuses as it is written.
#[derive(Debug, PartialEq)]
enum Verdict<'a> {
    Allowed,
    DependsOnAddressesOf(&'a str),
}

impl SsrfPolicy {
    fn private_network(&self) -> Option<bool> {
        self.dangerously_allow_private_network.or(self.allow_private_network)
    }

    pub(crate) fn allows_private_network(&self) -> bool {
        self.private_network() == Some(true)
    }

    fn judge_url<'a>(&self, url: &'a Url) -> Result<Verdict<'a>, AddressRefusal> {
        match url.scheme() {
            "http" | "https" => {}
            "about" if url.path() == "blank" => return Ok(Verdict::Allowed),
            scheme => return Err(AddressRefusal::Scheme(scheme.into())),
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(AddressRefusal::Credentials);
        }
        let written = url.host_str().unwrap_or_default();
        let host = Host::parse(written).map_err(AddressRefusal::Malformed)?;
        if self.blocked_hostnames.iter().any(|entry| entry.matches(&host)) {
            return Err(AddressRefusal::Listed(host));
        }
        let strict = self.private_network() == Some(false);
        let exempts = |entry: &HostPattern| (strict || entry.is_exact()) && entry.matches(&host);
        if self.allows_private_network() || self.allowed_hostnames.iter().any(exempts) {
            return Ok(Verdict::Allowed);
        }
        match host {
            Host::Address(address) => match self.closed_range(address) {
                Some(range) => Err(AddressRefusal::SpecialAddress { host, range }),
                None => Ok(Verdict::Allowed),
            },
            Host::Name(_) if strict => Err(AddressRefusal::Unlisted(host)),
            Host::Name(_) if host.is_local_name() => Err(AddressRefusal::LocalName(host)),
            // A trailing dot changes the lookup, so the name is resolved as the browser will see it.
            Host::Name(_) => Ok(Verdict::DependsOnAddressesOf(written)),
        }
    }

    /// The browser may connect to any address of a name, so every one must pass.
    fn judge_addresses(&self, name: &str, addresses: &[IpAddr]) -> Result<(), AddressRefusal> {
        if addresses.is_empty() {
            return Err(AddressRefusal::Unresolved { name: name.into(), cause: "it has no address".into() });
        }
        addresses.iter().try_for_each(|&address| match self.closed_range(address) {
            Some(range) => Err(AddressRefusal::ResolvesToSpecial { name: name.into(), address, range }),
            None => Ok(()),
        })
    }

    fn closed_range(&self, address: IpAddr) -> Option<Range> {
        special_range(address).filter(|range| match range {
            Range::Benchmark => !self.allow_rfc2544_benchmark_range,
            Range::UniqueLocal => !self.allow_ipv6_unique_local_range,
            _ => true,
        })
    }
}

/// The rules together with name resolution. Clones share both.
#[derive(Clone)]
pub(crate) struct Policy {
    rules: Arc<SsrfPolicy>,
    lookups: Arc<Lookups>,
    credentials: Arc<[HttpCredentials]>,
    ui: UiAddresses,
}

impl Policy {
    pub fn new(rules: &SsrfPolicy) -> Self {
        Self {
            rules: Arc::new(rules.clone()),
            lookups: Arc::default(),
            credentials: Arc::default(),
            ui: UiAddresses::default(),
        }
    }

    pub fn refusing(self, ui: &UiAddresses) -> Self {
        Self { ui: ui.clone(), ..self }
    }

    pub fn with_credentials(self, credentials: &[HttpCredentials]) -> Self {
        Self { credentials: credentials.into(), ..self }
    }

    /// What the browser may sign in with, each at its own origin.
    pub fn credentials(&self) -> &[HttpCredentials] {
        &self.credentials
    }

    pub fn allows_every_host(&self) -> bool {
        self.rules.allows_private_network() && self.rules.blocked_hostnames.is_empty()
    }

    /// The URL in the form that was checked, which is the one to give to the browser.
    pub async fn check(&self, url: &str) -> Result<Url, AddressRefusal> {
        self.check_with(url, LOOKUP_TIMEOUT, |name| self.lookups.addresses(name)).await
    }

    /// Judges a request that the browser is about to send.
    pub async fn check_request(&self, url: &str, is_document: bool) -> Result<(), AddressRefusal> {
        let url = Url::parse(url).map_err(AddressRefusal::Malformed)?;
        match url.scheme() {
            // These never leave the browser, whose PDF viewer and error pages are made of them.
            "blob" | "data" | "chrome" | "chrome-extension" | "chrome-untrusted" | "devtools" => Ok(()),
            // A script may sign in to its own server with a name and password.
            "http" | "https" if !is_document => self.check(&url.origin().ascii_serialization()).await.map(drop),
            _ => self.check(url.as_str()).await.map(drop),
        }
    }

    /// Judges the address that a tab is at. It has none before its first page, and a blob counts as its maker.
    pub async fn check_shown(&self, url: &str) -> Result<(), AddressRefusal> {
        match url.strip_prefix("blob:").unwrap_or(url) {
            "" | ":" => Ok(()),
            blob if blob.starts_with("null/") => Ok(()),
            url => self.check(url).await.map(drop),
        }
    }

    async fn check_with<Lookup: Future<Output = io::Result<Vec<IpAddr>>>>(
        &self,
        url: &str,
        limit: Duration,
        look_up: impl FnOnce(String) -> Lookup,
    ) -> Result<Url, AddressRefusal> {
        let url = Url::parse(url).map_err(AddressRefusal::Malformed)?;
        if self.ui.contain(&url).await {
            return Err(AddressRefusal::OwnPage);
        }
        if let Verdict::DependsOnAddressesOf(name) = self.rules.judge_url(&url)? {
            let unresolved = |cause| AddressRefusal::Unresolved { name: name.into(), cause };
            let addresses = tokio::time::timeout(limit, look_up(name.into()))
                .await
                .map_err(|_| unresolved(format!("no answer within {} ms", limit.as_millis())))?
                .map_err(|error| unresolved(error.to_string()))?;
            self.rules.judge_addresses(name, &addresses)?;
        }
        Ok(url)
    }
}
