//! The rules alone. Nothing here opens a socket or asks a real resolver.

use std::future::{pending, ready};

use serde_json::{Value, json};

use super::*;
use crate::error::Error;

const ALLOWED: &str = "allowed";
const LOOKUP: &str = "needs a lookup";

fn rules(settings: Value) -> SsrfPolicy {
    serde_json::from_value(settings).unwrap()
}

/// Each row is a part of the expected outcome, and the URLs or bare hosts that must have it.
#[track_caller]
fn check(settings: Value, rows: &[(&str, &str)]) {
    let rules = rules(settings);
    for (expected, addresses) in rows {
        for address in addresses.split_whitespace() {
            let is_host = address.starts_with('[') || !address.contains(':');
            let url = Url::parse(&if is_host { format!("http://{address}:8080/") } else { address.into() }).unwrap();
            let outcome = match rules.judge_url(&url) {
                Ok(Verdict::Allowed) => ALLOWED.into(),
                Ok(Verdict::DependsOnAddressesOf(_)) => LOOKUP.into(),
                Err(refusal) => refusal.to_string(),
            };
            let holds = if *expected == ALLOWED { outcome == ALLOWED } else { outcome.contains(expected) };
            assert!(holds, "{address}: expected {expected:?}, got {outcome:?}");
        }
    }
}

#[test]
fn no_setting_admits_other_schemes_or_credentials() {
    check(
        json!({ "dangerouslyAllowPrivateNetwork": true, "allowedHostnames": ["a.test"] }),
        &[
            (ALLOWED, "about:blank about:blank#top http://a.test HTTPS://a.test/@x?y=u:p@z"),
            ("cannot be loaded", "file:///a data:,a javascript:0 chrome://version about:version ws://a.test"),
            ("cannot be loaded", "view-source:http://a.test blob:http://a.test/1 ftp://a.test localhost:3000"),
            ("user name or password", "http://u:p@a.test http://u@a.test http://:p@a.test"),
        ],
    );
}

#[test]
fn special_ipv4_ranges_are_refused_to_their_edges_and_in_any_spelling() {
    check(
        json!({}),
        &[
            ("loopback", "127.0.0.1 127.255.255.255 127.1 2130706433 0x7f000001 0177.0.0.1 0x7F.1"),
            ("loopback", "127.0.0.1. 127.0.0.1.. １２７。０。０。１ %31%32%37.0.0.1"),
            ("private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255"),
            ("private", "100.64.0.0 100.127.255.255"),
            ("link-local", "169.254.0.0 169.254.255.255"),
            ("allowRfc2544BenchmarkRange", "198.18.0.0 198.19.255.255"),
            ("multicast", "224.0.0.0 239.255.255.255"),
            ("reserved", "0 0.255.255.255 192.0.0.8 192.0.2.1 198.51.100.1 203.0.113.1 240.0.0.0 255.255.255.255"),
            ("reserved", "192.31.196.1 192.52.193.1 192.88.99.1 192.175.48.1"),
            (ALLOWED, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0"),
            (ALLOWED, "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255"),
            (ALLOWED, "192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255"),
        ],
    );
}

#[test]
fn ipv6_is_judged_by_its_range_or_by_the_ipv4_address_in_it() {
    check(
        json!({}),
        &[
            (
                "loopback",
                "[::1] [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1] [::FFFF:7f00:1] [64:ff9b::7f00:1] [2002:7f00:1::]",
            ),
            ("private", "[fec0::1] [::ffff:10.0.0.1] [64:ff9b::10.0.0.1] [2002:c0a8:1::1] [2600::5efe:10.0.0.1]"),
            ("link-local", "[fe80::1] [febf::1] [fe80::5efe:11.0.0.1]"),
            ("allowIpv6UniqueLocalRange", "[fc00::] [fdff::1]"),
            ("multicast", "[ff02::1]"),
            ("reserved", "[::] [::127.0.0.1] [::ffff:0:127.0.0.1] [64:ff9b:1::1] [100::1] [2001::1] [2001:1ff::1]"),
            ("reserved", "[2001:db8::1] [2620:4f:8000::1] [3fff::1] [5f00::1] [e000::1]"),
            (ALLOWED, "[2001:200::1] [2600::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] [2002:b00:1::1]"),
        ],
    );
}

#[test]
fn local_names_are_refused_without_a_lookup() {
    check(
        json!({}),
        &[
            ("local name", "localhost LOCALHOST. localhost.. ｌocalhost a.b.localhost printer.local db.Internal."),
            (LOOKUP, "a.test notlocalhost localhost.a.test a.nonlocal intranet"),
            ("not a valid URL", "."),
        ],
    );
}

#[test]
fn allowed_hosts_are_exact_unless_the_policy_is_strict() {
    let listed = json!([" LocalHost. ", "127.0.0.1", "::1", "[fd00::1]", "bücher.test", "*.corp.internal"]);
    let exact = "localhost localhost. 127.1 [::ffff:127.0.0.1] [::1] [fd00::1] xn--bcher-kva.test 11.0.0.1";
    let both = [(ALLOWED, exact), ("loopback", "127.0.0.2")];
    let lax = [("local name", "a.localhost a.corp.internal"), (LOOKUP, "a.test")];
    check(json!({ "allowedHostnames": listed }), &[both, lax].concat());
    let strict = [(ALLOWED, "a.corp.internal a.b.corp.internal."), ("strict", "a.test corp.internal acorp.internal")];
    for key in ["dangerouslyAllowPrivateNetwork", "allowPrivateNetwork"] {
        check(json!({ "allowedHostnames": listed, key: false }), &[both, strict].concat());
    }
}

#[test]
fn blocked_hosts_come_before_every_exemption() {
    check(
        json!({
            "blockedHostnames": ["*.Ads.test", "bad.test.", "11.0.0.1"],
            "allowedHostnames": ["bad.test"],
            "dangerouslyAllowPrivateNetwork": true,
        }),
        &[
            ("blockedHostnames", "a.ads.test a.b.ADS.test. bad.test bad.test.. 11.1 [::ffff:11.0.0.1]"),
            (ALLOWED, "ads.test roads.test a.bad.test"),
        ],
    );
}

#[test]
fn each_switch_opens_only_its_own_addresses() {
    let all = "localhost 10.0.0.1 [::1] a.test";
    check(json!({ "allowPrivateNetwork": true }), &[(ALLOWED, all)]);
    check(json!({ "allowPrivateNetwork": true, "dangerouslyAllowPrivateNetwork": false }), &[("strict", "a.test")]);
    let private = ("private", "10.0.0.1");
    check(json!({ "allowRfc2544BenchmarkRange": true }), &[(ALLOWED, "198.18.0.1"), ("unique", "[fd00::1]"), private]);
    check(json!({ "allowIpv6UniqueLocalRange": true }), &[(ALLOWED, "[fd00::1]"), ("bench", "198.18.0.1"), private]);
}

#[test]
fn an_entry_that_could_match_nothing_is_an_error() {
    for entry in ["", "*", "*.", "a.*.test", ".a.test", "a.test:80", "http://a.test", "10.0.0.0/8", "*.10.0.0.1", "a,b"]
    {
        let error = serde_json::from_value::<SsrfPolicy>(json!({ "blockedHostnames": [entry] })).unwrap_err();
        assert!(error.to_string().contains("is not a host"), "{entry}: {error}");
    }
}

async fn outcome(url: &str, lookup: impl Future<Output = io::Result<Vec<IpAddr>>>) -> String {
    let policy = Policy::new(&rules(json!({ "allowRfc2544BenchmarkRange": true })));
    let checked = policy.check_with(url, Duration::ZERO, |_| lookup).await;
    checked.map_or_else(|refusal| Error::from(refusal).to_string(), String::from)
}

#[tokio::test]
async fn every_address_of_a_name_must_pass() {
    for (addresses, expected) in [
        ("11.0.0.1 2600::1 198.18.0.1", "http://a.test/"),
        ("11.0.0.1 10.0.0.1", "navigation_blocked: a.test resolves to 10.0.0.1, a private address."),
        ("::ffff:127.0.0.1", "navigation_blocked: a.test resolves to ::ffff:127.0.0.1, a loopback address."),
        ("", "navigation_check_failed: a.test could not be resolved (it has no address)"),
    ] {
        let found = addresses.split_whitespace().map(|address| address.parse().unwrap()).collect();
        let outcome = outcome("HTTP://A.test", ready(Ok(found))).await;
        assert!(outcome.starts_with(expected), "{addresses}: {outcome}");
    }
}

#[tokio::test]
async fn a_lookup_that_fails_or_hangs_is_a_failed_check_and_bad_urls_get_none() {
    for (outcome, expected) in [
        (outcome("http://a.test", ready(Err(io::Error::other("down")))).await, "navigation_check_failed: a.test"),
        (outcome("http://a.test", pending()).await, "navigation_check_failed: a.test could not be resolved (no answer"),
        (outcome("a.test/page", pending()).await, "navigation_blocked: The address is not a valid URL"),
        (outcome("http://me:secret@a.test", pending()).await, "navigation_blocked: A URL may not hold"),
    ] {
        assert!(outcome.starts_with(expected) && !outcome.contains("secret"), "{outcome}");
    }
}

#[tokio::test]
async fn a_name_is_looked_up_once_unless_that_fails() {
    let lookups = Lookups::default();
    let found = vec![IpAddr::from([192, 0, 2, 1])];
    assert!(lookups.shared("a.test".into(), |_| ready(Err("down".into()))).await.is_err());
    assert_eq!(lookups.shared("a.test".into(), |_| ready(Ok(found.clone()))).await, Ok(found.clone()));
    assert_eq!(lookups.shared("a.test".into(), |_| ready(Ok(Vec::new()))).await, Ok(found));
}

#[tokio::test]
async fn requests_and_shown_addresses_are_judged_by_their_host() {
    let policy = Policy::new(&rules(json!({ "allowedHostnames": ["a.test"] })));
    assert!(policy.check_request("http://u:p@a.test/", false).await.is_ok());
    assert!(policy.check_request("http://u:p@a.test/", true).await.is_err());
    assert!(policy.check_request("http://a.test@localhost/", false).await.is_err());
    assert!(policy.check_request("file:///a", false).await.is_err());
    for (url, passes) in
        [("", true), ("blob:http://a.test/1", true), ("blob:http://localhost/1", false), ("chrome://version", false)]
    {
        assert_eq!(policy.check_shown(url).await.is_ok(), passes, "{url}");
    }
}

#[test]
fn the_resolver_flag_exempts_no_blocked_host() {
    assert_eq!(rules(json!({ "allowPrivateNetwork": true })).resolver_flag(), None);
    let both = json!({ "allowPrivateNetwork": true, "allowedHostnames": ["x.a.test", "b.test"], "blockedHostnames": ["*.a.test"] });
    assert_eq!(
        rules(both).resolver_flag().unwrap(),
        "--host-resolver-rules=MAP *.a.test ^NOTFOUND,EXCLUDE b.test,EXCLUDE b.test."
    );
}
