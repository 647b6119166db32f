//! Who an operator is: the holder of an admin token, or of a browser's login cookie.

use std::{net::IpAddr, sync::Arc};

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, header::COOKIE},
    middleware::Next,
    response::Response,
};
use somahub_api::{ErrorKind, FromLoopback};
use somahub_identity::{Caller, Operator};
use somahub_kit::app::bearer_token;

use super::{
    refusal::Refusal,
    shared::Shared,
    site::{self, Site},
};

/// For pages, which change nothing and so leave no row that needs an address.
pub(super) fn identify(shared: &Shared, headers: &HeaderMap) -> Option<Operator> {
    identify_at(shared, headers, None)
}

fn identify_at(shared: &Shared, headers: &HeaderMap, address: Option<IpAddr>) -> Option<Operator> {
    let authenticator = shared.hub.authenticator();
    match bearer_token(headers) {
        Some(token) => authenticator.operator(token, address),
        None => logins(&shared.site, headers)
            .find_map(|login| authenticator.operator_in_session(login, address)),
    }
}

/// The layer in front of every admin route. It hands the route the caller's own `Admin`.
pub(super) async fn require(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let address = shared.site.caller_address(request.extensions(), request.headers());
    let by_cookie = bearer_token(request.headers()).is_none();
    let operator = identify_at(&shared, request.headers(), address).ok_or_else(|| {
        if !by_cookie {
            shared.note_bad_token(address);
        }
        ErrorKind::Unauthorized.because("send an admin token as `Authorization: Bearer`, or log in")
    })?;
    let may_change = !request.method().is_safe();
    if by_cookie && may_change && !shared.site.is_own_page(&request) {
        let cause = "a browser's login works only from the hub's own pages";
        return Err(ErrorKind::Forbidden.because(cause).into());
    }
    if site::is_from_loopback(&request) {
        request.extensions_mut().insert(FromLoopback);
    }
    let allowance = shared.door.allowance(&Caller::Operator(operator.clone()).party().to_string());
    allowance.claim_connection(request.extensions())?;
    request.extensions_mut().insert(shared.admin.for_operator(operator));
    let response = next.run(allowance.meter_request(request)?.map(Body::new)).await;
    if may_change {
        // If a token was revoked or an agent removed, its sessions and their servers end now.
        shared.door.end_sessions(|caller| !shared.hub.is_current(caller));
    }
    Ok(response)
}

/// Browsers share cookies among a host's ports, so two hubs need two names.
pub(super) fn cookie_name(site: &Site) -> String {
    format!("somahub_{}", site.port)
}

/// The values of our cookie. Hubs under several paths of one host may each have set one.
pub(super) fn logins<'a>(site: &Site, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
    let ours = cookie_name(site);
    let lines =
        headers.get_all(COOKIE).iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    let cookies = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.split_once('='));
    cookies.filter(move |(name, _)| name.trim() == ours).map(|(_, value)| value)
}
