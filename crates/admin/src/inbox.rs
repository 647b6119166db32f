//! The operator's answers to what waits: calls, questions, changed tools and proposed servers.

use serde_json::json;
use somahub_api::{
    AddServers, Approval, ApprovalDecision, Done, Draft, Grant, Inbox, Pin, Proposal,
    ProposalDecision, Question, QuestionAnswer, Source,
};
use somahub_config::Home;
use somahub_hub::{
    inbox::Decision,
    proposal::{arguments_without_secrets, text_without_secrets},
};
use somahub_store::{self as store, DefinitionChange, Review, now_ms};
use somahub_wire::Json;

use crate::{
    drafts,
    error::{Error, Result},
    operations::{Deed, Operations, row_id},
    text::{json_diff, present},
    tokens::moment_in,
};

impl Operations {
    pub(crate) async fn inbox(&self) -> Result<Inbox> {
        let (pins, proposals) = (self.pending_pins().await?, self.hub.store().proposals().await?);
        let withheld = self.pins_under(Review::Rejected).await?;
        let grants = self.hub.store().allowances().await?.into_iter().map(|grant| Grant {
            agent: grant.agent,
            tool: grant.tool,
            until: grant.until_ms,
            granted_by: grant.granted_by,
        });
        let (url, may_decide) = (self.url(), !self.operator.is_read_only());
        let stored = self.with_home(move |home| {
            let proposals =
                proposals.into_iter().map(|proposed| proposal(proposed, home, &url, may_decide));
            let [pins, withheld] = [pins, withheld].map(|all| all.into_iter().map(pin).collect());
            Ok((pins, withheld, proposals.collect()))
        });
        let (pins, withheld, proposals) = stored.await?;
        let mut approvals = self.hub.inbox().approvals.cards();
        if !may_decide {
            // Whoever decides must see the arguments whole. Whoever cannot sees what the audit keeps.
            let redactor = &self.hub.snapshot().settings.redactor;
            for approval in &mut approvals {
                let arguments = Json::parse(approval.arguments.clone())?;
                let arguments = arguments_without_secrets(&approval.tool, arguments);
                approval.arguments = redactor.json(&arguments).into_owned();
            }
        }
        let questions = self.hub.inbox().questions.open();
        Ok(Inbox {
            approvals,
            questions,
            pins,
            proposals,
            withheld,
            grants: grants.collect(),
            now: now_ms(),
        })
    }

    pub(crate) async fn decide_approval(
        &self,
        id: &str,
        decision: ApprovalDecision,
    ) -> Result<Done> {
        let (inbox, gone) = (self.hub.inbox(), || Error::not_found("this call no longer waits"));
        let Approval { agent, tool, guarded, row, .. } =
            inbox.approvals.card(id).ok_or_else(gone)?;
        let (allow, reason) = (decision.allow, decision.reason.and_then(present));
        let by = self.operator.name().to_owned();
        // The allowance comes first, since the agent may call again the moment that it has its
        // answer. A guard asks about each call's own arguments, so its card gives none.
        let lasting = decision.for_ms.filter(|_| allow && !guarded);
        if let Some(until_ms) = lasting.map(moment_in).transpose()? {
            let summary = &format!("Let {agent} call {tool} without asking for a time");
            let (agent, tool, granted_by) = (agent.clone(), tool.clone(), by.clone());
            inbox.allowances.grant(&store::Allowance { agent, tool, until_ms, granted_by }).await?;
            let details = json!({"until": until_ms, "call": row});
            let (action, call) = ("approval.grant", row.parse().ok());
            self.record(Deed { action, summary, details, call, ..Deed::default() });
        }
        let decision = Decision { allow, by, reason: reason.clone() };
        let card = inbox.approvals.decide(id, decision).ok_or_else(gone)?;
        let (details, call) = (json!({"reason": reason, "call": card.row}), card.row.parse().ok());
        let (action, summary) = match (allow, card.client_left) {
            (true, false) => ("approval.allow", format!("Allowed {agent}'s call of {tool}")),
            (true, true) => {
                ("approval.allow", format!("Allowed {agent} to repeat its call of {tool}"))
            }
            (false, _) => ("approval.refuse", format!("Refused {agent}'s call of {tool}")),
        };
        self.record(Deed { action, summary: &summary, details, call, ..Deed::default() });
        Ok(Done::OK)
    }

    pub(crate) async fn withdraw_grant(&self, agent: &str, tool: &str) -> Result<Done> {
        let snapshot = self.hub.snapshot();
        let tool = snapshot.catalogue.tool(tool).map_or(tool, |(_, known)| known.row.name());
        if !self.hub.inbox().allowances.withdraw(agent, tool).await? {
            return Err(Error::not_found(format!(
                "{agent} is not allowed `{tool}` for a stated time"
            )));
        }
        let summary = &format!("Made {agent} ask for {tool} again");
        self.record(Deed { action: "approval.withdraw", summary, ..Deed::default() });
        Ok(Done::OK)
    }

    pub(crate) async fn answer_question(&self, id: &str, answer: QuestionAnswer) -> Result<Done> {
        let (questions, gone) =
            (&self.hub.inbox().questions, || Error::not_found("this question no longer waits"));
        let answer = QuestionAnswer { text: answer.text.and_then(present), ..answer };
        check_answer(
            &questions.open().into_iter().find(|question| question.id == id).ok_or_else(gone)?,
            &answer,
        )?;
        let question = questions.answer(id, answer.clone()).ok_or_else(gone)?;
        let summary = &format!("Answered {}'s question", question.agent);
        let details = json!({"question": question.question, "answer": answer});
        self.record(Deed { action: "question.answer", summary, details, ..Deed::default() });
        Ok(Done::OK)
    }

    pub(crate) async fn accept_pin(&self, id: &str) -> Result<Done> {
        let accepted = self.hub.store().accept_definition(row_id(id)?).await?;
        self.hub.sources().refresh().await;
        self.record_pin("pin.accept", "Accepted", accepted)
    }

    pub(crate) async fn reject_pin(&self, id: &str) -> Result<Done> {
        self.record_pin(
            "pin.reject",
            "Rejected",
            self.hub.store().reject_definition(row_id(id)?).await?,
        )
    }

    pub(crate) async fn decide_proposal(
        &self,
        id: &str,
        decision: ProposalDecision,
    ) -> Result<Done> {
        let id = row_id(id)?;
        let proposed =
            self.hub.store().proposals().await?.into_iter().find(|proposed| proposed.id == id);
        let proposed = proposed.ok_or_else(|| Error::not_found("this proposal no longer waits"))?;
        // It stays in the inbox if it cannot be added.
        if decision.accept {
            let agents = decision.agents.unwrap_or_else(|| vec![proposed.agent.clone()]);
            let added = self
                .add_servers(AddServers {
                    source: source(&proposed),
                    only: None,
                    agents: Some(agents),
                })
                .await?;
            if added.servers.is_empty() {
                return Err(Error::conflict(added.notes.join(" ")));
            }
        }
        self.hub.store().take_proposal(id).await?;
        let (action, verb) = if decision.accept {
            ("proposal.accept", "Accepted")
        } else {
            ("proposal.decline", "Declined")
        };
        let summary = &format!("{verb} {}'s proposal of {}", proposed.agent, proposed.name);
        self.record(Deed { action, summary, ..Deed::default() });
        Ok(Done::OK)
    }

    pub(crate) async fn pending_pins(&self) -> Result<Vec<DefinitionChange>> {
        self.pins_under(Review::Pending).await
    }

    /// The store still has those of a server that was deleted by hand.
    async fn pins_under(&self, review: Review) -> Result<Vec<DefinitionChange>> {
        let mut pins = self.hub.store().definitions_under(review).await?;
        let catalogue = &self.hub.snapshot().catalogue;
        pins.retain(|pin| catalogue.server(&pin.server).is_some());
        Ok(pins)
    }

    fn record_pin(
        &self,
        action: &str,
        verb: &str,
        decided: Option<DefinitionChange>,
    ) -> Result<Done> {
        let DefinitionChange { server, tool, .. } = &decided.ok_or_else(|| {
            Error::conflict("this change no longer waits; the tool may have changed again")
        })?;
        self.record(Deed {
            action,
            summary: &format!("{verb} the definition of {tool}"),
            server,
            ..Deed::default()
        });
        Ok(Done::OK)
    }
}

fn check_answer(question: &Question, answer: &QuestionAnswer) -> Result<()> {
    let is_offered =
        |label: &&String| question.options.iter().any(|option| option.label == **label);
    match (answer.answers.iter().find(|label| !is_offered(label)), answer.answers.len()) {
        (Some(label), _) => Err(Error::invalid(format!("`{label}` is not one of the options"))),
        (None, 0) if answer.text.is_none() => {
            Err(Error::invalid("choose an option, or write an answer"))
        }
        (None, 2..) if !question.multiple => Err(Error::invalid("this question takes one option")),
        _ => Ok(()),
    }
}

fn pin(change: DefinitionChange) -> Pin {
    Pin {
        id: change.id.to_string(),
        is_new: change.previous.is_none(),
        diff: json_diff(change.previous.as_deref(), change.current.as_deref()),
        server: change.server,
        tool: change.tool,
    }
}

fn source(proposed: &store::Proposal) -> Source {
    Source {
        text: Some(proposed.definition.clone()),
        directory: None,
        file: None,
        name: Some(proposed.name.clone()),
    }
}

/// One that cannot be added is shown too, with the cause, so that it can be declined.
fn proposal(proposed: store::Proposal, home: &Home, hub_url: &str, may_decide: bool) -> Proposal {
    let server = drafts::plan(&source(&proposed), home, hub_url).and_then(|plan| {
        match plan.servers.first() {
            Some(new) => {
                let mut draft = drafts::draft(new, home, &home.env())?;
                // What passes for a secret here is the agent's text, and may be what runs.
                let values = new.secrets.iter().filter(|_| may_decide);
                draft.warnings.extend(
                    values.map(|(name, value)| format!("The agent set {name} to `{value}`.")),
                );
                Ok(draft)
            }
            None => Err(Error::invalid(drafts::left_out(&plan).join(" "))),
        }
    });
    let shown = |text: String| if may_decide { text } else { text_without_secrets(&text) };
    let server = server.unwrap_or_else(|error| Draft {
        name: proposed.name,
        warnings: vec![shown(format!("This cannot be added: {error}"))],
        ..Draft::default()
    });
    Proposal {
        id: proposed.id.to_string(),
        agent: proposed.agent,
        reason: shown(proposed.reason),
        server,
        asked_at: proposed.time_ms,
    }
}
