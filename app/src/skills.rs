//! The dialogs that show, add, edit and remove a skill.

use leptos::prelude::*;
use somahub_api::SkillEdit;

use crate::json;
use crate::state::Hub;
use crate::widgets::*;

#[component]
pub(crate) fn AddSkillDialog() -> impl IntoView {
    let this = expect_context::<ThisDialog>();
    let [name, description, body] = [(); 3].map(|()| RwSignal::new(String::new()));
    let add = expect_context::<Hub>().action(async move |admin| {
        let name = filled(name).unwrap_or_default();
        // A JSON string is a YAML one too.
        let [own, about] = [&name, &description.get()].map(|text| json::quoted(text));
        let text =
            format!("---\nname: {own}\ndescription: {about}\n---\n\n{}\n", body.read().trim_end());
        admin.save_skill(name, SkillEdit { was: String::new(), text }).await.map(|_| this.close())
    });
    view! {
        <Dialog title="Add a skill">
            <OperationForm action=add>
                <Field label="Name">
                    <TextInput value=name attr:required attr:autofocus attr:placeholder="code-review" />
                </Field>
                <Field label="What it is for, and when to use it">
                    <TextInput value=description class="" attr:required />
                </Field>
                <Field label="Instructions, in Markdown"><TextArea value=body rows=10 attr:required /></Field>
                <p class="muted">"Chat agents get it at once; a builder once you switch it on."</p>
                <div class="actions"><button class="button primary">"Add skill"</button></div>
            </OperationForm>
        </Dialog>
    }
}

#[component]
pub(crate) fn SkillDialog(name: String) -> impl IntoView {
    let (title, name) = (name.clone(), StoredValue::new(name));
    let skill =
        expect_context::<Hub>().resource(move || name.get_value(), |admin, name| admin.skill(name));
    view! {
        <Dialog title>
            <Loaded resource=skill let:skill><Editor name was=skill.get().text /></Loaded>
        </Dialog>
    }
}

#[component]
fn Editor(name: StoredValue<String>, was: String) -> impl IntoView {
    let (hub, this, dialogs) =
        (expect_context::<Hub>(), expect_context::<ThisDialog>(), expect_context::<Dialogs>());
    let text = RwSignal::new(was.clone());
    let save = hub.action(async move |admin| {
        admin
            .save_skill(name.get_value(), SkillEdit { was: was.clone(), text: text.get() })
            .await
            .map(|_| this.close())
    });
    let remove = move |_| {
        let name = name.get_value();
        dialogs.open(move || view! { <RemoveDialog name=name.clone() editor=this /> });
    };
    view! {
        <OperationForm action=save>
            <Field label="Its SKILL.md"><TextArea value=text rows=18 attr:readonly=hub.read_only() /></Field>
            <div class="actions spread writes">
                <button type="button" class="button danger" on:click=remove>"Remove…"</button>
                <button class="button primary">"Save"</button>
            </div>
        </OperationForm>
    }
}

#[component]
fn RemoveDialog(name: String, editor: ThisDialog) -> impl IntoView {
    let (this, title) = (expect_context::<ThisDialog>(), format!("Remove {name}?"));
    let remove = expect_context::<Hub>().action(async move |admin| {
        admin.remove_skill(name.clone()).await?;
        this.close();
        editor.close();
        Ok(())
    });
    view! {
        <Confirm title verb="Remove skill" action=remove>
            <p>"Every agent loses it, and its folder is moved to removed-skills/."</p>
        </Confirm>
    }
}
