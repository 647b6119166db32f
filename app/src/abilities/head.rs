//! The head of one agent's matrix: who it is, what its list costs, and what is wrong with its rules.

use leptos::prelude::*;
use somahub_api::{AgentKind, SearchState, ToolSearch};

use super::cost::{Cost, everything, with_search};
use super::roster::Avatar;
use super::unused::UnusedDialog;
use super::work::WorkPanel;
use crate::agents::{AccessDialog, ConnectDialog, RemoveAgentDialog};
use crate::format;
use crate::playground::PlaygroundDialog;
use crate::rules::RulesDialog;
use crate::settings::SettingsDialog;
use crate::state::{Health, Hub, Matrix, Switches};
use crate::widgets::*;

#[component]
pub(super) fn AgentHead(switches: Switches) -> impl IntoView {
    let dialogs = expect_context::<Dialogs>();
    let switches = StoredValue::new(switches);
    let name = move || switches.read_value().agent().to_owned();
    let agent = Memo::new(move |_| switches.read_value().column().read().agent.clone());
    let is_builder = move || agent.read().kind == AgentKind::Builder;
    view! {
        <div class="agent-head">
            <header class="page-head">
                <Avatar switches=switches.get_value() />
                <div class="title">
                    <div class="title-line">
                        <h1 class="mono">{name()}</h1>
                        <Show when=is_builder><Tag text="builder" /></Show>
                    </div>
                    <p class="muted" hidden=move || agent.read().description.is_empty()>
                        {move || agent.get().description}
                    </p>
                </div>
                <div class="actions">
                    <button
                        type="button"
                        class="button writes"
                        on:click=dialogs.opener(name(), |agent| view! { <PlaygroundDialog agent /> })
                    >
                        <Icon shape=Shape::PLAY />"Playground"
                    </button>
                    <button
                        type="button"
                        class="button"
                        on:click=dialogs.opener(name(), |agent| view! { <RulesDialog agent /> })
                    >
                        <Icon shape=Shape::ABILITIES />"Rules"
                    </button>
                    <button
                        type="button"
                        class="button"
                        on:click=dialogs.opener(name(), |agent| view! { <AccessDialog agent /> })
                    >
                        <Icon shape=Shape::KEY />"Access"
                    </button>
                    <button
                        type="button"
                        class="button primary"
                        on:click=dialogs.opener(name(), |agent| view! { <ConnectDialog agent /> })
                    >
                        <Icon shape=Shape::PLUG />"Connect"
                    </button>
                </div>
            </header>
            <div class="summary">
                <Figures switches />
                <button
                    type="button"
                    class="button quiet writes"
                    hidden=move || switches.read_value().is_locked(false)
                    on:click=dialogs.opener(name(), |agent| view! { <UnusedDialog agent /> })
                >
                    <Icon shape=Shape::CLOCK />"Hide unused…"
                </button>
                <button
                    type="button"
                    class="button quiet writes"
                    on:click=dialogs.opener(name(), |agent| view! { <RemoveAgentDialog agent /> })
                >
                    <Icon shape=Shape::CLOSE />"Remove agent…"
                </button>
                <SearchSwitch agent=name() on=Memo::new(move |_| agent.read().tool_search) />
            </div>
            <Notices switches />
            <Show when=is_builder><WorkPanel agent=name() /></Show>
        </div>
    }
}

#[component]
fn Figures(switches: StoredValue<Switches>) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    let tally = Memo::new(move |_| everything(matrix, &switches.read_value()));
    let saving = move || {
        let saved = tally.read().tokens?.checked_sub(with_search(&switches.read_value())?);
        Some(match saved {
            Some(saved) => format!(", tool search saves {}", format::number(saved)),
            None => ", more than without tool search".into(),
        })
    };
    view! {
        <div class="figures">
            <span>
                <strong>{move || tally.with(|tally| format::number(tally.total - tally.hidden))}</strong>
                {move || format!(" of {} on", format::number(tally.read().total))}
            </span>
            <span>
                <strong data-cost><Cost switches=switches.get_value() /></strong>
                {move || format!(" tokens by {}", matrix.rows.read().tokenizer)}
                {saving}
            </span>
        </div>
    }
}

#[component]
fn SearchSwitch(agent: String, on: Memo<bool>) -> impl IntoView {
    let (hub, matrix) = (expect_context::<Hub>(), expect_context::<Matrix>());
    let (health, dialogs) = (expect_context::<Health>(), expect_context::<Dialogs>());
    let flip = hub.action(async move |admin| {
        let changed =
            admin.set_tool_search(agent.clone(), ToolSearch { enabled: !on.get() }).await?;
        matrix.changed(changed);
        Ok(())
    });
    view! {
        <div class="actions">
            <button
                type="button"
                class="switch"
                role="switch"
                title="List only find_tools and call_tool, and let the agent search for the rest"
                aria-checked=move || on.get().to_string()
                disabled=hub.read_only()
                on:click=move |_| start(flip)
            >
                "Tool search"
            </button>
            <Show when=move || on.get() && health.status.read().search.state == SearchState::Lexical>
                <button type="button" class="button quiet writes" on:click=move |_| dialogs.open(SettingsDialog)>
                    "Rank by meaning…"
                </button>
            </Show>
        </div>
    }
}

#[component]
fn Notices(switches: StoredValue<Switches>) -> impl IntoView {
    let matrix = expect_context::<Matrix>();
    let column = move || switches.read_value().column().read();
    let broken = Memo::new(move |_| {
        let problem = column().broken.clone()?;
        let tally = everything(matrix, &switches.read_value());
        Some(match tally.total - tally.hidden {
            0 => format!("{problem}. Until the file is fixed, this agent has no tools."),
            _ => format!(
                "{problem}. Until the file is fixed, its rules from before the mistake run, as shown below."
            ),
        })
    });
    let sharing = Memo::new(move |_| switches.read_value().sharing());
    let warnings = Memo::new(move |_| column().warnings.clone());
    let patterns = move |what: &'static str, rules: Memo<Vec<String>>| {
        let file = format!("agents/{}/agent.yaml", switches.read_value().agent());
        let text = format!(
            "Its {what} are read-only here, because {file} has hand-written rules. Edit that file to change them."
        );
        move || {
            let (text, rules) = (text.clone(), rules.get());
            (!rules.is_empty()).then(|| view! {
                <Callout>
                    <p>{text}</p>
                    <div class="chips">
                        {rules.into_iter().map(|rule| view! { <code>{rule}</code> }).collect_view()}
                    </div>
                </Callout>
            })
        }
    };
    view! {
        <div class="notices">
            {move || view! { <Callouts tone=Tone::Bad texts=Vec::from_iter(broken.get()) /> }}
            {move || view! { <Callouts texts=Vec::from_iter(sharing.get()) /> }}
            {patterns("tools", Memo::new(move |_| column().tool_patterns.clone()))}
            {patterns("skills", Memo::new(move |_| column().skill_patterns.clone()))}
            {move || view! { <Callouts tone=Tone::Warn texts=warnings.get() /> }}
        </div>
    }
}
