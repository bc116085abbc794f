//! The checks on `Host`, `Origin` and the bearer token.

use std::net::SocketAddr;

use axum::http::{
    HeaderMap, StatusCode,
    header::{AUTHORIZATION, HOST, ORIGIN},
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::{Host, Origin, Url};

use crate::config::Serve;

pub(crate) struct Auth {
    /// Each name with the digest of its token.
    tokens: Vec<(String, [u8; 32])>,
    hosts: Vec<Host>,
    origins: Vec<Origin>,
    is_loopback: bool,
}

pub(super) type Rejection = (StatusCode, &'static str);

impl Auth {
    pub fn new(settings: &Serve, address: SocketAddr) -> Result<Self, String> {
        let tokens = Vec::from_iter(settings.tokens()?.into_iter().map(|(name, token)| (name, digest(&token))));
        let is_loopback = address.ip().to_canonical().is_loopback();
        if tokens.is_empty() && !is_loopback {
            return Err(format!(
                "{address} is not a loopback address, so it needs a bearer token. Add one to serve.tokens in the \
                 configuration, or listen on 127.0.0.1."
            ));
        }
        let hosts = settings.allowed_hosts.iter().map(|name| {
            Host::parse(name)
                .map_err(|_| format!("serve.allowedHosts has \"{name}\". Give a name with no scheme or port."))
        });
        let origins = settings.allowed_origins.iter().map(|text| {
            origin(text).ok_or_else(|| format!("serve.allowedOrigins has \"{text}\". Write it as https://example.com."))
        });
        Ok(Self {
            tokens,
            hosts: hosts.collect::<Result<_, _>>()?,
            origins: origins.collect::<Result<_, _>>()?,
            is_loopback,
        })
    }

    /// The names of the tokens. With none, all callers are one tenant, whose name is empty.
    pub(super) fn tenants(&self) -> Vec<&str> {
        if self.tokens.is_empty() { vec![""] } else { self.tokens.iter().map(|(name, _)| name.as_str()).collect() }
    }

    /// Gives the caller's position in `tenants`.
    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<usize, Rejection> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let own = header(HOST).and_then(|host| origin(&format!("http://{host}")));
        if !matches!(&own, Some(Origin::Tuple(_, host, _)) if self.answers_to(host)) {
            return Err((StatusCode::FORBIDDEN, "This Host is not allowed. Add its name to serve.allowedHosts.\n"));
        }
        if let Some(sender) = header(ORIGIN).map(origin)
            && sender != own
            && !sender.is_some_and(|sender| self.origins.contains(&sender))
        {
            return Err((StatusCode::FORBIDDEN, "This Origin is not allowed. Add it to serve.allowedOrigins.\n"));
        }
        if self.tokens.is_empty() {
            return Ok(0);
        }
        header(AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .and_then(|(_, token)| self.tenant_of(token.trim()))
            .ok_or((StatusCode::UNAUTHORIZED, "Send `Authorization: Bearer TOKEN`, with one of serve.tokens.\n"))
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

    /// Every byte of every digest is compared, so the time taken says nothing of a token.
    fn tenant_of(&self, token: &str) -> Option<usize> {
        let offered = digest(token);
        let equal = self.tokens.iter().enumerate().filter(|(_, (_, known))| known.ct_eq(&offered).into());
        equal.map(|(position, _)| position).fold(None, |_, position| Some(position))
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

fn origin(text: &str) -> Option<Origin> {
    Some(Url::parse(text).ok()?.origin()).filter(Origin::is_tuple)
}
