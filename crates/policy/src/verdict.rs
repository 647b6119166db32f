//! Judges one call: visibility, then guards, then approval. Only this module makes an [`Allowed`].

use crate::{Access, Otherwise, Policy, Reason, Tool, Violation, guard};

#[derive(Debug)]
#[must_use]
pub enum Verdict<'p, 't> {
    Allow(Allowed<'t>),
    /// A person has to approve first.
    Ask(Held<'t>),
    /// To the agent this must look like a tool that does not exist.
    Hidden(Reason<'p>),
    /// A guard refused the arguments; the agent may read why.
    Refuse(Violation),
}

/// Proof that policy let a call through. Dispatch takes one, so no door can skip the check.
#[derive(Debug)]
pub struct Allowed<'t> {
    tool: &'t Tool,
}

impl<'t> Allowed<'t> {
    pub fn tool(&self) -> &'t Tool {
        self.tool
    }
}

/// A call that may run once a person approves it.
#[derive(Debug)]
pub struct Held<'t> {
    tool: &'t Tool,
    cause: String,
    is_guard: bool,
}

impl<'t> Held<'t> {
    pub fn tool(&self) -> &'t Tool {
        self.tool
    }

    /// The rule or guard that asks, in words for the person.
    pub fn cause(&self) -> String {
        self.cause.clone()
    }

    /// Whether a guard asks, about these very arguments. No standing allowance answers that.
    pub fn is_guard(&self) -> bool {
        self.is_guard
    }

    pub fn approve(self) -> Allowed<'t> {
        Allowed { tool: self.tool }
    }
}

impl Policy {
    /// `arguments` is the JSON text that the tool will get, or empty for none. It is parsed only
    /// when a guard covers the tool.
    pub fn admit<'t>(&self, tool: &'t Tool, arguments: &str) -> Verdict<'_, 't> {
        let decision = self.decide(tool);
        if decision.access == Access::Hidden {
            return Verdict::Hidden(decision.reason);
        }
        match guard::check(&self.guards, tool, arguments) {
            Err((Otherwise::Deny, violation)) => Verdict::Refuse(violation),
            Err((Otherwise::Ask, violation)) => {
                Verdict::Ask(Held { tool, cause: violation.to_string(), is_guard: true })
            }
            Ok(()) if decision.access == Access::Ask => {
                Verdict::Ask(Held { tool, cause: decision.reason.to_string(), is_guard: false })
            }
            Ok(()) => Verdict::Allow(Allowed { tool }),
        }
    }
}
