//! Tokens, logins, credentials, caches and the small records about agents and servers.

use somahub_store::*;

use crate::{open, token};

#[tokio::test]
async fn revoking_a_token_ends_its_sessions_and_no_others() {
    let (_home, store) = open().await;
    let (admin, secret) = store.issue_token(token(Role::ReadOnly, "ana")).await.unwrap();
    assert_eq!(admin.digest, Digest::of(&secret));
    assert!(!admin.is_expired(4999) && admin.is_expired(5000));
    assert_eq!(store.tokens().await.unwrap(), std::slice::from_ref(&admin));

    store.start_session(admin.digest, i64::MAX).await.unwrap();
    let (other, cookie) = store.start_session(Digest::of("from the file"), i64::MAX).await.unwrap();
    store.start_session(other.token, 1).await.unwrap();
    assert_eq!(store.revoke_token(&admin.id).await.unwrap(), Some(admin));
    assert_eq!(store.sessions().await.unwrap(), [other]);
    store.end_session(Digest::of(cookie)).await.unwrap();
    assert_eq!(store.sessions().await.unwrap(), []);
}

#[tokio::test]
async fn a_forgotten_agent_leaves_nothing_to_its_successor() {
    let (_home, store) = open().await;
    store.issue_token(token(Role::Agent, "a")).await.unwrap();
    let (namesake, _) = store.issue_token(token(Role::Admin, "a")).await.unwrap();
    store.save_credential("s", Some("a"), b"own").await.unwrap();
    store.save_tasks("a", "[1]").await.unwrap();
    store.save_plan("a", "plan").await.unwrap();
    store.propose_server("a", "s", "{}", "why").await.unwrap();
    let allowance = |tool: &str, until_ms| Allowance {
        agent: "a".into(),
        tool: tool.into(),
        until_ms,
        granted_by: "ana".into(),
    };
    for (tool, until_ms) in [("t", i64::MAX), ("expired", 1), ("withdrawn", i64::MAX)] {
        store.grant_allowance(&allowance(tool, until_ms)).await.unwrap();
    }
    assert!(store.withdraw_allowance("a", "withdrawn").await.unwrap());
    assert_eq!(store.allowances().await.unwrap(), [allowance("t", i64::MAX)]);
    assert_eq!(store.allowance("a", "t").await.unwrap(), Some(allowance("t", i64::MAX)));
    assert_eq!(store.allowance("a", "expired").await.unwrap(), None);
    let state = store.builder_state("a").await.unwrap();
    assert_eq!((state.tasks.as_deref(), state.plan.as_deref()), (Some("[1]"), Some("plan")));

    store.forget_agent("a").await.unwrap();
    assert_eq!(store.tokens().await.unwrap(), std::slice::from_ref(&namesake));
    assert_eq!(store.credential("s", Some("a")).await.unwrap(), None);
    assert_eq!(store.builder_state("a").await.unwrap(), BuilderState::default());
    assert_eq!(store.allowances().await.unwrap(), []);
    assert_eq!(store.proposals().await.unwrap(), []);
}

#[tokio::test]
async fn a_credential_belongs_to_one_server_and_agent() {
    let (_home, store) = open().await;
    store.save_credential("s", None, b"shared").await.unwrap();
    store.save_credential("s", Some("a"), b"own").await.unwrap();
    assert_eq!(store.credential("s", Some("a")).await.unwrap().unwrap(), b"own");
    assert_eq!(store.credential("s", Some("b")).await.unwrap(), None);
    assert!(store.drop_credential("s", Some("a")).await.unwrap());
    assert_eq!(store.credential("s", None).await.unwrap().unwrap(), b"shared");
    store.forget_server("s").await.unwrap();
    assert_eq!(store.credential("s", None).await.unwrap(), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn first_credentials_that_are_saved_at_once_share_one_key() {
    let (_home, store) = open().await;
    let saves = ["a", "b", "c", "d"].map(|server| {
        let store = store.clone();
        (server, tokio::spawn(async move { store.save_credential(server, None, b"x").await }))
    });
    for (server, saved) in saves {
        saved.await.unwrap().unwrap();
        assert_eq!(store.credential(server, None).await.unwrap().unwrap(), b"x");
    }
}

#[tokio::test]
async fn a_catalogue_is_not_served_for_another_server_of_the_same_name() {
    let (_home, store) = open().await;
    let (here, there) = (Digest::of("here"), Digest::of("there"));
    store.save_catalogue(Lister::shared("s"), here, b"old").await.unwrap();
    store.save_catalogue(Lister::shared("s"), here, b"new").await.unwrap();
    assert_eq!(store.catalogue(Lister::shared("s"), here).await.unwrap().unwrap(), b"new");
    assert_eq!(store.catalogue(Lister::shared("s"), there).await.unwrap(), None);
}

#[tokio::test]
async fn a_changed_proposal_gets_a_new_id_and_an_agent_cannot_flood_the_inbox() {
    let (_home, store) = open().await;
    let shown = store.propose_server("a", "s", "harmless", "").await.unwrap();
    let swapped = store.propose_server("a", "s", "other", "").await.unwrap();
    assert_eq!(store.take_proposal(shown.id).await.unwrap(), None);
    assert_eq!(store.take_proposal(swapped.id).await.unwrap(), Some(swapped));
    for n in 0..10 {
        store.propose_server("a", &n.to_string(), "{}", "").await.unwrap();
    }
    let refused = store.propose_server("a", "more", "{}", "").await;
    assert!(matches!(refused, Err(StoreError::TooManyProposals { limit: 10, .. })));
}

#[tokio::test]
async fn computed_values_are_kept_apart_by_what_made_them() {
    let (_home, store) = open().await;
    let costs: Vec<_> = (0..700_u32).map(|n| (Digest::of(n.to_string()), n)).collect();
    let digests: Vec<_> = costs.iter().map(|(digest, _)| *digest).collect();
    store.save_token_costs("m", &costs).await.unwrap();
    store.save_embeddings("m", &[(digests[0], vec![0.5, -1.0])]).await.unwrap();
    assert_eq!(store.token_costs("m", &digests).await.unwrap(), costs.into_iter().collect());
    assert!(store.token_costs("other", &digests).await.unwrap().is_empty());
    let vectors = store.embeddings("m", &digests).await.unwrap();
    assert_eq!(vectors, [(digests[0], vec![0.5, -1.0])].into());
}
