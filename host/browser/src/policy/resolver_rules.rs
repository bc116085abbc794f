//! As much of the policy as Chromium's own resolver can hold, for connections that DevTools cannot pause:
//! WebSockets and speculative ones.

use super::SsrfPolicy;
use super::hosts::HostPattern;

/// The rules are globs over a host's text, so these are narrow enough to spare a name such as 10.cdn.example.com.
const PRIVATE_HOSTS: &str = "localhost *.localhost *.local *.internal ::1 :: ::ffff:* fe80:* 0.0.0.0 169.254.*.* \
                             192.168.*.* 127.??.*.* 127.1??.*.* 127.2??.*.* 10.??.*.* 10.1??.*.* 10.2??.*.*";

impl SsrfPolicy {
    /// The launch flag, unless there is nothing to refuse.
    pub(crate) fn resolver_flag(&self) -> Option<String> {
        let mut refused: Vec<_> = self.blocked_hostnames.iter().map(HostPattern::to_string).collect();
        if !self.allows_private_network() {
            refused.extend(PRIVATE_HOSTS.split_whitespace().map(String::from));
            refused.extend((16..32).map(|second| format!("172.{second}.*.*")));
        }
        // An exclusion beats every other rule, which an allowed host must not do to a blocked one.
        let exempt = self.allowed_hostnames.iter().filter(|entry| match entry {
            HostPattern::Exact(host) => !self.blocked_hostnames.iter().any(|blocked| blocked.matches(host)),
            HostPattern::Under(_) => self.private_network() == Some(false),
        });
        let rules = refused.iter().map(|host| format!("MAP {host} ^NOTFOUND"));
        let rules: Vec<_> = rules.chain(exempt.map(|host| format!("EXCLUDE {host},EXCLUDE {host}."))).collect();
        (!refused.is_empty()).then(|| format!("--host-resolver-rules={}", rules.join(",")))
    }
}
