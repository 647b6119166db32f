//! What waits for the operator's word.

use super::{Draft, Millis};

records! {
    /// Each list has its oldest item first.
    pub struct Inbox {
        pub approvals: Vec<Approval>,
        pub questions: Vec<Question>,
        pub pins: Vec<Pin>,
        pub proposals: Vec<Proposal>,
        /// Not waiting, and not counted: what was allowed for a stated time.
        pub grants: Vec<Grant>,
        /// Not waiting either: the tools that were kept withheld, and can still be accepted.
        pub withheld: Vec<Pin>,
        /// The hub's clock, to count down by.
        pub now: Millis,
    }

    /// A call that runs only if allowed.
    pub struct Approval {
        pub id: String,
        /// The id of the call's row in the audit.
        pub row: String,
        pub agent: String,
        pub tool: String,
        /// The JSON that will be sent, whole.
        pub arguments: String,
        /// The rule that asks.
        pub reason: String,
        /// A guard asks, so no allowance for a time would let such a call through.
        pub guarded: bool,
        /// The client gave up. Allowing runs nothing, but lets the same call through once.
        pub client_left: bool,
        pub asked_at: Millis,
        pub expires_at: Millis,
    }

    #[serde(deny_unknown_fields)]
    pub struct ApprovalDecision {
        pub allow: bool,
        /// Also allows this agent's further calls of this tool, for so long.
        pub for_ms: Option<u64>,
        /// For the agent to read, when refused.
        pub reason: Option<String>,
    }

    /// An agent's calls of a tool run without asking, for now.
    pub struct Grant {
        pub agent: String,
        pub tool: String,
        pub until: Millis,
        pub granted_by: String,
    }

    /// A builder's `ask_user`.
    pub struct Question {
        pub id: String,
        pub agent: String,
        pub header: Option<String>,
        pub question: String,
        pub options: Vec<QuestionOption>,
        pub multiple: bool,
        pub asked_at: Millis,
        pub expires_at: Millis,
    }

    pub struct QuestionOption {
        pub label: String,
        pub description: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct QuestionAnswer {
        /// The labels chosen.
        #[serde(default)]
        pub answers: Vec<String>,
        pub text: Option<String>,
    }

    /// A pinned server's tool, withheld because it is new or has changed.
    pub struct Pin {
        /// Names this very definition: it is unknown once the tool changes again.
        pub id: String,
        pub server: String,
        pub tool: String,
        pub is_new: bool,
        /// A unified diff from the accepted definition.
        pub diff: String,
    }

    /// A server that an agent would like added.
    pub struct Proposal {
        pub id: String,
        pub agent: String,
        pub reason: String,
        pub server: Draft,
        pub asked_at: Millis,
    }

    #[serde(deny_unknown_fields)]
    pub struct ProposalDecision {
        pub accept: bool,
        /// The agents that get it. Without it, the proposer alone.
        pub agents: Option<Vec<String>>,
    }
}
