//! The caller, as authentication found it.

use std::{fmt, net::IpAddr, sync::Arc};

use compact_str::{CompactString, format_compact};
use somahub_kit::provider::{Identity, Principal};
use somahub_policy::AgentName;
use somahub_store::Digest;

/// The audited name of whoever holds `admin.token`.
pub const OPERATOR: &str = "operator";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Agent(AgentCaller),
    /// An operator's own call, which no agent's rules narrow.
    Operator(Operator),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentCaller {
    pub(crate) name: AgentName,
    /// The operator who acts as this agent in the playground.
    pub(crate) person: Option<CompactString>,
    pub(crate) proof: Proof,
}

/// A person or program that showed an admin token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operator {
    pub(crate) name: CompactString,
    pub(crate) read_only: bool,
    pub(crate) proof: Proof,
}

/// What a caller showed, and from where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    /// `None` for a process that has opened the home itself.
    pub(crate) token: Option<Digest>,
    credential: CompactString,
    pub(crate) address: Option<IpAddr>,
}

/// Whose things are kept apart: kept results, approvals, sealed state. No operator's is an agent's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Party(CompactString);

impl Caller {
    /// The caller behind a request. An identity that the hub did not make has none.
    pub fn of(identity: &Identity) -> Option<&Self> {
        identity.principal.get()
    }

    /// The form in which a caller crosses the provider seam.
    pub fn into_identity(self) -> Arc<Identity> {
        let name: CompactString = match &self {
            Self::Agent(agent) => agent.name.as_str().into(),
            Self::Operator(operator) if operator.name == OPERATOR => OPERATOR.into(),
            Self::Operator(_) => self.party().0,
        };
        let credential = Some(self.proof().credential.clone());
        Arc::new(Identity { credential, principal: Principal::new(self), ..Identity::new(name) })
    }

    pub fn agent(&self) -> Option<&AgentName> {
        match self {
            Self::Agent(agent) => Some(&agent.name),
            Self::Operator(_) => None,
        }
    }

    /// Who acts as the agent, if it is not the agent's own client.
    pub fn person(&self) -> Option<&str> {
        match self {
            Self::Agent(agent) => agent.person.as_deref(),
            Self::Operator(_) => None,
        }
    }

    pub fn party(&self) -> Party {
        match self {
            Self::Agent(agent) => Party::of(&agent.name),
            // No agent's name has a colon.
            Self::Operator(operator) => Party(format_compact!("{OPERATOR}:{}", operator.name)),
        }
    }

    pub fn proof(&self) -> &Proof {
        match self {
            Self::Agent(agent) => &agent.proof,
            Self::Operator(operator) => &operator.proof,
        }
    }
}

impl Operator {
    /// Whoever can open the home, and so could read `admin.token`.
    pub fn owner() -> Self {
        Self { name: OPERATOR.into(), read_only: false, proof: Proof::new(None, "home", None) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub fn proof(&self) -> &Proof {
        &self.proof
    }

    /// This operator under an agent's rules, for as long as their own token is good.
    pub fn acting_as(&self, name: AgentName) -> Caller {
        let (person, proof) = (Some(self.name.clone()), self.proof.clone());
        Caller::Agent(AgentCaller { name, person, proof })
    }
}

impl Proof {
    pub(crate) fn new(token: Option<Digest>, credential: &str, address: Option<IpAddr>) -> Self {
        Self { token, credential: credential.into(), address }
    }

    /// A token's id, `admin.token`, or `home`. Never a secret.
    pub fn credential(&self) -> &str {
        &self.credential
    }

    /// `None` for a caller inside this process.
    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }
}

impl Party {
    pub fn of(agent: &AgentName) -> Self {
        Self(agent.as_str().into())
    }
}

impl fmt::Display for Party {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
