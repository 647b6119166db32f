//! A builder's question.

use leptos::prelude::*;
use somahub_api::{Question, QuestionAnswer, QuestionOption};

use crate::cards::{Card, Decision};
use crate::widgets::{OperationForm, TextInput, filled};

#[component]
pub(super) fn QuestionCard(question: Question, decision: Decision) -> impl IntoView {
    let Question { id, agent, header, question, options, multiple, expires_at, .. } = question;
    let (chosen, words) = (RwSignal::new(Vec::<String>::new()), RwSignal::new(String::new()));
    let answer = decision.action("Answered", async move |admin| {
        admin
            .answer_question(
                id.clone(),
                QuestionAnswer { answers: chosen.get(), text: filled(words) },
            )
            .await
    });
    // Words take the place of a choice. One that is made after them is meant to go with them.
    let has_words = Memo::new(move |_| filled(words).is_some());
    Effect::new(move || {
        if has_words.get() {
            chosen.write().clear();
        }
    });

    let option = move |QuestionOption { label, description }| {
        let own = StoredValue::new(label.clone());
        let is_chosen = move || chosen.read().contains(&own.read_value());
        // A click on the chosen one clears it, which a radio button does not do by itself.
        let flip = move |_| {
            let was_chosen = is_chosen();
            chosen.update(|chosen| {
                chosen.retain(|other| multiple && *other != *own.read_value());
                chosen.extend((!was_chosen).then(|| own.get_value()));
            });
        };
        view! {
            <label class="check option">
                <input
                    type=if multiple { "checkbox" } else { "radio" }
                    name="answer"
                    prop:checked=is_chosen
                    on:click=flip
                />
                <strong>{label}</strong>
                <span class="muted">{description}</span>
            </label>
        }
    };
    let header = header.map(|header| format!(": {header}"));
    view! {
        <Card decision kind="question" title=move || view! { <code>{agent}</code> " asks" {header} } expires_at>
            <OperationForm action=answer>
                <fieldset>
                    <legend class="prose">{question}</legend>
                    {options.into_iter().map(option).collect_view()}
                </fieldset>
                <div class="answers writes">
                    <TextInput
                        value=words
                        class="grow"
                        attr:placeholder="Or answer in your own words"
                        attr:aria-label="Your own words"
                    />
                    <button class="button primary" disabled=move || chosen.read().is_empty() && !has_words.get()>
                        "Answer"
                    </button>
                </div>
            </OperationForm>
        </Card>
    }
}
