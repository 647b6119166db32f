//! Where the hub is: its addresses, and what a request says of where it came from.

use std::net::{IpAddr, SocketAddr};

use axum::http::{
    Extensions, HeaderMap, Request, Version,
    header::{HOST, ORIGIN},
    uri::Authority,
};
use somahub_config::{AddressRange, Listener};
use somahub_kit::{door::Hosts, net::Connection};

use super::proxies;

const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

pub(super) struct Site {
    /// For programs on this machine. No final slash.
    pub(super) local_url: String,
    /// For browsers and agents. No final slash.
    pub(super) public_url: String,
    /// The public path, with both slashes: `/` or `/hub/`.
    pub(super) base: String,
    pub(super) hosts: Hosts,
    pub(super) port: u16,
    public_origin: Option<String>,
    tls: bool,
    trusted_proxies: Vec<AddressRange>,
}

impl Site {
    pub(super) fn new(settings: &Listener, bound: SocketAddr) -> Self {
        let (port, tls, public) =
            (bound.port(), settings.tls.as_ref(), settings.public_url.as_ref());
        let tls_name = tls.and_then(|tls| tls.public_host.as_deref());
        let own_ip = (!bound.ip().is_unspecified()).then(|| bound.ip().to_string());
        let names = own_ip.as_deref().into_iter().chain([settings.host.as_str()]);
        let names = names
            .chain(tls_name)
            .chain(public.and_then(|url| url.host_str()))
            .chain(settings.allowed_hosts.iter().map(String::as_str));
        let public_origin = public.map(|url| url.origin().ascii_serialization());
        let hosts =
            names.filter(|name| !is_loopback(name)).fold(Hosts::loopback(), Hosts::allow_host);
        Self {
            local_url: settings.local_url(bound),
            public_url: settings.url(bound),
            base: format!("{}/", public.map_or("", |url| url.path().trim_end_matches('/'))),
            hosts: public_origin.iter().fold(hosts, Hosts::allow_origin),
            port,
            public_origin,
            tls: tls.is_some(),
            trusted_proxies: settings.trusted_proxies.clone(),
        }
    }

    /// For the audit.
    pub(super) fn caller_address(
        &self,
        extensions: &Extensions,
        headers: &HeaderMap,
    ) -> Option<IpAddr> {
        let peer = extensions.get::<Connection>()?.remote.ip();
        Some(proxies::client_address(peer, headers, &self.trusted_proxies))
    }

    /// What follows the base in `path`, for a proxy that passes the prefix on.
    pub(super) fn below_base<'a>(&self, path: &'a str) -> Option<&'a str> {
        let prefix = self.base.strip_suffix('/').filter(|prefix| !prefix.is_empty())?;
        match path.strip_prefix(prefix)? {
            "" => Some("/"),
            rest => rest.starts_with('/').then_some(rest),
        }
    }

    /// Whether one of our own pages sent this. A cookie alone does not show that: a browser also
    /// sends it for pages on other ports of the same host.
    pub(super) fn is_own_page<B>(&self, request: &Request<B>) -> bool {
        let origin = request.headers().get(ORIGIN).and_then(|origin| origin.to_str().ok());
        origin.is_some_and(|origin| {
            self.public_origin.as_deref() == Some(origin)
                || origin
                    .split_once("://")
                    .is_some_and(|(_, host)| authority(request) == Some(host))
        })
    }

    /// Whether the browser that sent this is using HTTPS.
    pub(super) fn is_encrypted<B>(&self, request: &Request<B>) -> bool {
        self.tls || (self.public_url.starts_with("https:") && !is_from_loopback(request))
    }
}

/// Whether a request came from this machine, and through no proxy.
pub(super) fn is_from_loopback<B>(request: &Request<B>) -> bool {
    let peer = request.extensions().get::<Connection>().map(|connection| connection.remote.ip());
    let host = authority(request).and_then(|authority| authority.parse::<Authority>().ok());
    peer.is_some_and(|peer| peer.to_canonical().is_loopback())
        && host.is_some_and(|host| is_loopback(host.host()))
        && !PROXY_HEADERS.iter().any(|&name| request.headers().contains_key(name))
        // Left to its defaults, nginx adds no header, and this is its only trace.
        && request.version() != Version::HTTP_10
}

fn authority<B>(request: &Request<B>) -> Option<&str> {
    let header = || request.headers().get(HOST)?.to_str().ok();
    request.uri().authority().map(Authority::as_str).or_else(header)
}

fn is_loopback(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "::1" | "[::1]")
}
