//! The script, the WASM and the style sheet, as `build.rs` left them.
//!
//! They live in a folder named by their hash, so a browser may keep them for ever.

use std::sync::LazyLock;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use leptos::config::{LeptosOptions, get_config_from_str};

/// `Leptos.toml`, with the hash added to the assets' folder.
pub(super) static OPTIONS: LazyLock<LeptosOptions> = LazyLock::new(|| {
    let mut options =
        get_config_from_str(include_str!("../../../Leptos.toml")).expect("Leptos.toml is valid");
    options.site_pkg_dir =
        format!("{}/{}", options.site_pkg_dir, env!("SOMAHUB_ASSETS_HASH")).into();
    options
});

struct Asset {
    name: &'static str,
    content_type: &'static str,
    plain: &'static [u8],
    /// Empty in a debug build.
    brotli: &'static [u8],
}

macro_rules! asset {
    ($name:literal, $content_type:literal) => {
        Asset {
            name: $name,
            content_type: $content_type,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
            brotli: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".br")),
        }
    };
}

/// As Leptos's hydration script asks for it, which differs in a build by cargo-leptos.
const WASM: &str =
    if option_env!("LEPTOS_OUTPUT_NAME").is_some() { "somahub.wasm" } else { "somahub_bg.wasm" };

static ASSETS: [Asset; 4] = [
    asset!("somahub.js", "text/javascript; charset=utf-8"),
    Asset { name: WASM, ..asset!("somahub_bg.wasm", "application/wasm") },
    asset!("somahub.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
];

pub(super) fn url(base: &str, name: &str) -> String {
    format!("{base}{}/{name}", OPTIONS.site_pkg_dir)
}

pub(super) fn routes() -> Router {
    ASSETS.iter().fold(Router::new(), |router, asset| {
        router.route(
            &url("/", asset.name),
            get(move |headers: HeaderMap| async move { asset.answer(&headers) }),
        )
    })
}

impl Asset {
    fn answer(&self, request: &HeaderMap) -> Response {
        let headers = [
            (CONTENT_TYPE, self.content_type),
            (CACHE_CONTROL, "public, max-age=31536000, immutable"),
            (VARY, "accept-encoding"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        if !self.brotli.is_empty() && accepts_brotli(request) {
            (headers, [(CONTENT_ENCODING, "br")], self.brotli).into_response()
        } else {
            (headers, self.plain).into_response()
        }
    }
}

fn accepts_brotli(request: &HeaderMap) -> bool {
    let offers = request.get_all(ACCEPT_ENCODING).iter().filter_map(|value| value.to_str().ok());
    offers.flat_map(|offers| offers.split(',')).any(|offer| {
        let (coding, weight) = offer.split_once(';').unwrap_or((offer, ""));
        let refused =
            weight.split_once('=').is_some_and(|(_, weight)| weight.trim().parse() == Ok(0.0));
        coding.trim().eq_ignore_ascii_case("br") && !refused
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brotli_goes_only_to_those_who_accept_it() {
        let asset =
            Asset { name: "a", content_type: "text/css", plain: b"plain", brotli: b"small" };
        for (offer, brotli) in [
            ("gzip, deflate, br, zstd", true),
            ("BR;q=0.5", true),
            ("gzip", false),
            ("br; q=0, gzip", false),
        ] {
            let request = HeaderMap::from_iter([(ACCEPT_ENCODING, offer.parse().unwrap())]);
            assert_eq!(
                asset.answer(&request).headers().contains_key(CONTENT_ENCODING),
                brotli,
                "{offer}"
            );
        }
    }
}
