//! The open routes of a browser: logging in and out, and coming back from a server's OAuth login.

use std::{error::Error, sync::Arc};

use axum::{
    Form, Router,
    extract::{FromRequest, Query, RawQuery, Request, State},
    http::{
        StatusCode,
        header::{CACHE_CONTROL, SET_COOKIE},
    },
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;
use somahub_identity::Operator;

use super::{operators, shared::Shared, site::Site};
use crate::ui;

const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route("/login", get(with_code).post(with_token))
        .route("/logout", post(log_out))
        .route("/oauth/callback", get(oauth_callback))
}

#[derive(Deserialize)]
struct Link {
    code: Option<String>,
}

#[derive(Default, Deserialize)]
struct Credentials {
    token: String,
    /// The page that was asked for, below the base.
    #[serde(default)]
    next: String,
}

async fn with_code(
    State(shared): State<Arc<Shared>>,
    Query(Link { code }): Query<Link>,
    request: Request,
) -> Response {
    let Shared { hub, site, .. } = &*shared;
    let address = site.caller_address(request.extensions(), request.headers());
    if let Some(operator) =
        code.as_deref().and_then(|code| hub.authenticator().redeem_login_code(code, address))
    {
        let encrypted = site.is_encrypted(&request);
        return log_in(&shared, &operator, "", encrypted).await;
    }
    if operators::identify(&shared, request.headers()).is_some() {
        return Redirect::to(&site.base).into_response();
    }
    if code.is_some() {
        shared.note_failed_login(address);
    }
    let spent = "This link has been used or has expired. `somahub open` makes a new one.";
    ui::login_page(&site.base, "", code.map(|_| spent))
}

async fn with_token(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let encrypted = shared.site.is_encrypted(&request);
    let address = shared.site.caller_address(request.extensions(), request.headers());
    let form = Form::<Credentials>::from_request(request, &()).await;
    let Credentials { token, next } = form.map(|Form(form)| form).unwrap_or_default();
    let next = if is_page(&next) { &next } else { "" };
    match shared.hub.authenticator().operator(token.trim(), address) {
        Some(operator) => log_in(&shared, &operator, next, encrypted).await,
        None => {
            shared.note_failed_login(address);
            ui::login_page(&shared.site.base, next, Some("That is not an admin token of this hub."))
        }
    }
}

/// Whether `next` stays on this hub when it is put after the base, which `/host` and `\host` would not.
fn is_page(next: &str) -> bool {
    let (page, query) = next.split_once('?').unwrap_or((next, ""));
    page.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && query.bytes().all(|byte| byte.is_ascii_graphic())
}

async fn log_in(
    Shared { hub, site, .. }: &Shared,
    operator: &Operator,
    next: &str,
    encrypted: bool,
) -> Response {
    match hub.authenticator().start_session(operator).await {
        Ok(login) => page_with_cookie(site, next, &login, COOKIE_SECONDS, encrypted),
        Err(error) => failure(site, "The login could not be saved", &error),
    }
}

async fn log_out(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let Shared { hub, site, .. } = &*shared;
    let request = request.map(drop);
    if !site.is_own_page(&request) {
        return StatusCode::FORBIDDEN.into_response();
    }
    for login in operators::logins(site, request.headers()).collect::<Vec<_>>() {
        if let Err(error) = hub.authenticator().end_session(login).await {
            return failure(site, "You are still logged in", &error);
        }
    }
    page_with_cookie(site, "", "", 0, site.is_encrypted(&request))
}

fn failure(site: &Site, title: &str, error: &dyn Error) -> Response {
    ui::notice_page(&site.base, StatusCode::INTERNAL_SERVER_ERROR, title, &error.to_string())
}

fn page_with_cookie(
    site: &Site,
    page: &str,
    login: &str,
    seconds: u32,
    encrypted: bool,
) -> Response {
    let name = operators::cookie_name(site);
    let path = if site.base == "/" { "/" } else { site.base.trim_end_matches('/') };
    let secure = if encrypted { "; Secure" } else { "" };
    // Under `Strict`, the way back from an OAuth login would end on the login page.
    let cookie =
        format!("{name}={login}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    (
        [(SET_COOKIE, &*cookie), (CACHE_CONTROL, "no-store")],
        Redirect::to(&format!("{}{page}", site.base)),
    )
        .into_response()
}

/// Needs no token: the one-time `state` in the query ties it to a login that an operator began.
async fn oauth_callback(
    State(shared): State<Arc<Shared>>,
    RawQuery(query): RawQuery,
    request: Request,
) -> Response {
    let base = &shared.site.base;
    let uses_window = operators::identify(&shared, request.headers()).is_some();
    match shared.admin.finish_login(&query.unwrap_or_default()).await {
        Ok(login) if uses_window => {
            Redirect::to(&format!("{base}servers?server={}&login=done", login.server))
                .into_response()
        }
        Ok(login) => {
            let title = format!("Logged in to {}", login.server);
            ui::notice_page(base, StatusCode::OK, &title, "You can close this tab.")
        }
        Err(error) => {
            let status =
                StatusCode::from_u16(error.kind.status()).unwrap_or(StatusCode::BAD_REQUEST);
            ui::notice_page(base, status, "The login did not work", &error.message)
        }
    }
}
