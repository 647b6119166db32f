//! Whole HTML documents, and the headers that keep them safe.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{Html, IntoResponse, Response};
use leptos::nonce::Nonce;
use leptos::prelude::*;
use leptos_meta::MetaTags;
use leptos_router::location::RequestUrl;
use somahub_api::Admin;
use somahub_app::{App, Boot, Sentence};

use super::assets;

/// Nothing loads from elsewhere, no style is inline, and no other site may frame the page.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self' data:; media-src data:; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) async fn window(
    admin: Arc<dyn Admin>,
    base: &str,
    boot: Boot,
    request: Request,
) -> Response {
    let nonce = Nonce::new();
    // `cargo leptos watch` tells the page to reload through a socket of its own.
    let watching = cfg!(debug_assertions) && std::env::var_os("LEPTOS_WATCH").is_some();
    let reloads = if watching { " ws:" } else { "" };
    let policy = format!(
        "{POLICY}; connect-src 'self'{reloads}; script-src 'self' 'nonce-{nonce}' 'wasm-unsafe-eval'"
    );
    let (base, root) = (base.to_owned(), base.trim_end_matches('/').to_owned());
    // The router matches the address that the browser has, and a proxy may have taken the base off.
    let url = RequestUrl::new(&format!("{root}{}", target(&request)));
    let context = move || {
        provide_context(nonce.clone());
        provide_context(url.clone());
        provide_context(admin.clone());
        provide_context(boot.clone());
    };
    let page = move || {
        let head = view! {
            <AutoReload options=assets::OPTIONS.clone() disable_watch=!watching />
            <HydrationScripts options=assets::OPTIONS.clone() root=root.clone() />
            <MetaTags />
        };
        document(&base, head.into_any(), view! { <App /> }.into_any())
    };
    guarded(&policy, leptos_axum::render_app_async_with_context(context, page)(request).await)
}

/// The path below the base, and the query.
pub(super) fn target(request: &Request) -> &str {
    request.uri().path_and_query().map_or("/", |target| target.as_str())
}

/// Asks for the admin token, and then goes to `next`, below the base. It needs no script.
pub(crate) fn login_page(base: &str, next: &str, error: Option<&str>) -> Response {
    let error = error.map(
        |error| view! { <p class="callout" data-tone="bad" role="alert"><Sentence text=error /></p> },
    );
    let content = view! {
        <p class="muted">
            "Run " <code>"somahub open"</code> " on the hub's machine, or paste the token from "
            <code>"admin.token"</code> " in its home."
        </p>
        {error}
        <form class="stack" method="post" action=format!("{base}login")>
            <input type="hidden" name="next" value=next.to_owned() />
            <label class="field">
                <span class="field-name">"Admin token"</span>
                <input class="mono" type="password" name="token" autocomplete="current-password" required autofocus />
            </label>
            <button class="button primary">"Log in"</button>
        </form>
    };
    alone(base, StatusCode::UNAUTHORIZED, "Log in to somahub", content.into_any())
}

/// A page with one thing to say.
pub(crate) fn notice_page(base: &str, status: StatusCode, title: &str, text: &str) -> Response {
    let content = view! {
        <p class="prose"><Sentence text /></p>
        <a class="button" href=base.to_owned()>"Open the hub"</a>
    };
    alone(base, status, title, content.into_any())
}

fn alone(base: &str, status: StatusCode, title: &str, content: AnyView) -> Response {
    let body = view! {
        <main class="alone">
            <div class="stack">
                <div class="logo"></div>
                <h1>{title.to_owned()}</h1>
                {content}
            </div>
        </main>
    };
    let head = view! { <title>{title.to_owned()}</title> };
    guarded(POLICY, (status, Html(document(base, head.into_any(), body.into_any()).to_html())))
}

fn document(base: &str, head: AnyView, body: AnyView) -> AnyView {
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href=assets::url(base, "icon.svg") />
                <link rel="stylesheet" href=assets::url(base, "somahub.css") />
                {head}
            </head>
            <body>{body}</body>
        </html>
    }
    .into_any()
}

fn guarded(policy: &str, page: impl IntoResponse) -> Response {
    let headers = [
        (CONTENT_SECURITY_POLICY, policy),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Not `no-referrer`, under which a form's `Origin` is `null` and the hub refuses it.
        (REFERRER_POLICY, "same-origin"),
    ];
    (headers, page).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn others_text_stays_text() {
        let page = notice_page("/hub/", StatusCode::BAD_REQUEST, "</title><script>", "<img src=x>");
        let html = axum::body::to_bytes(page.into_body(), usize::MAX).await.unwrap();
        let html = String::from_utf8_lossy(&html);
        assert!(!html.contains("<script") && !html.contains("<img"), "{html}");
        assert!(
            html.contains("&lt;img src=x&gt;") && html.contains(r#"href="/hub/assets/"#),
            "{html}"
        );
    }
}
