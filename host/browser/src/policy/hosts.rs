//! Hosts in one spelling, and the entries of `allowedHostnames` and `blockedHostnames`.

use std::fmt;
use std::net::IpAddr;

use serde::Deserialize;

/// A host with no trace of its spelling: case, trailing dots, Unicode, or the notation of an address.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Host {
    Name(String),
    Address(IpAddr),
}

impl Host {
    pub(super) fn parse(text: &str) -> Result<Self, url::ParseError> {
        // A URL needs brackets around an IPv6 address, but a setting does not.
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        Ok(match url::Host::parse(text)? {
            url::Host::Domain(name) if name.ends_with('.') => Self::parse(name.trim_end_matches('.'))?,
            url::Host::Domain(name) => Self::Name(name),
            url::Host::Ipv4(address) => Self::Address(address.into()),
            url::Host::Ipv6(address) => Self::Address(address.to_canonical()),
        })
    }

    /// Whether this is a name that only ever means this machine or its network.
    pub(super) fn is_local_name(&self) -> bool {
        matches!(self, Self::Name(name) if name == "localhost")
            || ["localhost", "local", "internal"].iter().any(|zone| self.is_under(zone))
    }

    fn is_under(&self, zone: &str) -> bool {
        matches!(self, Self::Name(name) if name.strip_suffix(zone).is_some_and(|labels| labels.ends_with('.')))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum HostPattern {
    Exact(Host),
    /// `*.zone`: names at any depth below it, but not the zone itself.
    Under(String),
}

impl HostPattern {
    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exact(_))
    }

    pub fn matches(&self, host: &Host) -> bool {
        match self {
            Self::Exact(exact) => exact == host,
            Self::Under(zone) => host.is_under(zone),
        }
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(host) => host.fmt(f),
            Self::Under(zone) => write!(f, "*.{zone}"),
        }
    }
}

/// An entry that could match nothing is an error, since in `blockedHostnames` it would silently block nothing.
impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(entry: String) -> Result<Self, String> {
        let zone = entry.trim().strip_prefix("*.");
        match (Host::parse(zone.unwrap_or(entry.trim())), zone) {
            (Ok(Host::Name(name)), _) if name.contains(['*', ',']) || name.starts_with('.') => None,
            (Ok(Host::Name(name)), Some(_)) => Some(Self::Under(name)),
            (Ok(host), None) => Some(Self::Exact(host)),
            _ => None,
        }
        .ok_or_else(|| {
            format!(
                "{entry:?} is not a host. Write a name, an IP address or a pattern such as *.example.com, with no \
                 scheme, port or path"
            )
        })
    }
}
