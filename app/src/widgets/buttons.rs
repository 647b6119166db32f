//! Buttons, and forms, that wait for the hub.
//!
//! The class `writes` marks a control that changes something; the style sheet hides it from a read-only operator.

use leptos::ev::{MouseEvent, SubmitEvent};
use leptos::prelude::*;
use somahub_api::ErrorKind;

use super::icon::{Icon, Shape};
use crate::browser;
use crate::state::{Hub, Operation};

/// Whether a click is the second of a double-click, by when the button may mean something else.
pub(crate) fn is_repeat(click: &MouseEvent) -> bool {
    click.detail() > 1
}

/// Dispatches `action`, unless it is still running.
pub(crate) fn start(action: Operation) {
    if !action.pending().get_untracked() {
        action.dispatch(());
    }
}

/// A button that runs `action`, and is busy until that ends.
#[component]
pub(crate) fn ActionButton(
    action: Operation,
    #[prop(into, default = "button".into())] class: TextProp,
    /// Its name, where the content does not give one.
    #[prop(optional, into)]
    label: Option<String>,
    #[prop(optional, into)] disabled: Signal<bool>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let pending = action.pending();
    view! {
        <button
            type="button"
            class=move || class.get()
            aria-label=label.clone()
            title=label
            aria-busy=move || pending.get().to_string()
            disabled=move || disabled.get()
            on:click=move |click| {
                if !is_repeat(&click) {
                    start(action);
                }
            }
        >
            {children.map(|children| children())}
        </button>
    }
}

/// A form that runs `action` when it is submitted.
#[component]
pub(crate) fn OperationForm(
    action: Operation,
    #[prop(default = "stack")] class: &'static str,
    children: Children,
) -> impl IntoView {
    let pending = action.pending();
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        start(action);
    };
    view! {
        <form class=class aria-busy=move || pending.get().to_string() on:submit=submit>
            {children()}
        </form>
    }
}

/// A button that shows only an icon, and has its name for the eye and for the ear.
#[component]
pub(crate) fn IconButton(
    shape: Shape,
    label: &'static str,
    #[prop(optional)] writes: bool,
    #[prop(into)] on_click: Callback<()>,
) -> impl IntoView {
    view! {
        <button
            type="button"
            class=if writes { "icon-button writes" } else { "icon-button" }
            aria-label=label
            title=label
            on:click=move |_| on_click.run(())
        >
            <Icon shape />
        </button>
    }
}

#[component]
pub(crate) fn CopyButton(text: String) -> impl IntoView {
    let copied = RwSignal::new(false);
    let copy = expect_context::<Hub>().action(async move |_| {
        if !browser::copy(&text).await {
            return Err(
                ErrorKind::Forbidden.because("The browser refused. Select the text and copy it.")
            );
        }
        Ok(copied.try_set(true))
    });
    view! {
        <ActionButton action=copy class="button small">
            {move || view! { <Icon shape=if copied.get() { Shape::CHECK } else { Shape::COPY } /> }}
            {move || if copied.get() { "Copied" } else { "Copy" }}
        </ActionButton>
    }
}
