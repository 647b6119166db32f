//! A builder's tasks and plan, as it last wrote them.

use leptos::either::Either;
use leptos::prelude::*;
use somahub_api::Task;

use crate::state::Hub;
use crate::widgets::{Loaded, Tag, Tone};

#[component]
pub(super) fn WorkPanel(agent: String) -> impl IntoView {
    let hub = expect_context::<Hub>();
    let work = hub.resource(
        move || (agent.clone(), hub.poll.inbox.get()),
        |admin, (agent, _)| admin.work(agent),
    );
    view! {
        <Loaded resource=work let:work>
            <div class="work">
                <div>{move || view! { <Tasks tasks=work.get().tasks /> }}</div>
                <div>
                    <h2 class="eyebrow">"Plan"</h2>
                    {move || match work.get().plan {
                        Some(plan) => Either::Left(view! { <div class="plan" tabindex="0">{plan}</div> }),
                        None => Either::Right(view! {
                            <p class="muted">"It appears here when it calls plan_write."</p>
                        }),
                    }}
                </div>
            </div>
        </Loaded>
    }
}

#[component]
fn Tasks(tasks: Vec<Task>) -> impl IntoView {
    if tasks.is_empty() {
        return Either::Left(view! {
            <h2 class="eyebrow">"Tasks"</h2>
            <p class="muted">"They appear here when it calls todo_write."</p>
        });
    }
    let done = tasks.iter().filter(|task| task.status == "completed").count();
    let title = format!("Tasks · {done} of {} done", tasks.len());
    let task = |Task { content, status, .. }| {
        let tone = match &*status {
            "completed" => Tone::Good,
            "in_progress" => Tone::Warn,
            _ => Tone::Plain,
        };
        view! { <li><span class="grow">{content}</span><Tag tone text=status.replace('_', " ") /></li> }
    };
    Either::Right(view! {
        <h2 class="eyebrow">{title}</h2>
        <ul class="tasks" tabindex="0">{tasks.into_iter().map(task).collect_view()}</ul>
    })
}
