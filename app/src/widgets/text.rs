//! Ways to set text: tags, callouts, code, facts and empty states.

use leptos::either::Either;
use leptos::prelude::*;
use leptos_meta::Title;
use somahub_api::{Millis, ToolNote};

use super::icon::{Icon, Shape};
use crate::format;
use crate::state::Hub;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Good,
    Warn,
    Bad,
}

impl Tone {
    fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

/// The tab's title, which leads with the number of things that wait in the Inbox.
#[component]
pub(crate) fn PageTitle(name: &'static str) -> impl IntoView {
    let poll = expect_context::<Hub>().poll;
    let title = Memo::new(move |_| match poll.latest.read().inbox_count {
        0 => format!("{name} · somahub"),
        waiting => format!("({waiting}) {name} · somahub"),
    });
    view! { <Title text=move || title.get() /> }
}

#[component]
pub(crate) fn Tag(#[prop(optional)] tone: Tone, #[prop(into)] text: String) -> impl IntoView {
    view! { <span class="tag" data-tone=tone.name()>{text}</span> }
}

/// A boxed remark.
#[component]
pub(crate) fn Callout(
    #[prop(optional)] tone: Tone,
    /// The button that fixes things.
    #[prop(optional, into)]
    fix: ViewFn,
    children: Children,
) -> impl IntoView {
    let shape = match tone {
        Tone::Plain => Shape::INFO,
        Tone::Good => Shape::CHECK,
        Tone::Warn | Tone::Bad => Shape::WARNING,
    };
    view! {
        <div class="callout" data-tone=tone.name()>
            <Icon shape />
            <div class="callout-text">{children()}</div>
            {fix.run()}
        </div>
    }
}

/// A callout for each of the hub's sentences.
#[component]
pub(crate) fn Callouts(#[prop(optional)] tone: Tone, texts: Vec<String>) -> impl IntoView {
    texts.into_iter().map(|text| view! { <Callout tone><Sentence text /></Callout> }).collect_view()
}

/// One of the hub's sentences, which put names between backticks.
#[component]
pub fn Sentence(#[prop(into)] text: String) -> impl IntoView {
    let paired = text.matches('`').count().is_multiple_of(2);
    let parts =
        text.split(|character| paired && character == '`').zip([false, true].into_iter().cycle());
    let part = |(part, is_name): (&str, bool)| match is_name {
        true => Either::Left(view! { <code>{part.to_owned()}</code> }),
        false => Either::Right(part.to_owned()),
    };
    view! { <span>{parts.filter(|(part, _)| !part.is_empty()).map(part).collect_view()}</span> }
}

/// Others' text, exactly. It can take focus, so that the keyboard can scroll it.
#[component]
pub(crate) fn Verbatim(#[prop(into)] text: TextProp) -> impl IntoView {
    view! { <pre tabindex="0">{move || format::reveal(&text.get())}</pre> }
}

#[component]
pub(crate) fn Diff(unified: String) -> impl IntoView {
    let line = |line: &str| {
        let tone = match line.as_bytes().first() {
            Some(b'+') => Tone::Good,
            Some(b'-') => Tone::Bad,
            _ => Tone::Plain,
        };
        view! { <span data-tone=tone.name()>{format::reveal(line)}</span> }
    };
    view! { <pre class="diff" tabindex="0">{unified.lines().map(line).collect_view()}</pre> }
}

/// A block that is closed until asked for.
#[component]
pub(crate) fn Fold(
    #[prop(into)] summary: TextProp,
    #[prop(optional)] open: bool,
    children: Children,
) -> impl IntoView {
    view! {
        <details class="fold" open=open>
            <summary><Icon shape=Shape::CHEVRON />{move || summary.get()}</summary>
            {children()}
        </details>
    }
}

/// A name and its value, for a `<dl class="facts">`.
#[component]
pub(crate) fn Fact(name: &'static str, children: Children) -> impl IntoView {
    view! {
        <div>
            <dt>{name}</dt>
            <dd>{children()}</dd>
        </div>
    }
}

/// A fact that is only text, and is left out without any.
#[component]
pub(crate) fn TextFact(
    name: &'static str,
    #[prop(into)] text: Option<String>,
    #[prop(optional)] code: bool,
) -> impl IntoView {
    text.map(|text| view! { <Fact name><span class:mono=code>{text}</span></Fact> })
}

#[component]
pub(crate) fn ToolNotes(
    title: &'static str,
    notes: Vec<ToolNote>,
    #[prop(optional)] open: bool,
) -> impl IntoView {
    let item = |ToolNote { tool, note }| {
        view! { <li><code>{tool}</code><span class="muted"><Sentence text=note /></span></li> }
    };
    let summary = format!("{title} ({})", notes.len());
    (!notes.is_empty()).then(|| {
        view! {
            <Fold summary open>
                <ul class="listing">{notes.into_iter().map(item).collect_view()}</ul>
            </Fold>
        }
    })
}

/// What stands in for an empty list.
#[component]
pub(crate) fn Empty(
    shape: Shape,
    #[prop(into)] title: String,
    /// What to do.
    #[prop(into)]
    next: String,
    /// A button that does it.
    #[prop(optional)]
    children: Option<Children>,
) -> impl IntoView {
    view! {
        <div class="empty">
            <Icon shape />
            <p class="empty-title">{title}</p>
            <p class="muted">{next}</p>
            {children.map(|children| children())}
        </div>
    }
}

#[component]
pub(crate) fn Table(headers: &'static [&'static str], children: Children) -> impl IntoView {
    view! {
        <table>
            <thead>
                <tr>{headers.iter().map(|&header| view! { <th scope="col">{header}</th> }).collect_view()}</tr>
            </thead>
            <tbody>{children()}</tbody>
        </table>
    }
}

/// `5 min ago`, kept up to date.
#[component]
pub(crate) fn Ago(time: Millis) -> impl IntoView {
    let clock = expect_context::<Hub>().clock;
    move || format::ago(time, clock.now())
}
