//! Why a request was turned away before its route ran, in the shape of the API's errors.

use axum::{
    http::header::WWW_AUTHENTICATE,
    response::{IntoResponse, Response},
};
use somahub_api::{ApiError, ErrorKind};
use somahub_kit::door::Unread;

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Unread(#[from] Unread),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            // A 401 must name the way to authenticate.
            Self::Api(error) if error.kind == ErrorKind::Unauthorized => {
                ([(WWW_AUTHENTICATE, r#"Bearer realm="somahub""#)], error).into_response()
            }
            Self::Api(error) => error.into_response(),
            Self::Unread(unread) => {
                (unread.status(), ErrorKind::Invalid.because(unread)).into_response()
            }
        }
    }
}
