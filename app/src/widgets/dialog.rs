//! Modal dialogs. They belong to the shell, so none goes away with the row or card that opened it, and they stack, so
//! none takes the place of another that has text in it.

use leptos::ev::MouseEvent;
use leptos::html;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use super::buttons::{ActionButton, IconButton};
use super::icon::Shape;
use super::text::{Callout, Sentence, Tone};
use crate::browser;
use crate::state::{Failure, Hub, Link, Operation};

/// The open dialogs, each with a number of its own.
#[derive(Clone, Copy)]
pub(crate) struct Dialogs {
    open: RwSignal<Vec<(u32, ViewFn)>>,
    opened: StoredValue<u32>,
}

impl Dialogs {
    pub(crate) fn new() -> Self {
        Self { open: RwSignal::default(), opened: StoredValue::new(0) }
    }

    /// `view` is a component that renders a [`Dialog`].
    pub(crate) fn open(self, view: impl Into<ViewFn>) {
        self.opened.update_value(|count| *count += 1);
        self.open.write().push((self.opened.get_value(), view.into()));
    }

    /// A click handler that opens the dialog about `subject`, such as an agent's name.
    pub(crate) fn opener<V: IntoView + 'static>(
        self,
        subject: String,
        dialog: fn(String) -> V,
    ) -> impl Fn(MouseEvent) + Clone + use<V> {
        let view = ViewFn::from(move || dialog(subject.clone()));
        move |_| self.open(view.clone())
    }

    pub(crate) fn any_open(self) -> bool {
        !self.open.read().is_empty()
    }
}

/// The context of a dialog's components.
#[derive(Clone, Copy)]
pub(crate) struct ThisDialog {
    number: u32,
    element: NodeRef<html::Dialog>,
}

impl ThisDialog {
    /// Does nothing if the person has closed it already.
    pub(crate) fn close(self) {
        if let Some(element) = self.element.try_get_untracked().flatten() {
            element.close();
        }
    }
}

/// Where the open dialogs are drawn.
#[component]
pub(crate) fn DialogStack() -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let draw = |(number, view): (u32, ViewFn)| {
        provide_context(ThisDialog { number, element: NodeRef::new() });
        provide_context(Failure::default());
        untrack(|| view.run())
    };
    view! { <For each=move || dialogs.open.get() key=|(number, _)| *number children=draw /> }
}

/// The browser's own modal dialog, which holds the focus, closes on Escape and gives the focus back.
#[component]
pub(crate) fn Dialog(#[prop(into)] title: TextProp, children: Children) -> impl IntoView {
    let (dialogs, this) = (expect_context::<Dialogs>(), expect_context::<ThisDialog>());
    let link = expect_context::<Hub>().poll.link;
    // The browser cannot give the focus back to a control that has been redrawn meanwhile.
    let opener = browser::focused_in_matrix();
    this.element.on_load(|element| {
        _ = element.show_modal();
        // Or the focus would be on Close.
        if matches!(element.query_selector("[autofocus]"), Ok(None)) {
            _ = element.focus();
        }
    });
    let closed = move |_| {
        dialogs.open.write().retain(|(number, _)| *number != this.number);
        if let Some(opener) = &opener {
            browser::focus(opener);
        }
    };
    let title_id = format!("dialog-title-{}", this.number);
    view! {
        <dialog node_ref=this.element aria-labelledby=title_id.clone() tabindex="-1" on:close=closed>
            <div class="sheet">
                <div class="sheet-head">
                    <h2 id=title_id.clone()>{move || title.get()}</h2>
                    <IconButton shape=Shape::CLOSE label="Close" on_click=move || this.close() />
                </div>
                <div class="sheet-body" tabindex="0">{children()}</div>
                <FailureNotice failure=expect_context() />
                <Show when=move || link.get() == Link::LoggedOut>
                    <Callout tone=Tone::Warn>
                        "You are logged out. Copy what you need from here: closing it leads to the login page."
                    </Callout>
                </Show>
            </div>
        </dialog>
    }
}

/// Asks before something that cannot be undone. `action` should close the dialog.
#[component]
pub(crate) fn Confirm(
    #[prop(into)] title: String,
    verb: &'static str,
    action: Operation,
    /// What will follow.
    children: Children,
) -> impl IntoView {
    view! {
        <Dialog title>
            <div class="stack narrow">{children()} <Confirmation verb action /></div>
        </Dialog>
    }
}

/// The two buttons that end such a question.
#[component]
pub(crate) fn Confirmation(verb: &'static str, action: Operation) -> impl IntoView {
    let this = expect_context::<ThisDialog>();
    view! {
        <div class="actions">
            <button type="button" class="button" autofocus on:click=move |_| this.close()>"Cancel"</button>
            <ActionButton action class="button danger">{verb}</ActionButton>
        </div>
    }
}

#[component]
pub(crate) fn FailureNotice(failure: Failure) -> impl IntoView {
    let recoveries = expect_context::<Hub>().poll.recoveries;
    // An outage that is over is no longer news.
    Effect::watch(
        move || recoveries.get(),
        move |_, _, _| {
            if untrack(|| failure.get()).is_some_and(|error| Link::after(&error).is_some()) {
                failure.clear();
            }
        },
        false,
    );
    let dismiss = move || view! { <IconButton shape=Shape::CLOSE label="Dismiss" on_click=move || failure.clear() /> };
    move || {
        failure.get().map(|error| {
            view! {
                <div class="failure" role="alert">
                    <Callout tone=Tone::Bad fix=dismiss><Sentence text=error.message /></Callout>
                </div>
            }
        })
    }
}

/// A directive, `use:take_focus`: `autofocus` for what appears while its dialog is already open.
pub(crate) fn take_focus(element: Element) {
    _ = element.set_attribute("autofocus", "");
    // A directive runs before its element is in the document.
    queue_microtask(move || _ = element.unchecked_into::<HtmlElement>().focus());
}
