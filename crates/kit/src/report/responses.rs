//! The reports as HTTP responses.

use axum::response::{Html, IntoResponse, Response};
use http::{StatusCode, header::CONTENT_SECURITY_POLICY};

use super::{Dashboard, Health, HealthDetail, Info};
use crate::provider::Status;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'";

impl IntoResponse for Health {
    fn into_response(self) -> Response {
        (status_code(self.status), axum::Json(self)).into_response()
    }
}

impl IntoResponse for HealthDetail {
    fn into_response(self) -> Response {
        (status_code(self.status), axum::Json(self)).into_response()
    }
}

impl IntoResponse for Info {
    fn into_response(self) -> Response {
        axum::Json(self).into_response()
    }
}

impl IntoResponse for Dashboard {
    fn into_response(self) -> Response {
        ([(CONTENT_SECURITY_POLICY, POLICY)], Html(self.to_html())).into_response()
    }
}

fn status_code(status: Status) -> StatusCode {
    if status == Status::Running { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}
