//! The checks on `Host`, `Origin` and the bearer token, which `/mcp` and the page share.

use std::net::SocketAddr;

use axum::http::{
    HeaderMap, StatusCode,
    header::{AUTHORIZATION, HOST, ORIGIN},
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::{Host, Origin, Url};

use crate::config::Serve;

pub(crate) type Rejection = (StatusCode, &'static str);

/// The names that a server answers to, and the pages that may send it requests.
#[derive(Clone)]
pub(crate) struct Origins {
    hosts: Vec<Host>,
    origins: Vec<Origin>,
    pub is_loopback: bool,
}

impl Origins {
    pub fn new(settings: &Serve, address: SocketAddr) -> Result<Self, String> {
        let hosts = settings.allowed_hosts.iter().map(|name| {
            Host::parse(name)
                .map_err(|_| format!("serve.allowedHosts has \"{name}\". Give a name with no scheme or port."))
        });
        let origins = settings.allowed_origins.iter().map(|text| {
            origin(text).ok_or_else(|| format!("serve.allowedOrigins has \"{text}\". Write it as https://example.com."))
        });
        Ok(Self {
            hosts: hosts.collect::<Result<_, _>>()?,
            origins: origins.collect::<Result<_, _>>()?,
            is_loopback: address.ip().to_canonical().is_loopback(),
        })
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Rejection> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let own = |scheme| header(HOST).and_then(|host| origin(&format!("{scheme}://{host}")));
        if !matches!(&own("http"), Some(Origin::Tuple(_, host, _)) if self.answers_to(host)) {
            return Err((StatusCode::FORBIDDEN, "This Host is not allowed. Add its name to serve.allowedHosts.\n"));
        }
        // Behind a proxy that ends TLS, the page has the other scheme.
        if let Some(sender) = header(ORIGIN).map(origin)
            && ![own("http"), own("https")].contains(&sender)
            && !sender.is_some_and(|sender| self.origins.contains(&sender))
        {
            return Err((StatusCode::FORBIDDEN, "This Origin is not allowed. Add it to serve.allowedOrigins.\n"));
        }
        Ok(())
    }

    /// A page can point a name of its own at this server, but not an address.
    fn answers_to(&self, host: &Host) -> bool {
        self.hosts.contains(host)
            || match host {
                Host::Domain(name) => name == "localhost",
                Host::Ipv4(address) => address.is_loopback() || !self.is_loopback,
                Host::Ipv6(address) => address.to_canonical().is_loopback() || !self.is_loopback,
            }
    }
}

/// Each name with the digest of its token.
#[derive(Default)]
pub(crate) struct Tokens(Vec<(String, [u8; 32])>);

impl Tokens {
    pub fn add(&mut self, name: String, token: &str) {
        self.0.push((name, Sha256::digest(token).into()));
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// Its position among the names. Every byte of every digest is compared, so the time taken says nothing of a token.
    pub fn find(&self, token: &str) -> Option<usize> {
        let offered = Sha256::digest(token);
        let equal = self.0.iter().enumerate().filter(|(_, (_, known))| known.ct_eq(&offered[..]).into());
        equal.map(|(position, _)| position).fold(None, |_, position| Some(position))
    }
}

impl FromIterator<(String, String)> for Tokens {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(named: I) -> Self {
        let mut tokens = Self::default();
        named.into_iter().for_each(|(name, token)| tokens.add(name, &token));
        tokens
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn origin(text: &str) -> Option<Origin> {
    Some(Url::parse(text).ok()?.origin()).filter(Origin::is_tuple)
}
