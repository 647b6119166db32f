//! A tool's detail: what it says of itself, what it takes, and who has it.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::{Parameter, ToolDetail};

use crate::format;
use crate::playground::PlaygroundDialog;
use crate::state::{Address, Hub, Matrix, Switches};
use crate::widgets::*;

#[component]
pub(crate) fn ToolDialog(name: String) -> impl IntoView {
    let title = name.clone();
    let tool =
        expect_context::<Hub>().resource(move || name.clone(), |admin, name| admin.tool(name));
    view! {
        <Dialog title>
            <Loaded resource=tool let:tool><Detail tool=tool.get() /></Loaded>
        </Dialog>
    }
}

#[component]
fn Detail(tool: ToolDetail) -> impl IntoView {
    let (dialogs, this) = (expect_context::<Dialogs>(), expect_context::<ThisDialog>());
    let (address, name) = (Address::new(), StoredValue::new(tool.name.clone()));
    let hints = [
        (tool.read_only, Tone::Good, "read-only"),
        (tool.destructive, Tone::Bad, "destructive"),
        (tool.idempotent, Tone::Plain, "idempotent"),
        (tool.open_world, Tone::Plain, "reaches outside"),
    ];
    let hints = hints.into_iter().filter(|(hint, ..)| *hint == Some(true));
    let repairs = tool.repairs.iter().map(|repair| format!("Schema repaired: {repair}")).collect();
    let calls = expect_context::<Hub>().href("activity", &[("tool", &tool.name)]);
    let try_it = move |_| {
        let (agent, tool) = (address.get("agent"), name.get_value());
        this.close();
        dialogs.open(move || view! { <PlaygroundDialog agent=agent.clone() tool=tool.clone() /> });
    };
    view! {
        <div class="stack">
            <div class="chips">
                {hints.map(|(_, tone, text)| view! { <Tag tone text /> }).collect_view()}
                {tool.tokens.map(|tokens| view! { <Tag text=format::count(tokens.into(), "token") /> })}
                <span class="muted">"Agents see it as " <code>{tool.listed_name}</code></span>
            </div>
            <p class="prose">{tool.description}</p>
            <Callouts tone=Tone::Warn texts=tool.provider_warnings />
            <Callouts texts=repairs />
            <h3 class="eyebrow">"Parameters"</h3>
            <Parameters parameters=tool.parameters />
            <Fold summary="Input schema"><Verbatim text=tool.input_schema.as_str().to_owned() /></Fold>
            <h3 class="eyebrow">"Agents"</h3>
            <Holders tool=name.get_value() />
            <div class="actions">
                <a
                    class="button"
                    href=calls
                    on:click=move |_| this.close()
                >
                    "See its calls"
                </a>
                <button type="button" class="button primary writes" on:click=try_it>
                    <Icon shape=Shape::PLAY />
                    "Try it"
                </button>
            </div>
        </div>
    }
}

#[component]
fn Parameters(parameters: Vec<Parameter>) -> impl IntoView {
    if parameters.is_empty() {
        return Either::Left(view! { <p class="muted">"It takes none."</p> });
    }
    let remark = |name: &'static str, value: String| view! { <p class="muted">{name} <code>{value}</code></p> };
    let row = move |Parameter { name, kind, description, required, choices, default }| {
        view! {
            <tr>
                <td class="mono tight">{name}</td>
                <td class="muted tight">{kind.as_str()} {required.then_some(", required")}</td>
                <td>
                    {description}
                    {(!choices.is_empty()).then(|| remark("One of: ", choices.join(", ")))}
                    {default.map(|default| remark("Default: ", default))}
                </td>
            </tr>
        }
    };
    Either::Right(view! {
        <Table headers=&["Name", "Type", "Description"]>{parameters.into_iter().map(row).collect_view()}</Table>
    })
}

#[component]
fn Holders(tool: String) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    move || {
        let row = matrix.rows.read().rows.iter().position(|row| row.name == tool)?;
        let holder = |switches: &Switches| {
            view! {
                <li>
                    <code>{switches.agent().to_owned()}</code>
                    <span class="muted">{switches.cell(row).verdict()}</span>
                </li>
            }
        };
        Some(
            view! { <ul class="listing">{matrix.columns.read().iter().map(holder).collect_view()}</ul> },
        )
    }
}
