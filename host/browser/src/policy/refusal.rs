//! Why the policy did not pass an address, and which setting would.

use std::net::IpAddr;

use super::hosts::Host;
use super::ranges::Range;
use crate::error::{Code, Error};

/// No message repeats the URL, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub(crate) enum AddressRefusal {
    #[error("The address is not a valid URL ({0}). Give a whole one, such as https://example.com/.")]
    Malformed(url::ParseError),
    #[error("A `{0}:` address cannot be loaded. Use one that starts with http:// or https://, or about:blank.")]
    Scheme(String),
    #[error("A URL may not hold a user name or password. Remove them, and sign in on the page.")]
    Credentials,
    #[error("This is codecell's own page, which is for people only. No setting allows it.")]
    OwnPage,
    #[error("{0} matches `browser.ssrfPolicy.blockedHostnames`. Remove its entry there to allow it.")]
    Listed(Host),
    #[error(
        "{0} is not listed, and the policy is strict because `dangerouslyAllowPrivateNetwork` is false. To allow \
         it, add it to `browser.ssrfPolicy.allowedHostnames`."
    )]
    Unlisted(Host),
    #[error("{0} is a local name. {remedy}", remedy = remedy(None))]
    LocalName(Host),
    #[error("{host} is {}. {}", describe(*.range), remedy(Some(*.range)))]
    SpecialAddress { host: Host, range: Range },
    #[error("{name} resolves to {address}, {}. {}", describe(*.range), remedy(Some(*.range)))]
    ResolvesToSpecial { name: String, address: IpAddr, range: Range },
    /// The check failed: no rule refuses the name, but none could pass it.
    #[error("{name} could not be resolved ({cause}), so it was not loaded. Check its spelling and the network.")]
    Unresolved { name: String, cause: String },
}

impl AddressRefusal {
    pub fn code(&self) -> Code {
        match self {
            Self::Unresolved { .. } => Code::NavigationCheckFailed,
            _ => Code::NavigationBlocked,
        }
    }

    /// The error for an address that the caller did not give, led by what came of it.
    pub fn explained(&self, outcome: &str) -> Error {
        self.code().error(format!("{outcome} {self}"))
    }
}

impl From<AddressRefusal> for Error {
    fn from(refusal: AddressRefusal) -> Self {
        refusal.code().error(refusal.to_string())
    }
}

fn describe(range: Range) -> &'static str {
    match range {
        Range::Loopback => "a loopback address",
        Range::Private => "a private address",
        Range::LinkLocal => "a link-local address",
        Range::Benchmark => "an address reserved for benchmarks",
        Range::UniqueLocal => "a unique local address",
        Range::Multicast => "a multicast address",
        Range::Reserved => "a reserved address",
    }
}

/// Names the narrowest settings that lift a refusal.
fn remedy(range: Option<Range>) -> String {
    let switch = match range {
        Some(Range::Benchmark) => "allowRfc2544BenchmarkRange",
        Some(Range::UniqueLocal) => "allowIpv6UniqueLocalRange",
        _ => "dangerouslyAllowPrivateNetwork",
    };
    format!(
        "To allow it, add the exact host to `browser.ssrfPolicy.allowedHostnames`, or set `browser.ssrfPolicy.{switch}`."
    )
}
