//! The browser's own facilities. Call these only from effects and event handlers, which never run on the server.

use std::collections::BTreeSet;

use gloo_storage::{LocalStorage, Storage};
use leptos::prelude::{document, window};
use serde_json::Value;
use somahub_api::Millis;
use wasm_bindgen::prelude::*;
use web_sys::{Element, Event, HtmlElement, InputEvent};

/// The name and the shape are somora's, so its users keep their open groups.
const OPEN_GROUPS: &str = "somora-abilities-expanded";

// Each of these is absent on pages that are neither HTTPS nor loopback.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = ["navigator", "clipboard"], js_name = writeText, catch)]
    async fn write_text(text: &str) -> Result<JsValue, JsValue>;

    type Notification;
    #[wasm_bindgen(constructor, catch)]
    fn new(title: &str) -> Result<Notification, JsValue>;
    #[wasm_bindgen(static_method_of = Notification, getter, catch)]
    fn permission() -> Result<String, JsValue>;
    #[wasm_bindgen(static_method_of = Notification, js_name = requestPermission, catch)]
    async fn request_permission() -> Result<JsValue, JsValue>;
}

pub(crate) async fn copy(text: &str) -> bool {
    write_text(text).await.is_ok()
}

/// Whether the person has yet to say if this page may raise desktop notifications.
pub(crate) fn can_ask_to_notify() -> bool {
    Notification::permission().is_ok_and(|permission| permission == "default")
}

pub(crate) async fn ask_to_notify() {
    _ = Notification::request_permission().await;
}

/// Raises a desktop notification, if the person has allowed that.
pub(crate) fn notify(text: &str) {
    _ = Notification::new(text);
}

pub(crate) fn open_groups() -> BTreeSet<String> {
    storage_allowed().then(|| LocalStorage::get(OPEN_GROUPS).ok()).flatten().unwrap_or_default()
}

/// Changes this one group alone, since other tabs keep theirs in the same place.
pub(crate) fn remember_group(key: &str, open: bool) {
    if storage_allowed() {
        let mut groups = open_groups();
        _ = if open { groups.insert(key.to_owned()) } else { groups.remove(key) };
        // A full store costs only the memory of which groups were open.
        _ = LocalStorage::set(OPEN_GROUPS, groups);
    }
}

/// gloo-storage throws where the browser blocks storage.
fn storage_allowed() -> bool {
    matches!(window().local_storage(), Ok(Some(storage)) if storage.get_item(OPEN_GROUPS).is_ok())
}

pub(crate) fn now() -> Millis {
    js_sys::Date::now() as Millis
}

/// Such as `2027-01-02 18:04:05`, in the browser's time zone.
pub(crate) fn local_time(time: Millis) -> String {
    // Swedish is the locale whose format is ISO 8601.
    js_sys::Date::new(&JsValue::from_f64(time as f64))
        .to_locale_string("sv", &JsValue::UNDEFINED)
        .into()
}

pub(crate) fn focus(selector: &str) {
    if let Some(element) = find(selector) {
        _ = element.focus();
    }
}

/// Gives the focus to `element` if the control that had it is gone, so that the keyboard does not start over.
pub(crate) fn catch_focus(element: &HtmlElement) {
    if find(":focus").is_none() {
        _ = element.focus();
    }
}

/// A selector for the control in the matrix that has the focus, which holds when that is redrawn.
pub(crate) fn focused_in_matrix() -> Option<String> {
    let focused = find(".matrix :focus")?;
    let own = |element: &Element, names: [&str; 2]| {
        let has = |name| Some(format!("[{name}={}]", Value::from(element.get_attribute(name)?)));
        names.into_iter().find_map(has)
    };
    let line = focused.closest("[data-row], [data-group]").ok()??;
    let line = own(&line, ["data-row", "data-group"])?;
    Some(format!("{line} {}", own(&focused, ["aria-label", "class"])?))
}

/// Whether keys now belong to a text control.
pub(crate) fn is_typing() -> bool {
    find("input:focus, textarea:focus, select:focus").is_some()
}

/// What an `input` event pasted, if it was a paste.
pub(crate) fn pasted_text(event: &Event) -> Option<String> {
    event.dyn_ref::<InputEvent>().filter(|input| input.input_type() == "insertFromPaste")?.data()
}

/// Whether a `contentvisibilityautostatechange` event says that its element is now off the screen.
pub(crate) fn is_skipped(event: &Event) -> bool {
    js_sys::Reflect::get(event, &"skipped".into()).is_ok_and(|skipped| skipped.is_truthy())
}

fn find(selector: &str) -> Option<HtmlElement> {
    document().query_selector(selector).ok()??.dyn_into().ok()
}
