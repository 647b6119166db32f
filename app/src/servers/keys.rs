//! A form for an entry's usual keys. It rewrites the YAML beside it, so there is one text to save.

use leptos::prelude::*;
use somahub_api::{Admin, ApiError, EntryDraft, EntryKey, ErrorKind, RawJson};

use crate::json;
use crate::state::Hub;
use crate::widgets::{Field, Select, choices};

/// Each key, its label, and the value that it has when left out.
const NUMBERS: [(&str, &str, &str); 3] = [
    ("timeoutMs", "Time for a call, in ms", "60000"),
    ("maxResultChars", "Longest result, in characters", "100000"),
    ("idleStopMs", "Stop when unused for, in ms", "never"),
];
const FLAGS: [(&str, &str, bool); 3] = [
    (PARALLEL, "Run its calls in parallel", false),
    ("pin", "Hold changed tools until I accept them", false),
    ("redact", "Keep its secrets out of its results", true),
];
pub(super) const PARALLEL: &str = "supportsParallelToolCalls";

/// An entry's text, with what the form has asked for and the hub has not yet written into it.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) yaml: RwSignal<String>,
    pending: RwSignal<Vec<EntryKey>>,
}

impl Entry {
    pub(super) fn new(yaml: String) -> Self {
        Self { yaml: RwSignal::new(yaml), pending: RwSignal::default() }
    }

    /// The text, with all that the form says.
    pub(super) async fn whole(self, admin: &dyn Admin) -> Result<String, ApiError> {
        match self.draft() {
            EntryDraft { yaml, set } if set.is_empty() => Ok(yaml),
            draft => Ok(admin.shape_entry(draft).await?.yaml),
        }
    }

    fn draft(self) -> EntryDraft {
        EntryDraft { yaml: self.yaml.get(), set: self.pending.get() }
    }

    /// Without a value, the key is left out.
    fn set(self, key: &str, json: Option<String>) {
        let value = json.and_then(|json| RawJson::parse(json).ok());
        self.pending.write().push(EntryKey { key: key.into(), value });
    }
}

#[component]
pub(super) fn KeysForm(entry: Entry) -> impl IntoView {
    let shaped = expect_context::<Hub>().resource(
        move || entry.draft(),
        |admin, draft| {
            Box::pin(async move {
                match admin.shape_entry(draft.clone()).await {
                    // Text that is half typed need not be YAML yet.
                    Err(error) if error.kind == ErrorKind::Invalid => Ok((draft, None)),
                    shape => Ok((draft, Some(shape?))),
                }
            })
        },
    );
    let (written, usable) = (RwSignal::new(Vec::<EntryKey>::new()), RwSignal::new(false));
    Effect::new(move || {
        let Some(Ok((draft, shape))) = shaped.get() else { return };
        usable.set(shape.is_some());
        // An answer about an earlier text must not take the place of what was typed since.
        if let Some(shape) = shape.filter(|_| draft == untrack(|| entry.draft())) {
            written.set(shape.keys);
            if !draft.set.is_empty() {
                entry.yaml.set(shape.yaml);
                entry.pending.set(Vec::new());
            }
        }
    });
    let value = move |key: &'static str| {
        Memo::new(move |_| {
            let (written, pending) = (written.read(), entry.pending.read());
            let last = written.iter().chain(pending.iter()).rfind(|own| own.key == key)?;
            Some(last.value.as_ref()?.as_str().to_owned())
        })
    };

    let number = move |(key, label, usual): (&'static str, &'static str, &'static str)| {
        let value = value(key);
        view! {
            <Field label>
                <input
                    type="number"
                    min="1"
                    placeholder=usual
                    prop:value=move || value.get().unwrap_or_default()
                    on:change:target=move |event| {
                        entry.set(key, event.target().value().parse().ok().map(|number: u64| number.to_string()));
                    }
                />
            </Field>
        }
    };
    let flag = move |(key, label, usual): (&'static str, &'static str, bool)| {
        let value = value(key);
        view! {
            <label class="check">
                <input
                    type="checkbox"
                    prop:checked=move || value.get().map_or(usual, |value| value == "true")
                    on:change:target=move |event| entry.set(key, (event.target().checked() != usual).then(|| (!usual).to_string()))
                />
                {label}
            </label>
        }
    };
    let instances = value("instances");
    let kinds = choices(&[
        ("shared", "One for all"),
        ("per-agent", "One for each agent"),
        ("per-session", "One for each session"),
    ]);
    view! {
        <fieldset class="stack" aria-label="Its usual keys" disabled=move || !usable.get()>
            {NUMBERS.map(number)}
            <Field label="Instances">
                <Select
                    choices=kinds
                    value=Signal::derive(move || instances.get().and_then(|value| json::text(&value)).unwrap_or("shared".into()))
                    set=SignalSetter::map(move |kind: String| entry.set("instances", (kind != "shared").then(|| json::quoted(&kind))))
                />
            </Field>
            {FLAGS.map(flag)}
        </fieldset>
    }
}
