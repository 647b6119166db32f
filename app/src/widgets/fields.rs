//! Form controls, each tied to a signal.

use leptos::prelude::*;

/// A control under its label.
#[component]
pub(crate) fn Field(#[prop(into)] label: String, children: Children) -> impl IntoView {
    view! {
        <label class="field">
            <span class="field-name">{label}</span>
            {children()}
        </label>
    }
}

/// One line of text, which the browser neither corrects nor remembers.
#[component]
pub(crate) fn TextInput(
    value: RwSignal<String>,
    #[prop(default = "mono")] class: &'static str,
) -> impl IntoView {
    view! { <input class=class spellcheck="false" autocomplete="off" autocapitalize="off" bind:value=value /> }
}

/// Any number of lines, of which at least `rows` show.
#[component]
pub(crate) fn TextArea(value: RwSignal<String>, rows: usize) -> impl IntoView {
    let rows = move || value.read().split('\n').count().clamp(rows, rows.max(12)).to_string();
    view! { <textarea class="mono" rows=rows spellcheck="false" autocapitalize="off" bind:value=value></textarea> }
}

/// The text that was typed, unless it is blank.
pub(crate) fn filled(text: RwSignal<String>) -> Option<String> {
    Some(text.read().trim().to_owned()).filter(|text| !text.is_empty())
}

/// Values with their labels.
pub(crate) type Choices = Vec<(String, String)>;

pub(crate) fn choices(pairs: &[(&str, &str)]) -> Choices {
    pairs.iter().map(|&(value, label)| (value.to_owned(), label.to_owned())).collect()
}

/// Names that are their own labels, after an empty value labelled `none`, if given.
pub(crate) fn named(none: Option<&str>, names: Vec<String>) -> Choices {
    let none = none.map(|label| (String::new(), label.to_owned()));
    none.into_iter().chain(names.into_iter().map(|name| (name.clone(), name))).collect()
}

#[component]
pub(crate) fn Select(
    #[prop(into)] choices: Signal<Choices>,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] set: SignalSetter<String>,
    /// Its name, where no `<Field>` gives one.
    #[prop(optional)]
    label: Option<&'static str>,
) -> impl IntoView {
    let option = move |(own, text): (String, String)| {
        let attribute = own.clone();
        let selected = Signal::derive(move || *value.read() == own);
        view! { <option value=attribute selected=selected prop:selected=selected>{text}</option> }
    };
    view! {
        <select aria-label=label on:change=move |event| set.set(event_target_value(&event))>
            <For each=move || choices.get() key=Clone::clone children=option />
        </select>
    }
}

/// A row of buttons of which one is pressed.
#[component]
pub(crate) fn Segments(
    label: &'static str,
    choices: Choices,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] set: SignalSetter<String>,
) -> impl IntoView {
    let button = |(own, text): (String, String)| {
        let own = StoredValue::new(own);
        view! {
            <button
                type="button"
                aria-pressed=move || (*value.read() == *own.read_value()).to_string()
                on:click=move |_| set.set(own.get_value())
            >
                {text}
            </button>
        }
    };
    view! {
        <div class="segments" role="group" aria-label=label>
            {choices.into_iter().map(button).collect_view()}
        </div>
    }
}

/// A checkbox with its label, which keeps `member` in or out of `set`.
#[component]
pub(crate) fn MemberCheckbox(
    set: RwSignal<Vec<String>>,
    member: String,
    children: Children,
) -> impl IntoView {
    let member = StoredValue::new(member);
    let change = move |event| {
        set.update(|set| {
            set.retain(|other| *other != *member.read_value());
            set.extend(event_target_checked(&event).then(|| member.get_value()));
        });
    };
    view! {
        <label class="check">
            <input type="checkbox" prop:checked=move || set.read().contains(&member.read_value()) on:change=change />
            {children()}
        </label>
    }
}
