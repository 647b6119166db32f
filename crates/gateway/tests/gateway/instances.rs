//! A process or session for everyone, for each agent, or for each of its sessions.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures_util::{FutureExt as _, StreamExt as _, future::join_all};
use serde_json::{Value, json};
use somahub_gateway::{Hook, Instances, Remote, Settings, State, Target, Upstream};
use somahub_kit::provider::{Filter, Provider as _, Request, Session};
use somahub_testkit::{Era, Mock, Wire, eventually, tool};
use somahub_wire::{Method, Object};

use crate::{changes::subscription, support::*};

fn session(id: &str, working_directory: Option<String>) -> Arc<Session> {
    Arc::new(Session { id: id.into(), working_directory, ended: Default::default() })
}

fn within(session: &Arc<Session>, mut request: Request) -> Request {
    request.envelope.client.session = Some(Arc::clone(session));
    request
}

/// The tools and the instructions that this agent is given.
async fn listed_to(upstream: &Upstream, name: &str) -> String {
    let ask = |method| upstream.serve(Request::new(method, Object::new(), agent(name)));
    let answers = [ask(Method::ListTools).await, ask(Method::Discover).await];
    answers.into_iter().flatten().map(|answer| value(answer).to_string()).collect()
}

#[tokio::test]
async fn state_is_shared_as_far_as_the_setting_says() {
    let cases = [
        (Instances::Shared, [3, 3, 3]),
        (Instances::PerAgent, [2, 2, 3]),
        (Instances::PerSession, [1, 2, 3]),
    ];
    for wire in [Wire::Json, Wire::Stdio] {
        for (instances, expected) in cases {
            let mock = Mock::start(Era::Legacy, wire).await;
            let upstream = connect(Settings { instances, ..settings(&mock) }).await;
            let callers = [("ada", "1"), ("ada", "2"), ("bob", "1")]
                .map(|(name, id)| (name, session(id, None)));
            for (value, (name, session)) in (1..).zip(&callers) {
                result(&upstream, within(session, call_by(name, "set", json!({"value": value}))))
                    .await;
            }
            let mut values: Vec<Value> = Vec::new();
            for (name, session) in &callers {
                let got = result(&upstream, within(session, call_by(name, "get", json!({})))).await;
                values.push(got["structuredContent"]["value"].clone());
            }
            assert_eq!(values, expected, "{instances:?} over {wire:?}");
            upstream.retire().await;
            assert!(!mock.children().iter().any(|child| is_running(child.pid)));
        }
    }
}

#[tokio::test]
async fn a_sessions_process_runs_in_its_directory_and_ends_with_it() {
    let (mock, directory) =
        (Mock::start(Era::Legacy, Wire::Stdio).await, tempfile::tempdir().unwrap());
    let directory = directory.path().canonicalize().unwrap().display().to_string();
    let upstream = connect(Settings { instances: Instances::PerSession, ..settings(&mock) }).await;
    let session = session("1", Some(directory.clone()));
    result(&upstream, within(&session, call_by("ada", "get", json!({})))).await;
    let child = mock.children().pop().unwrap();
    assert_eq!(child.cwd, directory);
    session.ended.cancel();
    eventually("the process has ended", || !is_running(child.pid)).await;
}

#[tokio::test(start_paused = true)]
async fn sessions_that_are_never_ended_do_not_pile_up() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(Settings { instances: Instances::PerSession, ..piped(&mock) }).await;
    for id in 0..100 {
        result(
            &upstream,
            within(&session(&id.to_string(), None), call_by("ada", "get", json!({}))),
        )
        .await;
        pass(1).await;
    }
    assert_eq!(mock.listeners(), 1 + 16);
    upstream.retire_agent("ada");
    eventually("only the shared instance is left", || mock.listeners() == 1).await;
}

#[tokio::test]
async fn an_agent_with_values_of_its_own_works_where_the_shared_instance_cannot() {
    let mock = Mock::start(Era::Modern, Wire::Json).await;
    let url = mock.url();
    let own = move |agent: &str| {
        let headers = vec![("x-key".into(), format!("key-of-{agent}"))];
        (agent == "ada").then(|| (Target::Http(Remote { url: url.clone(), headers }), Vec::new()))
    };
    let upstream = Upstream::start(
        Settings {
            instances: Instances::PerAgent,
            agent_target: Some(Hook(Arc::new(own))),
            ..Settings::new("mock", Target::Unusable("`KEY` is not set".into()))
        },
        None,
    );
    assert_eq!(upstream.reconnect_agent("ada").await.state, State::Connected);
    assert!(listed_to(&upstream, "ada").await.contains("echo"));
    assert_works(&upstream).await;
    assert!(mock.received().iter().all(|request| request.header("x-key") == Some("key-of-ada")));
    assert!(failure(&upstream, call_by("bob", "echo", json!({}))).await.message.contains("`KEY`"));
    assert_eq!(upstream.agents().borrow()["bob"].health.state, State::Failed);
}

#[tokio::test(start_paused = true)]
async fn an_update_from_one_agents_instance_reaches_no_other() {
    let (shared, adas) =
        (Mock::start(Era::Modern, Wire::Stdio).await, Mock::start(Era::Modern, Wire::Stdio).await);
    let own = piped(&adas).target;
    let agent_target =
        Some(Hook(
            Arc::new(move |agent: &str| (agent == "ada").then(|| (own.clone(), Vec::new()))) as _,
        ));
    let upstream =
        connect(Settings { instances: Instances::PerAgent, agent_target, ..piped(&shared) }).await;
    let [mut ada, mut bob] =
        ["ada", "bob"].map(|name| upstream.listen(agent(name), subscription("mock://readme")));
    pass(1).await;
    adas.notify("notifications/resources/updated", json!({"uri": "mock://readme"}));
    next_notice(&mut ada).await;
    assert_eq!(bob.next().now_or_never(), None);
}

#[tokio::test(start_paused = true)]
async fn each_agent_is_listed_its_own_instances_tools_and_instructions_and_no_others() {
    for instances in [Instances::PerAgent, Instances::PerSession] {
        let mocks = join_all(["ada", "bob"].map(async |name| {
            let mock = Mock::start(Era::Modern, Wire::Stdio).await;
            mock.set_tools(vec![tool(&format!("tool_of_{name}"))]);
            mock.set_instructions(&format!("You are {name}."));
            mock
        }))
        .await;
        let targets = [("ada", piped(&mocks[0]).target), ("bob", piped(&mocks[1]).target)];
        let own = move |agent: &str| {
            Some((targets.iter().find(|(name, _)| *name == agent)?.1.clone(), Vec::new()))
        };
        let agent_target = Some(Hook(Arc::new(own) as _));
        let shared = Settings::new("mock", Target::Unusable("`KEY` is not set".into()));
        let upstream = Upstream::start(Settings { instances, agent_target, ..shared }, None);
        for (name, other) in [("ada", "bob"), ("bob", "ada")] {
            let listed = listed_to(&upstream, name).await;
            assert_eq!((listed.matches(name).count(), listed.matches(other).count()), (3, 0));
        }
        assert_eq!(listed_to(&upstream, "cy").await, "");
        assert_eq!(*upstream.catalogue().borrow(), None);

        let [mut ada, mut bob] =
            ["ada", "bob"].map(|name| upstream.listen(agent(name), Filter::lists()));
        mocks[0].set_tools(vec![tool("newer")]);
        mocks[0].notify("notifications/tools/list_changed", json!({}));
        next_notice(&mut ada).await;
        assert!(listed_to(&upstream, "ada").await.contains("newer"));
        assert_eq!(bob.next().now_or_never(), None);

        mocks[0].stop().await;
        pass(301).await;
        assert!(!listed_to(&upstream, "ada").await.contains("newer"));
        assert!(listed_to(&upstream, "bob").await.contains("tool_of_bob"));
        upstream.retire_agent("bob");
        pass(1).await;
        assert!(!upstream.agents().borrow().contains_key("bob"));
    }
}

#[tokio::test]
async fn a_process_that_has_only_listed_an_agents_tools_does_not_stay() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(Settings { instances: Instances::PerAgent, ..settings(&mock) }).await;
    join_all(["ada", "bob"].map(|name| upstream.start_agent(name))).await;
    assert_works(&upstream).await;
    tokio::time::pause();
    pass(31).await;
    tokio::time::resume();
    let is_idle = |name| upstream.agents().borrow()[name].health.idle;
    eventually("the unused one has stopped", || is_idle("bob")).await;
    assert!(!is_idle("ada") && listed_to(&upstream, "bob").await.contains("echo"));
}

#[tokio::test]
async fn sessions_that_come_at_once_never_have_more_processes_than_the_limit() {
    let mock = Mock::start(Era::Legacy, Wire::Stdio).await;
    let upstream = connect(Settings { instances: Instances::PerSession, ..settings(&mock) }).await;
    let (watched, most) = (mock.clone(), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    mock.script("initialize", move |_| {
        seen.fetch_max(watched.listeners() + 1, Relaxed);
        None
    });
    let sleep = |id: u32| {
        within(&session(&id.to_string(), None), call_by("ada", "sleep", json!({"ms": 200})))
    };
    join_all((0..40).map(|id| result(&upstream, sleep(id)))).await;
    assert!(most.load(Relaxed) <= 1 + 16, "{most:?}");
    assert_eq!(mock.children().iter().filter(|child| is_running(child.pid)).count(), 1 + 16);
}
