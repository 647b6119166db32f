//! The `server` section: where the hub listens, and under which names it is reached.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
};

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::Cause;

/// Where the hub listens. A change needs a restart.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Listener {
    /// The address to bind. One beyond loopback needs `tls` or `publicUrl`.
    pub host: String,
    pub port: u16,
    pub tls: Option<Tls>,
    /// The URL under which a reverse proxy serves the hub, with its path if it has one.
    pub public_url: Option<Url>,
    /// Further host names under which the hub may be reached.
    pub allowed_hosts: Vec<String>,
    /// The reverse proxies whose `X-Forwarded-For` gives a caller's address for the audit.
    pub trusted_proxies: Vec<AddressRange>,
}

/// An IP address, or a range such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct AddressRange(#[schemars(with = "String")] IpNet);

impl AddressRange {
    pub fn contains(&self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl TryFrom<String> for AddressRange {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        let one = |_| written.parse().map(|address: IpAddr| address.to_canonical().into());
        let range = written.parse().or_else(one);
        range.map(Self).map_err(|_| "an entry is not an IP address or a range such as 10.0.0.0/8")
    }
}

/// Serves HTTPS on the same port.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    /// A PEM file with the certificate chain.
    pub cert: PathBuf,
    /// A PEM file with the private key.
    pub key: PathBuf,
    /// The name in the certificate, used in the URLs that the hub prints.
    pub public_host: Option<String>,
}

impl Default for Listener {
    fn default() -> Self {
        let host = "127.0.0.1".to_owned();
        let (allowed_hosts, trusted_proxies) = Default::default();
        Self { host, port: 18737, tls: None, public_url: None, allowed_hosts, trusted_proxies }
    }
}

impl Listener {
    /// Whether only this machine can connect.
    pub fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|ip| ip.is_loopback())
    }

    /// Where a hub would be bound, as far as the file tells.
    pub fn address(&self) -> SocketAddr {
        let ip = self.host.trim_matches(['[', ']']).parse();
        SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), self.port)
    }

    /// Where programs on this machine reach a hub that is `bound` there. No final slash.
    pub fn local_url(&self, mut bound: SocketAddr) -> String {
        match bound.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => bound.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => bound.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        format!("{}://{bound}", if self.tls.is_some() { "https" } else { "http" })
    }

    /// Where browsers and agents reach it. No final slash.
    pub fn url(&self, bound: SocketAddr) -> String {
        match (&self.public_url, self.tls.as_ref().and_then(|tls| tls.public_host.as_deref())) {
            (Some(url), _) => url.as_str().trim_end_matches('/').to_owned(),
            (None, Some(name)) => format!("https://{name}:{}", bound.port()),
            (None, None) => self.local_url(bound),
        }
    }

    pub(super) fn check(&self) -> Result<(), Cause> {
        if self.public_url.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")) {
            return Err(Cause::invalid("server.publicUrl", "must start with http:// or https://"));
        }
        if self.allowed_hosts.iter().any(|host| host.contains('/')) {
            return Err(Cause::invalid("server.allowedHosts", "takes host names, not URLs"));
        }
        if !self.is_loopback() && self.tls.is_none() && self.public_url.is_none() {
            let reason = "is beyond loopback, where tokens would travel in the clear; set \
                `server.tls`, or `server.publicUrl` if a proxy provides TLS";
            return Err(Cause::invalid("server.host", reason));
        }
        Ok(())
    }
}
