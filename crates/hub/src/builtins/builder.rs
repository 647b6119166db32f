//! Where a builder's tasks, plan and questions go: the store and the inbox.

use std::sync::{Arc, Weak};

use somahub_api as api;
use somahub_kit::{
    Context, Error, Result,
    provider::{BoxFuture, Request},
};
use somahub_store::Store;
use somahub_toolsets::builder::{Choice, Question, Reporter, Response, Todo};
use somahub_wire::Object;

use super::views::{Views, caller, stopping};
use crate::{
    call::{CallPath, Channel},
    inbox::{Inbox, MAX_WAITING_PER_AGENT},
};

const FILE_WRITE: &str = "file_write";
const PLAN_FILE: &str = "PLAN.md";

pub(super) struct BuilderReports {
    pub(super) views: Views,
    pub(super) store: Store,
    pub(super) inbox: Arc<Inbox>,
    pub(super) calls: Weak<CallPath>,
}

impl Reporter for BuilderReports {
    fn save_todos(&self, call: Context, todos: Vec<Todo>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let owner = caller(&call)?.party().to_string();
            self.store.save_tasks(&owner, &serde_json::to_string(&todos)?).await?;
            self.inbox.touch();
            Ok(())
        })
    }

    /// The web UI shows the stored plan. An agent that may write files gets one too.
    fn save_plan(&self, call: Context, plan: String) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            self.store.save_plan(&caller(&call)?.party().to_string(), &plan).await?;
            self.inbox.touch();
            let view = self.views.of(&call)?;
            let writer = view.catalogue.tool(FILE_WRITE);
            if !writer.is_some_and(|(group, tool)| view.has(group) && view.sees(&tool.row)) {
                return Ok("(kept by the hub)".into());
            }
            let Request { caller, peer, envelope, .. } = call.request();
            let file = Object::new().with("path", PLAN_FILE).with("content", plan);
            let mut write = Request::call_tool(FILE_WRITE, file.into(), caller.clone());
            (write.peer, write.envelope.wants_progress) = (peer.clone(), envelope.wants_progress);
            let calls = self.calls.upgrade().ok_or_else(stopping)?;
            Ok(match calls.call(Channel::Tool("plan_write"), write).await {
                Ok(_) => PLAN_FILE.into(),
                Err(why) => format!("(kept by the hub; {PLAN_FILE} was not written: {why})"),
            })
        })
    }

    fn ask(&self, call: Context, question: Question) -> BoxFuture<'_, Result<Option<Response>>> {
        Box::pin(async move {
            let Question { question, header, options, multiple, timeout } = question;
            let option = |Choice { label, description }| api::QuestionOption { label, description };
            let question = api::Question {
                options: options.into_iter().map(option).collect(),
                agent: call.caller().name.to_string(),
                header,
                question,
                multiple,
                ..api::Question::default()
            };
            let answer = self.inbox.questions.ask(caller(&call)?.party(), question, timeout).await;
            let answer = answer.map_err(|_| {
                Error::invalid(format!(
                    "the limit of {MAX_WAITING_PER_AGENT} open questions is reached"
                ))
            })?;
            Ok(answer.map(|api::QuestionAnswer { answers, text }| Response { answers, text }))
        })
    }
}
