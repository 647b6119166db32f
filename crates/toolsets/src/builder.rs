//! A builder agent's tools for keeping its operator informed: tasks, a plan, and questions.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use somahub_kit::{Context, Reply, Result, Tool, provider::BoxFuture};
use tokio::{sync::oneshot, time};

use crate::Toolset;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// Progress keeps a client from timing out while the person thinks.
const PROGRESS_EVERY: Duration = Duration::from_secs(15);

/// Shows a person what an agent is doing.
pub trait Reporter: Send + Sync + 'static {
    fn save_todos(&self, call: Context, todos: Vec<Todo>) -> BoxFuture<'_, Result<()>>;

    /// Returns where the plan is. Writing it to a file is a call of its own, in this one's name.
    fn save_plan(&self, call: Context, plan: String) -> BoxFuture<'_, Result<String>>;

    /// Waits for the answer, or `None` if the person dismisses the question. The future is dropped
    /// when the time is up or a newer question comes, and that must withdraw this one.
    fn ask(&self, call: Context, question: Question) -> BoxFuture<'_, Result<Option<Response>>>;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Todo {
    pub content: String,
    /// pending, in_progress, completed or cancelled
    pub status: String,
    /// high, medium or low
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub question: String,
    pub header: Option<String>,
    pub options: Vec<Choice>,
    pub multiple: bool,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Choice {
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Response {
    /// The labels that were picked.
    pub answers: Vec<String>,
    /// What the person wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

pub fn toolset(reporter: Arc<dyn Reporter>) -> Toolset {
    let todos = "Replaces your task list, which the user sees. Send the whole list each time.";
    let ask = "Asks the user to choose, and waits for the answer. They may also write their own.";
    let plan = "Replaces your plan, which the user sees.";
    let asking = Arc::new(Asking { reporter: reporter.clone(), open: Mutex::default() });
    let tools = [
        Tool::with_state("todo_write", todos, reporter.clone(), todo_write).idempotent(),
        Tool::with_state("ask_user", ask, asking, ask_user).read_only(),
        Tool::with_state("plan_write", plan, reporter, plan_write).idempotent(),
    ];
    Toolset::new("builder", tools.map(|tool| tool.open_world(false)))
}

#[derive(Deserialize, JsonSchema)]
struct TodoWrite {
    #[schemars(length(max = 500))]
    todos: Vec<Todo>,
}

async fn todo_write(
    reporter: Arc<dyn Reporter>,
    TodoWrite { todos }: TodoWrite,
    context: Context,
) -> Result<Reply> {
    let is_open = |todo: &&Todo| !matches!(todo.status.as_str(), "completed" | "cancelled");
    let open = todos.iter().filter(is_open).count();
    let result = json!({"ok": true, "count": todos.len(), "open": open, "todos": todos});
    reporter.save_todos(context, todos).await?;
    Reply::json(&result)
}

#[derive(Deserialize, JsonSchema)]
struct PlanWrite {
    /// The whole plan, in Markdown.
    content: String,
}

async fn plan_write(
    reporter: Arc<dyn Reporter>,
    PlanWrite { content }: PlanWrite,
    context: Context,
) -> Result<Reply> {
    let bytes = content.len();
    let path = reporter.save_plan(context, content).await?;
    Reply::json(&json!({"path": path, "bytes": bytes}))
}

#[derive(Deserialize, JsonSchema)]
struct AskUser {
    #[schemars(length(min = 1))]
    question: String,
    #[schemars(length(min = 2, max = 6))]
    options: Vec<Choice>,
    /// A short title.
    #[schemars(length(max = 40))]
    header: Option<String>,
    /// Whether several options may be picked.
    multiple: Option<bool>,
    /// How long to wait. By default 30 minutes.
    #[schemars(range(min = 10_000, max = 14_400_000))]
    timeout_ms: Option<u64>,
}

/// An agent, and its session if it has one.
type Asker = (String, Option<String>);

struct Asking {
    reporter: Arc<dyn Reporter>,
    /// Dropping a sender ends the question that waits on it.
    open: Mutex<HashMap<Asker, oneshot::Sender<()>>>,
}

#[derive(Serialize)]
struct Outcome {
    answered: bool,
    #[serde(flatten)]
    response: Response,
}

async fn ask_user(asking: Arc<Asking>, arguments: AskUser, context: Context) -> Result<Reply> {
    let AskUser { question, options, header, multiple, timeout_ms } = arguments;
    let timeout = timeout_ms.map_or(DEFAULT_PATIENCE, Duration::from_millis);
    let question =
        Question { question, header, options, multiple: multiple == Some(true), timeout };
    let agent = &context.caller().name;

    let (current, mut replaced) = oneshot::channel();
    {
        let session = context.client().session.as_ref().map(|session| session.id.to_string());
        let mut open = asking.open.lock();
        open.retain(|_, question| !question.is_closed());
        open.insert((agent.to_string(), session), current);
    }

    let started = time::Instant::now();
    let mut answer = pin!(time::timeout(timeout, asking.reporter.ask(context.clone(), question)));
    let response = loop {
        tokio::select! {
            answer = &mut answer => break answer.unwrap_or(Ok(None))?,
            _ = &mut replaced => break None,
            () = time::sleep(PROGRESS_EVERY) => {
                let waited = started.elapsed().as_secs() as f64;
                context.progress(waited, None, Some("Waiting for the user"));
            }
        }
    };
    Reply::json(&Outcome { answered: response.is_some(), response: response.unwrap_or_default() })
}
