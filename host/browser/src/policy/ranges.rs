//! The special-use address ranges: those of IANA's special-purpose registries, multicast, and unassigned IPv6.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Range {
    Loopback,
    Private,
    LinkLocal,
    Benchmark,
    UniqueLocal,
    Multicast,
    Reserved,
}

/// The first match counts.
const RANGES: &[(Range, &[&str])] = &[
    (Range::Loopback, &["127.0.0.0/8", "::1/128"]),
    (Range::Private, &["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fec0::/10"]),
    (Range::LinkLocal, &["169.254.0.0/16", "fe80::/10"]),
    (Range::Benchmark, &["198.18.0.0/15"]),
    (Range::UniqueLocal, &["fc00::/7"]),
    (Range::Multicast, &["224.0.0.0/4", "ff00::/8"]),
    // Documentation.
    (Range::Reserved, &["192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20"]),
    // Protocol assignments (Teredo among them), and the anycast addresses of relays and of AS112.
    (Range::Reserved, &["192.0.0.0/24", "2001::/23", "192.52.193.0/24", "192.88.99.0/24"]),
    (Range::Reserved, &["192.31.196.0/24", "192.175.48.0/24", "2620:4f:8000::/48"]),
    // "This network", future use with broadcast, and all of IPv6 outside global unicast (2000::/3).
    (Range::Reserved, &["0.0.0.0/8", "240.0.0.0/4", "::/3", "4000::/2", "8000::/1"]),
];

static NETWORKS: LazyLock<Vec<(IpNet, Range)>> = LazyLock::new(|| {
    let parse = |network: &str| network.parse().expect("a valid network");
    RANGES.iter().flat_map(|&(range, networks)| networks.iter().map(move |network| (parse(network), range))).collect()
});

/// The special-use range of an address. An IPv6 address that stands for an IPv4 one is judged as that.
pub(super) fn special_range(address: IpAddr) -> Option<Range> {
    let IpAddr::V6(v6) = address else { return listed_range(address) };
    let carried = |high: u16, low: u16| listed_range(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match v6.segments() {
        // IPv4-mapped, and NAT64.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] => carried(high, low),
        // 6to4.
        [0x2002, high, low, ..] => carried(high, low),
        // ISATAP, which may follow any prefix.
        [.., 0 | 0x200, 0x5efe, high, low] => listed_range(address).or(carried(high, low)),
        _ => listed_range(address),
    }
}

fn listed_range(address: IpAddr) -> Option<Range> {
    NETWORKS.iter().find(|(network, _)| network.contains(&address)).map(|&(_, range)| range)
}
