//! A tool's arguments as they are being typed: in a form made from its parameters, or as JSON.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{ApiError, ErrorKind, Parameter, ParameterKind, RawJson};

use super::arguments;
use crate::state::Failure;
use crate::widgets::*;

#[derive(Clone, Copy)]
pub(super) struct Draft {
    parameters: StoredValue<Vec<Parameter>>,
    /// One for each parameter.
    fields: StoredValue<Vec<RwSignal<String>>>,
    json: RwSignal<String>,
    as_json: RwSignal<bool>,
}

impl Draft {
    pub(super) fn new(parameters: Vec<Parameter>) -> Self {
        Self {
            fields: StoredValue::new(parameters.iter().map(|_| RwSignal::default()).collect()),
            parameters: StoredValue::new(parameters),
            json: RwSignal::default(),
            as_json: RwSignal::new(false),
        }
    }

    pub(super) fn arguments(self) -> Result<RawJson, ApiError> {
        RawJson::parse(if self.as_json.get() { self.json.get() } else { self.fields_as_json()? })
            .map_err(|error| {
                ErrorKind::Invalid.because(format!("The arguments are not JSON: {error}"))
            })
    }

    /// Carries what was typed over to the other way of writing it, or else changes nothing.
    fn switch(self, to_json: bool) -> Result<(), ApiError> {
        match (self.as_json.get(), to_json) {
            (false, true) => self.json.set(self.fields_as_json()?),
            (true, false) => {
                let texts = arguments::from_json(&self.parameters.read_value(), &self.json.read())?;
                self.fields
                    .read_value()
                    .iter()
                    .zip(texts)
                    .for_each(|(field, text)| field.set(text));
            }
            _ => return Ok(()),
        }
        self.as_json.set(to_json);
        Ok(())
    }

    fn fields_as_json(self) -> Result<String, ApiError> {
        let (parameters, fields) = (self.parameters.read_value(), self.fields.read_value());
        arguments::to_json(parameters.iter().zip(fields.iter().map(Get::get)))
    }
}

#[component]
pub(super) fn Modes(draft: Draft) -> impl IntoView {
    let failure = expect_context::<Failure>();
    let switch = move |mode: String| match draft.switch(mode == "json") {
        Ok(()) => failure.clear(),
        Err(error) => failure.set(error),
    };
    view! {
        <Segments
            label="Arguments as"
            choices=choices(&[("form", "Form"), ("json", "JSON")])
            value=Signal::derive(move || if draft.as_json.get() { "json" } else { "form" }.to_owned())
            set=SignalSetter::map(switch)
        />
    }
}

#[component]
pub(super) fn ArgumentFields(draft: Draft) -> impl IntoView {
    let fields = move || {
        let fields = draft.parameters.get_value().into_iter().zip(draft.fields.get_value());
        fields.map(|(parameter, typed)| view! { <ParameterField parameter typed /> }).collect_view()
    };
    view! {
        <Show when=move || draft.as_json.get() fallback=fields>
            <Field label="Arguments"><TextArea value=draft.json rows=8 /></Field>
        </Show>
    }
}

#[component]
fn ParameterField(parameter: Parameter, typed: RwSignal<String>) -> impl IntoView {
    let offered = arguments::offered(&parameter);
    let Parameter { name, kind, description, required, default, .. } = parameter;
    let control = if offered.is_empty() {
        // Even one line is a text area, since an input drops the line ends of a paste.
        let rows = if matches!(kind, ParameterKind::Array | ParameterKind::Object) { 3 } else { 1 };
        Either::Left(view! { <TextArea value=typed rows attr:placeholder=default /> })
    } else {
        Either::Right(view! { <Select choices=named(Some("–"), offered) value=typed set=typed /> })
    };
    view! {
        <label class="field">
            <span class="field-name">
                <span class="mono">{name}</span>
                <span class="muted">{format!(" {kind}")} {required.then_some(", required")}</span>
            </span>
            {control}
            <span class="muted clamped">{description}</span>
        </label>
    }
}
