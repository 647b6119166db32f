//! The table of operations.

/// Hands the table of operations to the macro `$expand`.
///
/// A row gives the [`Access`](crate::Access), the HTTP verb, the path and the method. Names before the `;` are path
/// segments, each a `String`. The argument after it is the query of a `get` and the JSON body of anything else.
#[macro_export]
macro_rules! operations {
    ($expand:ident) => {
        $expand! {
            /// The idle poll: what changed, in a few numbers.
            Read get "/api/pulse" fn revisions() -> Revisions;
            /// Who is asking, and of which hub.
            Read get "/api/session" fn session() -> Session;
            /// A URL that signs one browser in as the caller, once.
            Read post "/api/login-link" fn login_link() -> LoginLink;
            /// What is wrong, or probably unintended, in the home's files.
            Read get "/api/check" fn check() -> Vec<Problem>;
            /// Copies the home, consistently, to a new folder on the hub's machine.
            Write post "/api/backup" fn backup(; backup: Backup) -> BackedUp;
            /// Sets `search.model`. The status shows the download and the indexing.
            Write put "/api/search-model" fn set_search_model(; model: SearchModel) -> Done;

            /// Every server's health.
            Read get "/mcp/status" fn status() -> Status;
            /// Forgets a server's failures, connects, and waits for the attempt. A failed attempt is not an error.
            Write post "/mcp/servers/{server}/reconnect" fn reconnect(server) -> Reconnected;
            /// A server's skipped tools, repairs, warnings and recent calls.
            Read get "/api/servers/{server}" fn server(server) -> ServerDetail;

            /// Calls a server's tool, by its own name, as the audited caller `operator`.
            Loopback post "/mcp/call" fn call(; call: Call) -> Called;
            /// Calls a tool as an agent would, under that agent's rules.
            Write post "/api/playground" fn play(; play: Play) -> Played;

            /// The agents, by name.
            Read get "/agents" fn agents() -> Vec<Agent>;
            /// Creates an agent's folder and file.
            Write post "/api/agents" fn add_agent(; agent: NewAgent) -> Agent;
            /// Revokes an agent's tokens and moves its folder out of `agents/`.
            Write delete "/api/agents/{agent}" fn remove_agent(agent) -> Removed;
            /// Turns `toolSearch` on or off.
            Write put "/api/agents/{agent}/tool-search" fn set_tool_search(agent; search: ToolSearch) -> Changed;
            /// The keys of its file that no switch sets.
            Read get "/api/agents/{agent}/rules" fn agent_rules(agent) -> AgentRules;
            /// Changes them.
            Write put "/api/agents/{agent}/rules" fn edit_agent_rules(agent; edit: RulesEdit) -> Done;
            /// Which of its recent calls such a change would have stopped. Writes nothing.
            Write post "/api/agents/{agent}/rules/try" fn try_agent_rules(agent; edit: RulesEdit) -> RulesTrial;
            /// How to point each known client at the hub as this agent.
            Read post "/api/agents/{agent}/connect" fn connect(agent; connect: Connect) -> Connections;
            /// A builder's tasks and plan.
            Read get "/api/agents/{agent}/work" fn work(agent) -> Work;

            /// One agent's tools.
            Read get "/agents/{agent}/tools" fn agent_tools(agent) -> AgentTools;
            /// One agent's skills.
            Read get "/agents/{agent}/skills" fn agent_skills(agent) -> AgentSkills;
            /// Tools and skills against agents.
            Read get "/api/grid" fn grid(; query: GridQuery) -> Grid;
            /// A tool's description, parameters and hints.
            Read get "/api/tools/{tool}" fn tool(tool) -> ToolDetail;
            /// Shows, hides or asks about tools, in one write.
            Write post "/agents/{agent}/tools/toggle" fn toggle_tools(agent; toggle: Toggle) -> Changed;
            /// Shows or hides skills, in one write.
            Write post "/agents/{agent}/skills/toggle" fn toggle_skills(agent; toggle: Toggle) -> Changed;
            /// Sets "ask" on each of a server's visible tools that is not marked read-only.
            Write post "/api/agents/{agent}/ask/{server}" fn ask_before_writes(agent, server) -> Changed;
            /// The visible tools that an agent has not called lately. Hide them with `toggle_tools`.
            Read get "/api/agents/{agent}/unused" fn unused_tools(agent; query: UnusedQuery) -> Unused;
            /// Takes back a change to an agent's file, unless what it changed has changed again.
            Write post "/api/undo" fn undo(; undo: Undo) -> Done;

            /// A skill's `SKILL.md`.
            Read get "/api/skills/{skill}" fn skill(skill) -> SkillText;
            /// Adds or edits a skill, unless its file has changed since it was read.
            Write put "/api/skills/{skill}" fn save_skill(skill; edit: SkillEdit) -> Done;
            /// Moves a skill's folder out of `skills/`.
            Write delete "/api/skills/{skill}" fn remove_skill(skill) -> Removed;

            /// The tokens that are not revoked, expired ones too, without their secrets.
            Read get "/api/tokens" fn tokens() -> Vec<Token>;
            /// Makes a token. Its secret is shown this once.
            Write post "/api/tokens" fn issue_token(; token: NewToken) -> IssuedToken;
            /// Makes a token like this one, and revokes this one.
            Write post "/api/tokens/{id}/replace" fn replace_token(id) -> IssuedToken;
            /// Ends a token, with its streams and browser logins.
            Write delete "/api/tokens/{id}" fn revoke_token(id) -> Done;

            /// Other clients' config files, in their usual places on the hub's machine.
            Write get "/api/imports" fn client_files() -> Vec<ClientFile>;
            /// Says what a paste or a file would add. Runs nothing and writes nothing.
            Write post "/api/drafts" fn preview_servers(; source: Source) -> Preview;
            /// Connects to one server of a paste or a file, lists its tools and stops it. Writes nothing.
            Write post "/api/drafts/try" fn try_server(; draft: TryServer) -> Trial;
            /// Adds servers to `config.yaml`, and their secrets to the env file.
            Write post "/api/servers" fn add_servers(; servers: AddServers) -> Added;
            /// A server's entry in `config.yaml`, for editing.
            Write get "/api/servers/{server}/entry" fn server_entry(server) -> ServerEntry;
            /// Saves an edited entry, unless the entry on disk has changed since it was read.
            Write put "/api/servers/{server}/entry" fn edit_server(server; entry: ServerEntry) -> Done;
            /// Sets keys in an entry's text, and says which it has. Writes nothing.
            Write post "/api/drafts/entry" fn shape_entry(; draft: EntryDraft) -> EntryShape;
            /// Enables or disables a server.
            Write put "/api/servers/{server}/enabled" fn enable_server(server; switch: Enabled) -> Done;
            /// Takes a server out of `config.yaml`, and drops its logins.
            Write delete "/api/servers/{server}" fn remove_server(server) -> Done;
            /// Carries over or drops the rules for which a server is held back.
            Write post "/api/servers/{server}/rules" fn settle_rules(server; rules: SettleRules) -> Done;
            /// The rules and variables that would outlive a server.
            Write get "/api/servers/{server}/leftovers" fn server_leftovers(server) -> Leftovers;
            /// Removes a server, and those of its leftovers that are named.
            Write post "/api/servers/{server}/purge" fn purge_server(server; leftovers: Leftovers) -> Purged;
            /// Sets a `${VAR}` in the env file.
            Write put "/api/secrets/{name}" fn set_secret(name; secret: Secret) -> Done;

            /// Begins an OAuth login to a server.
            Write post "/api/servers/{server}/login" fn start_login(server; login: Login) -> LoginStarted;
            /// Ends a login with the address that the browser was sent to, where the browser cannot reach the hub.
            Write post "/api/logins/finish" fn finish_login(; redirect: LoginRedirect) -> LoggedIn;
            /// How the login that was begun with this address has ended: nothing yet, the account, or its error.
            Read post "/api/logins/outcome" fn login_outcome(; started: LoginStarted) -> Nullable<LoggedIn>;
            /// Forgets a login.
            Write post "/api/servers/{server}/logout" fn drop_login(server; login: Login) -> Done;

            /// A page of the audit, newest first.
            Read get "/api/activity" fn activity(; filter: ActivityFilter) -> Activity;
            /// How many rows match, and the names that the audit knows.
            Read get "/api/activity/summary" fn activity_summary(; filter: ActivityFilter) -> ActivitySummary;
            /// Volume, errors and latency of the calls that match: in the last hour, or with a `since` of 0 from the first.
            Read get "/api/activity/plot" fn activity_plot(; filter: ActivityFilter) -> Plot;
            /// One row of the audit, whole.
            Read get "/api/activity/rows/{id}" fn activity_detail(id) -> ActivityDetail;
            /// A part of the audit as text, oldest first. `/api/activity/download` streams all the parts.
            Read get "/api/activity/export" fn export_activity(; filter: ActivityFilter) -> ExportPart;
            /// The next rows to have ended after `cursor`, each with its own. There is always a `next`.
            Read get "/api/activity/follow" fn follow_activity(; filter: ActivityFilter) -> ExportPart;

            /// What waits for the operator.
            Read get "/api/inbox" fn inbox() -> Inbox;
            /// Allows or refuses a waiting call.
            Write post "/api/inbox/approvals/{id}" fn decide_approval(id; decision: ApprovalDecision) -> Done;
            /// Ends an allowance for a stated time early.
            Write delete "/api/inbox/grants/{agent}/{tool}" fn withdraw_grant(agent, tool) -> Done;
            /// Answers a builder's question.
            Write post "/api/inbox/questions/{id}" fn answer_question(id; answer: QuestionAnswer) -> Done;
            /// Accepts a new or changed tool of a pinned server, as it was shown.
            Write post "/api/inbox/pins/{id}" fn accept_pin(id) -> Done;
            /// Takes such a tool out of the inbox. It stays withheld.
            Write delete "/api/inbox/pins/{id}" fn reject_pin(id) -> Done;
            /// Adds or declines a server that an agent proposed.
            Write post "/api/inbox/proposals/{id}" fn decide_proposal(id; decision: ProposalDecision) -> Done;
        }
    };
}
