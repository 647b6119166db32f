//! The Playground: calls a tool as an agent would, on the real call path, and shows what that agent would get.

mod arguments;
mod form;
mod result;

use leptos::prelude::*;
use somahub_api::{Approval, GroupKind, Inbox, Play, Played, ToolDetail};

use self::form::{ArgumentFields, Draft, Modes};
use self::result::PlayResult;
use crate::cards::{ApprovalCard, Decision};
use crate::state::{Hub, Matrix};
use crate::widgets::*;

/// An `agent` or a `tool` that is not there, such as an empty one, stands for the first.
#[component]
pub(crate) fn PlaygroundDialog(agent: String, #[prop(optional)] tool: String) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    let or_first = |picked: RwSignal<String>, all: Memo<Vec<String>>| {
        Memo::new(move |_| {
            let all = all.read();
            all.iter()
                .find(|name| **name == *picked.read())
                .or(all.first())
                .cloned()
                .unwrap_or_default()
        })
    };
    let (picked_agent, picked_tool) = (RwSignal::new(agent), RwSignal::new(tool));
    let agent = or_first(picked_agent, matrix.agents);
    let tools = Memo::new(move |_| tool_names(matrix, &agent.read()));
    let tool = or_first(picked_tool, tools);
    let listed = |names: Memo<Vec<String>>| Signal::derive(move || named(None, names.get()));
    view! {
        <Dialog title="Playground">
            <div class="stack">
                <div class="inline-form">
                    <Field label="Agent"><Select choices=listed(matrix.agents) value=agent set=picked_agent /></Field>
                    <Field label="Tool"><Select choices=listed(tools) value=tool set=picked_tool /></Field>
                </div>
                <Keyed key=tool let:tool><ToolCall agent tool /></Keyed>
            </div>
        </Dialog>
    }
}

/// Hidden tools are among them, so that a refusal can be tried too.
fn tool_names(matrix: Matrix, agent: &str) -> Vec<String> {
    let (rows, switches) = (matrix.rows.read(), matrix.switches(agent));
    let of = |kind| {
        rows.groups.iter().filter(move |group| group.kind == kind).flat_map(|group| group.range())
    };
    of(GroupKind::Server)
        .chain(of(GroupKind::Toolset))
        .filter(|&row| {
            switches.as_ref().is_some_and(|switches| switches.cell(row).switch.is_some())
        })
        .map(|row| &rows.rows[row])
        .filter(|row| !row.is_collection())
        .map(|row| row.name.clone())
        .collect()
}

/// What is typed stays when another agent is picked; a call and its result do not.
#[component]
fn ToolCall(agent: Memo<String>, tool: String) -> impl IntoView {
    let detail =
        expect_context::<Hub>().resource(move || tool.clone(), |admin, tool| admin.tool(tool));
    let form = move |detail: Memo<ToolDetail>| {
        let ToolDetail { name, description, parameters, .. } = detail.get();
        let (draft, tool) = (Draft::new(parameters), StoredValue::new(name));
        view! {
            <p class="muted prose clamped">{description}</p>
            <Keyed key=agent let:agent><AgentCall agent tool=tool.get_value() draft /></Keyed>
        }
    };
    view! { <Loaded resource=detail children=form /> }
}

#[component]
fn AgentCall(agent: String, tool: String, draft: Draft) -> impl IntoView {
    let played = RwSignal::new(None::<Played>);
    let play = Play { agent: Some(agent.clone()), tool: tool.clone(), arguments: None };
    let run = expect_context::<Hub>().action(async move |admin| {
        played.set(None);
        let result =
            admin.play(Play { arguments: Some(draft.arguments()?), ..play.clone() }).await?;
        Ok(played.try_set(Some(result)))
    });
    view! {
        <OperationForm action=run>
            <ArgumentFields draft />
            <div class="actions spread">
                <Modes draft />
                <button class="button primary"><Icon shape=Shape::PLAY />"Run"</button>
            </div>
        </OperationForm>
        <div role="status">{move || played.get().map(|played| view! { <PlayResult played /> })}</div>
        <Approvals agent tool />
    }
}

/// The agent's waiting calls of the tool, since the dialog keeps the Inbox out of reach.
#[component]
fn Approvals(agent: String, tool: String) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let inbox = hub.resource(move || hub.poll.inbox.get(), |admin, _| admin.inbox());
    let wanted = StoredValue::new((agent, tool));
    let cards = move |inbox: Memo<Inbox>| {
        let calls = Steady::new(move || {
            let (agent, tool) = wanted.get_value();
            let calls = inbox.get().approvals.into_iter();
            let own = calls.filter(|call| call.agent == agent && call.tool == tool);
            own.map(|call| (call.id.clone(), call)).collect()
        });
        let card = move |place: Place<Approval>| {
            let place = calls.place(place);
            let decision = Decision::new(Signal::derive(move || place.read().gone));
            view! { <ApprovalCard call=Signal::derive(move || place.get().item) decision /> }
        };
        view! { <For each=move || calls.places() key=|place| place.key.clone() children=card /> }
    };
    view! { <Loaded resource=inbox children=cards /> }
}
