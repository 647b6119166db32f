//! Sets a `${VAR}` that an entry uses.

use leptos::prelude::*;
use somahub_api::{ErrorKind, Secret};

use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(super) fn SetVariable(variable: String, class: &'static str) -> impl IntoView {
    let text = format!("Set {variable}");
    let open = expect_context::<Dialogs>()
        .opener(variable, |variable| view! { <VariableDialog variable /> });
    view! { <button type="button" class=class on:click=open>{text}</button> }
}

#[component]
pub(super) fn VariableDialog(variable: String) -> impl IntoView {
    let (this, title, typed) =
        (expect_context::<ThisDialog>(), format!("Set {variable}"), RwSignal::default());
    let save = expect_context::<Hub>().action(async move |admin| {
        let value =
            filled(typed).ok_or_else(|| ErrorKind::Invalid.because("The value is only spaces."))?;
        admin.set_secret(variable.clone(), Secret { value }).await.map(|_| this.close())
    });
    view! {
        <Dialog title>
            <OperationForm action=save class="stack narrow">
                <Field label="Value">
                    <TextInput value=typed attr:r#type="password" attr:required attr:autofocus />
                </Field>
                <p class="muted">"It is saved in the home's env file, and never shown again."</p>
                <div class="actions"><button class="button primary">"Save"</button></div>
            </OperationForm>
        </Dialog>
    }
}
