//! Whatever the order of clicks, edits, revocations, restarts and calls, no call reaches a server
//! unless the rules allowed it at that moment.

use std::{collections::HashSet, sync::Arc};

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::{Value, json};
use somahub_api::{ApprovalDecision, Enabled, NewAgent, Switch, Toggle};
use somahub_config::Changed;
use somahub_identity::{Caller, Operator};
use somahub_policy::AgentName;
use somahub_testkit::Mock;

use crate::{
    stopped::Busy,
    support::{TestAgent, TestHub, mock},
};

const AGENTS: [&str; 2] = ["ada", "bob"];
const TOOLS: [&str; 2] = ["echo", "inspect"];
const SEEDS: u64 = 3;
const STEPS: usize = 120;

/// What the operator has said so far.
#[derive(Clone)]
struct Rules {
    is_enabled: bool,
    switches: [[Switch; 2]; 2],
    /// How many tokens each agent has had. Only the last is good.
    tokens: [u64; 2],
    approved: HashSet<u64>,
}

impl Rules {
    fn allow(&self, call: &Value) -> bool {
        let [id, agent, tool, token] =
            ["id", "agent", "tool", "token"].map(|key| call[key].as_u64().unwrap());
        let by_switch = match self.switches[agent as usize][tool as usize] {
            Switch::Shown => true,
            Switch::Ask => self.approved.contains(&id),
            Switch::Hidden => false,
        };
        by_switch && self.is_enabled && self.tokens[agent as usize] == token
    }

    fn file_of(&self, agent: usize) -> String {
        let named = |switch| {
            let tools = TOOLS.iter().zip(self.switches[agent]).filter(|(_, its)| *its == switch);
            tools.map(|(tool, _)| format!("mcp__wiki__{tool}")).collect::<Vec<_>>().join(", ")
        };
        format!("tools:\n  deny: [{}]\nask: [{}]\n", named(Switch::Hidden), named(Switch::Ask))
    }
}

/// The server's own account of what reached it.
#[derive(Default)]
struct Witness {
    /// While a change is being made, those before it and those after it.
    in_effect: Vec<Rules>,
    allowed: usize,
    forbidden: Vec<Value>,
}

struct Run {
    hub: TestHub,
    wiki: Mock,
    agents: [TestAgent; 2],
    rules: Rules,
    witness: Arc<Mutex<Witness>>,
    busy: Option<Busy>,
    random: Rng,
}

#[tokio::test]
async fn no_call_reaches_a_server_unless_the_rules_allow_it_at_that_moment() {
    for seed in 0..SEEDS {
        let mut run = Run::start(seed).await;
        for id in 0..STEPS as u64 {
            run = run.step(id).await;
        }
        run.busy = None;
        run.hub.hub.shutdown().await;

        let witness = run.witness.lock();
        assert_eq!(witness.forbidden, Vec::<Value>::new(), "seed {seed}");
        assert!(witness.allowed > 0, "seed {seed} sent nothing");
    }
}

impl Run {
    async fn start(seed: u64) -> Self {
        let (wiki, witness) = (mock().await, Arc::new(Mutex::new(Witness::default())));
        let seen = witness.clone();
        wiki.script("tools/call", move |request| {
            let (call, mut witness) = (&request.params["arguments"], seen.lock());
            match call.get("id").map(|_| witness.in_effect.iter().any(|rules| rules.allow(call)))? {
                true => witness.allowed += 1,
                false => witness.forbidden.push(call.clone()),
            }
            None
        });
        let hub =
            TestHub::start(json!({"wiki": wiki.config()}), &AGENTS.map(|name| (name, ""))).await;
        let hub = hub.connected(&["wiki"]).await;
        let agents = [hub.agent(AGENTS[0]).await, hub.agent(AGENTS[1]).await];
        let switches = [[Switch::Shown; 2]; 2];
        let rules = Rules { is_enabled: true, switches, tokens: [0; 2], approved: HashSet::new() };
        witness.lock().in_effect = vec![rules.clone()];
        Self { hub, wiki, agents, rules, witness, busy: None, random: Rng::with_seed(seed) }
    }

    async fn step(mut self, id: u64) -> Self {
        let (agent, tool) = (self.random.usize(..2), self.random.usize(..2));
        let switch = self
            .random
            .choice([Switch::Shown, Switch::Shown, Switch::Ask, Switch::Hidden])
            .unwrap();
        // Calls and changes to their rules meet most often while the server is busy.
        match (self.random.u8(..100), self.busy.is_some()) {
            (0..40, _) if !self.rules.is_enabled => self.flip_server().await,
            (0..40, false) => self.busy = Some(Busy::by(&self.operator(), &self.wiki).await),
            (0..12, true) => self.busy = None,
            (0..60, _) => self.call(id, agent, tool).await,
            (60..75, _) => self.click(agent, tool, switch).await,
            (75..84, _) => self.edit_by_hand(agent, tool, switch).await,
            (84..91, _) => self.approve_a_card().await,
            (91..94, _) => self.revoke(agent).await,
            (94..96, _) => self.remove_and_add(agent).await,
            (96..98, _) => self.flip_server().await,
            _ => return self.restart().await,
        }
        // A call that was sent before the change has arrived by the time the next one is answered.
        if self.busy.is_none() {
            _ = self.operator().call("wiki__get", json!({})).await;
        }
        self.witness.lock().in_effect = vec![self.rules.clone()];
        self
    }

    fn operator(&self) -> TestAgent {
        let identity = Caller::Operator(Operator::owner()).into_identity();
        TestAgent { hub: self.hub.hub.clone(), identity }
    }

    fn change(&mut self, change: impl FnOnce(&mut Rules)) {
        change(&mut self.rules);
        self.witness.lock().in_effect.push(self.rules.clone());
    }

    async fn call(&self, id: u64, agent: usize, tool: usize) {
        let call =
            json!({"id": id, "agent": agent, "tool": tool, "token": self.rules.tokens[agent]});
        let caller = self.agents[agent].clone();
        tokio::spawn(async move { caller.call(&format!("wiki__{}", TOOLS[tool]), call).await });
        tokio::task::yield_now().await;
    }

    async fn click(&mut self, agent: usize, tool: usize, switch: Switch) {
        self.change(|rules| rules.switches[agent][tool] = switch);
        let toggle = Toggle::to(switch, vec![format!("mcp__wiki__{}", TOOLS[tool])]);
        self.hub.admin().toggle_tools(AGENTS[agent].into(), toggle).await.unwrap();
    }

    async fn edit_by_hand(&mut self, agent: usize, tool: usize, switch: Switch) {
        self.change(|rules| rules.switches[agent][tool] = switch);
        self.hub.write(&format!("agents/{}/agent.yaml", AGENTS[agent]), &self.rules.file_of(agent));
        let name = AgentName::parse(AGENTS[agent]).unwrap();
        self.hub.hub.sources().apply(Changed::Agent(name)).await;
    }

    async fn approve_a_card(&mut self) {
        let cards = self.hub.admin().inbox().await.unwrap().approvals;
        let Some(card) = self.random.choice(cards) else { return };
        let call: Value = serde_json::from_str(&card.arguments).unwrap();
        self.change(|rules| _ = rules.approved.insert(call["id"].as_u64().unwrap()));
        let yes = ApprovalDecision { allow: true, ..ApprovalDecision::default() };
        self.hub.admin().decide_approval(card.id, yes).await.unwrap();
    }

    async fn revoke(&mut self, agent: usize) {
        self.change(|rules| rules.tokens[agent] += 1);
        let token = self.agents[agent].identity.credential.as_deref().unwrap();
        self.hub.admin().revoke_token(token.into()).await.unwrap();
        self.agents[agent] = self.hub.agent(AGENTS[agent]).await;
    }

    async fn remove_and_add(&mut self, agent: usize) {
        self.change(|rules| {
            rules.tokens[agent] += 1;
            rules.switches[agent] = [Switch::Shown; 2];
        });
        let (admin, name) = (self.hub.admin(), AGENTS[agent]);
        admin.remove_agent(name.into()).await.unwrap();
        admin.add_agent(NewAgent { name: name.into(), ..NewAgent::default() }).await.unwrap();
        self.agents[agent] = self.hub.agent(name).await;
    }

    async fn flip_server(&mut self) {
        self.change(|rules| rules.is_enabled ^= true);
        let switch = Enabled { enabled: self.rules.is_enabled };
        self.hub.admin().enable_server("wiki".into(), switch).await.unwrap();
        self.busy = None;
    }

    /// What the old hub still holds is let go of, and must not be sent under later rules.
    async fn restart(mut self) -> Self {
        self.busy = None;
        self.hub = self.hub.restart().await;
        self.agents.iter_mut().for_each(|agent| agent.hub = self.hub.hub.clone());
        self
    }
}
