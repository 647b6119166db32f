//! Why the person's last action failed. The page has one of these, and each dialog its own.

use leptos::prelude::*;
use somahub_api::ApiError;

use super::signals::replace;

#[derive(Clone, Copy, Default)]
pub(crate) struct Failure(RwSignal<Option<ApiError>>);

impl Failure {
    pub(crate) fn get(self) -> Option<ApiError> {
        self.0.get()
    }

    pub(crate) fn set(self, error: ApiError) {
        self.0.set(Some(error));
    }

    pub(crate) fn clear(self) {
        replace(self.0, None);
    }

    /// Itself, or `other` if its dialog has been closed meanwhile.
    pub(super) fn or(self, other: Self) -> Self {
        if self.0.is_disposed() { other } else { self }
    }
}
