//! Gives a verb its [`Admin`]: the running hub's, or that of the home opened here.

use anyhow::Result;
use somahub_admin::AdminService;
use somahub_api::{Admin, Client};
use somahub_config::Home;
use somahub_hub::{Hub, Mode};
use somahub_identity::Operator;

use crate::local::{self, Holder};

/// For the verbs that mean nothing without a running hub.
pub(super) fn running(home: &Home) -> Result<Client> {
    client(home, &local::running_url(home)?)
}

/// Runs `verb` against the running hub, or else opens the home for it, starting no server.
pub(super) async fn either<T>(
    home: &Home,
    verb: impl AsyncFnOnce(&dyn Admin) -> Result<T>,
) -> Result<T> {
    match local::claim(home).await? {
        Holder::Hub { url } => verb(&client(home, &url)?).await,
        Holder::Us(_lock) => {
            let hub = Hub::open(home.clone(), Mode::Offline).await?;
            let admin = AdminService::new(hub.clone()).for_operator(Operator::owner());
            let outcome = verb(&*admin).await;
            hub.shutdown().await;
            outcome
        }
    }
}

fn client(home: &Home, url: &str) -> Result<Client> {
    if !home.admin_token_file().exists() {
        // The hub reads the file at each use, so a new one works at once.
        home.create()?;
    }
    Ok(Client::new(local::http_client(home)?, url, &home.admin_token()?))
}
