//! Which of an agent's recent calls some rules would have stopped.

use leptos::html;
use leptos::prelude::*;
use somahub_api::{RulesTrial, StoppedCall};

use crate::format;
use crate::widgets::{Ago, Callout, Sentence, Tag, Tone};

#[component]
pub(super) fn TrialResult(trial: RulesTrial) -> impl IntoView {
    let RulesTrial { tried, skipped, stopped } = trial;
    let calls = format::count(tried.into(), "recent call");
    let (tone, verdict) = match stopped.len() {
        _ if tried == 0 => (Tone::Plain, "It has made no calls to try these on.".into()),
        0 => (Tone::Good, format!("They would have stopped none of its {calls}.")),
        count => (Tone::Warn, format!("They would have stopped {count} of its {calls}.")),
    };
    let skipped = (skipped > 0).then(|| {
        format!(
            " {skipped} more could not be tried: the tool is gone, or the audit cut the arguments."
        )
    });
    let line = |StoppedCall { time, tool, asks, reason }| {
        let (tone, text) = if asks { (Tone::Warn, "would ask") } else { (Tone::Bad, "refused") };
        view! {
            <li>
                <Tag tone text />
                <div class="grow">
                    <code>{tool}</code><p class="muted"><Ago time /> " · " <Sentence text=reason /></p>
                </div>
            </li>
        }
    };
    let element = NodeRef::<html::Div>::new();
    element.on_load(|result| result.scroll_into_view());
    view! {
        <div node_ref=element class="stack">
            <Callout tone>{verdict} {skipped}</Callout>
            {(!stopped.is_empty()).then(|| view! {
                <ul class="listing bounded" tabindex="0">{stopped.into_iter().map(line).collect_view()}</ul>
            })}
        </div>
    }
}
