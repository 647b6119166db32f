//! Pins and the history of definitions.

use somahub_store::{Lister, Observation, Review, Store};

use crate::open;

const OLD: &str = r#"{"name":"t","description":"old"}"#;
const NEW: &str = r#"{"name":"t","description":"new"}"#;
const NEWER: &str = r#"{"name":"t","description":"newer"}"#;

async fn list(store: &Store, pin: bool, tools: &[(&str, &str)]) -> Observation {
    store.observe_definitions(Lister::shared("s"), pin, tools).await.unwrap()
}

#[tokio::test]
async fn the_first_list_is_trusted_and_respelling_it_is_no_change() {
    let (_home, store) = open().await;
    assert_eq!(list(&store, true, &[("t", OLD), ("t", NEW)]).await, Observation::default());
    let respelt = r#"{ "description": "old", "name": "t" }"#;
    assert_eq!(list(&store, true, &[("t", respelt)]).await, Observation::default());
}

#[tokio::test]
async fn new_and_changed_tools_are_withheld_across_restarts_until_accepted() {
    let (home, store) = open().await;
    list(&store, true, &[("t", OLD)]).await;
    let seen = list(&store, true, &[("t", NEW), ("u", OLD)]).await;
    assert_eq!(seen.withheld, ["t", "u"]);
    let [changed, added] = &seen.changes[..] else { panic!("{seen:?}") };
    assert_eq!((changed.previous.as_deref(), changed.current.as_deref()), (Some(OLD), Some(NEW)));
    assert_eq!(added.previous, None);
    drop(store);

    let store = Store::open(home.path()).await.unwrap();
    assert_eq!(store.pending_definitions().await.unwrap(), seen.changes);
    store.accept_definition(changed.id).await.unwrap().unwrap();
    store.reject_definition(added.id).await.unwrap().unwrap();
    assert_eq!(store.withheld_tools(Lister::shared("s")).await.unwrap(), ["u"]);
    let again = list(&store, true, &[("t", NEW), ("u", OLD)]).await;
    assert_eq!(again, Observation { withheld: vec!["u".into()], changes: vec![] });
    assert_eq!(store.pending_definitions().await.unwrap(), []);
}

#[tokio::test]
async fn only_the_text_that_was_shown_can_be_accepted() {
    let (_home, store) = open().await;
    list(&store, true, &[("t", OLD)]).await;
    let shown = list(&store, true, &[("t", NEW)]).await.changes.remove(0);
    let latest = list(&store, true, &[("t", NEWER)]).await.changes.remove(0);
    assert_eq!(store.accept_definition(shown.id).await.unwrap(), None);
    assert_eq!(latest.previous.as_deref(), Some(OLD), "the diff is against what was accepted");
    assert_eq!(store.withheld_tools(Lister::shared("s")).await.unwrap(), ["t"]);
}

#[tokio::test]
async fn a_tool_that_went_away_returns_freely_only_unchanged() {
    let (_home, store) = open().await;
    list(&store, true, &[("t", OLD)]).await;
    assert_eq!(list(&store, true, &[]).await.changes[0].current, None);
    assert_eq!(list(&store, true, &[("t", NEW)]).await.withheld, ["t"]);
    assert!(list(&store, true, &[("t", OLD)]).await.withheld.is_empty());
    assert_eq!(store.pending_definitions().await.unwrap(), []);
}

#[tokio::test]
async fn without_a_pin_changes_are_recorded_and_nothing_waits() {
    let (_home, store) = open().await;
    list(&store, true, &[("t", OLD)]).await;
    list(&store, true, &[("t", NEW)]).await;
    assert_eq!(list(&store, false, &[("t", NEW)]).await, Observation::default());
    assert!(list(&store, false, &[("t", NEWER)]).await.withheld.is_empty());
    let history = store.definition_history(Some("s"), 10).await.unwrap();
    let steps: Vec<_> =
        history.iter().map(|step| (step.previous.as_deref(), step.review)).collect();
    assert_eq!(steps, [(Some(NEW), Review::Applied), (Some(OLD), Review::Applied)]);
    assert_eq!(store.definition_history(Some("other"), 10).await.unwrap(), []);
}
