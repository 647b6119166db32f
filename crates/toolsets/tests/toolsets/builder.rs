//! Tasks, plans and questions, against a reporter that only remembers.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use somahub_kit::{Result, provider::BoxFuture};
use somahub_toolsets::builder::{Question, Reporter, Response, Todo, toolset};

use crate::{call, refusal};

/// Picks the first option after a minute.
#[derive(Default)]
struct Memory(Mutex<Vec<Value>>);

impl Reporter for Memory {
    fn save_todos(
        &self,
        call: somahub_kit::Context,
        todos: Vec<Todo>,
    ) -> BoxFuture<'_, Result<()>> {
        self.0.lock().push(json!([call.caller().name, todos]));
        Box::pin(async { Ok(()) })
    }

    fn save_plan(&self, call: somahub_kit::Context, plan: String) -> BoxFuture<'_, Result<String>> {
        self.0.lock().push(json!([call.caller().name, plan]));
        Box::pin(async { Ok("PLAN.md".into()) })
    }

    fn ask(
        &self,
        _: somahub_kit::Context,
        question: Question,
    ) -> BoxFuture<'_, Result<Option<Response>>> {
        Box::pin(async move {
            tokio::time::sleep(Duration::from_secs(60)).await;
            Ok(Some(Response { answers: vec![question.options[0].label.clone()], text: None }))
        })
    }
}

fn question(timeout_ms: u64) -> Value {
    json!({"question": "Which?", "options": [{"label": "a"}, {"label": "b"}], "timeout_ms": timeout_ms})
}

#[tokio::test]
async fn tasks_and_plans_reach_the_reporter() {
    let reporter = Arc::new(Memory::default());
    let tools = toolset(reporter.clone());
    let todos = json!([{"content": "a", "status": "completed"}, {"content": "b", "status": "odd"}]);
    let saved = call(&tools, "todo_write", json!({"todos": todos})).await;
    assert_eq!(saved, json!({"ok": true, "count": 2, "open": 1, "todos": todos}));
    let saved = call(&tools, "plan_write", json!({"content": "é"})).await;
    assert_eq!(saved, json!({"path": "PLAN.md", "bytes": 2}));
    assert_eq!(*reporter.0.lock(), [json!(["ada", todos]), json!(["ada", "é"])]);
}

#[tokio::test(start_paused = true)]
async fn a_question_is_answered_or_times_out_or_gives_way_to_the_next() {
    let tools = toolset(Arc::new(Memory::default()));
    let (answered, unanswered) =
        (json!({"answered": true, "answers": ["a"]}), json!({"answered": false, "answers": []}));
    assert_eq!(call(&tools, "ask_user", question(10_000)).await, unanswered);
    let ask = || call(&tools, "ask_user", question(90_000));
    assert_eq!(tokio::join!(biased; ask(), ask()), (unanswered, answered));
    assert!(refusal(&tools, "ask_user", question(5)).await.contains("`timeout_ms`"));
}
