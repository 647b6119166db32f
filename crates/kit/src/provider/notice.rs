//! Notifications, and which of them a listener wants.

use serde::{Deserialize, Serialize};
use somahub_wire::{Method, Object};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub method: Method,
    pub params: Object,
}

impl Notice {
    /// A notification with no parameters, such as `Method::ToolsChanged`.
    pub fn new(method: Method) -> Self {
        Self { method, params: Object::new() }
    }

    pub fn resource_updated(uri: &str) -> Self {
        Self { method: Method::ResourceUpdated, params: Object::new().with("uri", uri) }
    }

    /// Only what has changed, in a buffer of its own: all that a listener who lags behind needs.
    #[must_use]
    pub fn bare(&self) -> Self {
        let mut bare = Self::new(self.method.clone());
        if let Some(uri) = self.params.get("uri") {
            bare.params.set("uri", uri.detached());
        }
        bare
    }
}

/// The `notifications` parameter of `subscriptions/listen`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filter {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tools_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prompts_list_changed: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub resources_list_changed: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_subscriptions: Vec<String>,
}

impl Filter {
    /// Changes to all three lists.
    pub fn lists() -> Self {
        Self {
            tools_list_changed: true,
            prompts_list_changed: true,
            resources_list_changed: true,
            resource_subscriptions: Vec::new(),
        }
    }

    pub fn admits(&self, notice: &Notice) -> bool {
        match notice.method {
            Method::ToolsChanged => self.tools_list_changed,
            Method::PromptsChanged => self.prompts_list_changed,
            Method::ResourcesChanged => self.resources_list_changed,
            Method::ResourceUpdated => notice.params.string("uri").is_some_and(|updated| {
                self.resource_subscriptions.iter().any(|uri| is_within(&updated, uri))
            }),
            _ => false,
        }
    }
}

/// An update may name a sub-resource of the one subscribed to.
fn is_within(updated: &str, subscribed: &str) -> bool {
    updated.strip_prefix(subscribed).is_some_and(|rest| {
        rest.is_empty() || subscribed.ends_with('/') || rest.starts_with(['/', '?', '#'])
    })
}
