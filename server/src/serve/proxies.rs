//! Whose address a request has: its peer's, unless that is a proxy that the config trusts.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, HeaderName};
use somahub_config::AddressRange;

const FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// Each proxy adds its own peer at the end of `X-Forwarded-For`. So the list is read backwards, and
/// only for as long as whoever wrote the entry is trusted: the rest is the client's own claim.
pub(super) fn client_address(
    peer: IpAddr,
    headers: &HeaderMap,
    trusted: &[AddressRange],
) -> IpAddr {
    let lines = || headers.get_all(FORWARDED_FOR).into_iter().rev();
    let is_trusted = |address| trusted.iter().any(|range| range.contains(address));
    let mut address = peer.to_canonical();
    if is_trusted(address) {
        let entries = lines().flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        for earlier in entries.map_while(parse) {
            address = earlier;
            if !is_trusted(address) {
                break;
            }
        }
    }
    address
}

/// Some proxies add the port.
fn parse(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    let bare = entry.trim_matches(['[', ']']).parse();
    let address = bare.or_else(|_| entry.parse().map(|socket: SocketAddr| socket.ip()));
    Some(address.ok()?.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_trusted_proxy_wrote_counts() {
        let trusted = ["10.0.0.0/8", "::1"].map(|range| range.to_owned().try_into().unwrap());
        let cases: [(_, _, &[&str], _); 9] = [
            ("a stranger's header", "192.0.2.1", &["198.51.100.7"], "192.0.2.1"),
            ("no header", "10.0.0.1", &[], "10.0.0.1"),
            ("one proxy", "::1", &["198.51.100.7"], "198.51.100.7"),
            ("a client's own claim", "10.0.0.1", &["10.9.9.9, 198.51.100.7"], "198.51.100.7"),
            ("two proxies", "10.0.0.1", &["192.0.2.1, 198.51.100.7", "10.0.0.2"], "198.51.100.7"),
            ("a mapped peer", "::ffff:10.0.0.1", &["198.51.100.7:4711"], "198.51.100.7"),
            ("IPv6 with a port", "10.0.0.1", &["[2001:db8::7]:4711"], "2001:db8::7"),
            ("a hidden address", "10.0.0.1", &["192.0.2.1, unknown"], "10.0.0.1"),
            ("text before it", "10.0.0.1", &["é, 198.51.100.7"], "198.51.100.7"),
        ];
        for (why, peer, lines, expected) in cases {
            let value = |line: &str| line.as_bytes().try_into().unwrap();
            let headers = lines.iter().map(|line| (FORWARDED_FOR, value(line))).collect();
            let address = client_address(peer.parse().unwrap(), &headers, &trusted);
            assert_eq!(address.to_string(), expected, "{why}");
        }
    }
}
