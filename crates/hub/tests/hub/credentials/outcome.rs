//! Whoever began a login learns how it ended, though the browser tells only the hub.

use serde_json::json;

use super::{
    authority::Authority,
    login::{of, start},
};

#[tokio::test]
async fn each_login_has_its_own_outcome() {
    let authority = Authority::start().await;
    let (hub, _) = start(&authority, json!({})).await;
    let admin = hub.admin();
    let begin = async || admin.start_login("wiki".into(), of(None)).await.unwrap();
    let (granted, denied, open) = (begin().await, begin().await, begin().await);

    hub.service.finish_login(&authority.consent(&granted.url)).await.unwrap();
    let refusal = authority.consent(&denied.url).replace("code=", "error=access_denied&x=");
    hub.service.finish_login(&refusal).await.unwrap_err();

    assert_eq!(admin.login_outcome(granted).await.unwrap().unwrap().server, "wiki");
    assert!(admin.login_outcome(denied).await.unwrap_err().message.ends_with("access_denied"));
    assert_eq!(admin.login_outcome(open).await.unwrap(), None);
}
