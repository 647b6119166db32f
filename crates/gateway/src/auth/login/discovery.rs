//! Finds a server's authorization server, and the scopes to ask it for.

use std::sync::Arc;

use rmcp::transport::auth::{AuthorizationManager, AuthorizationMetadata};
use serde_json::Value;

use super::{Account, LoginError, StoredLogin, extend};

pub(super) struct Discovered {
    pub(super) manager: AuthorizationManager,
    pub(super) metadata: AuthorizationMetadata,
    /// Whether `metadata` was published, and is not the defaults of the 2025-03-26 revision.
    pub(super) is_published: bool,
    /// A login with no token yet.
    pub(super) stored: StoredLogin,
}

impl Account {
    pub(super) async fn discover(&self) -> Result<Discovered, LoginError> {
        let (web, challenge) = (Arc::new(self.web.clone()), self.challenge.lock().clone());
        let failed = |error| self.remote_error(&error, &[]);
        let manager = AuthorizationManager::new_with_oauth_http_client(self.server.clone(), web);
        let mut manager = manager.await.map_err(failed)?;
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await;
        let found = found.map_err(failed)?;
        let metadata = found.metadata;
        self.web.check(&metadata.token_endpoint)?;
        manager.set_metadata(metadata.clone());

        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        // A second login adds to the first, so that calls which worked go on working.
        let earlier = self.load().await?.filter(|earlier| earlier.issuer == metadata.issuer);
        extend(&mut scopes, earlier.into_iter().flat_map(|earlier| earlier.scopes));
        extend(&mut scopes, self.lacking.lock().clone());

        let methods = metadata.additional_fields.get("token_endpoint_auth_methods_supported");
        let takes = |method: &str| {
            methods.and_then(Value::as_array).is_some_and(|all| all.iter().any(|one| one == method))
        };
        let stored = StoredLogin {
            server: self.server.to_string(),
            resource: self.server.to_string(),
            issuer: metadata.issuer.clone(),
            token_endpoint: metadata.token_endpoint.clone(),
            client_id: self.settings.client_id.clone().unwrap_or_default(),
            secret_in_body: takes("client_secret_post") && !takes("client_secret_basic"),
            client_credentials: self.settings.client_credentials,
            scopes,
            configured_scopes: self.settings.scopes.clone(),
            ..StoredLogin::default()
        };
        Ok(Discovered { manager, metadata, is_published: found.source.is_discovered(), stored })
    }

    pub(super) async fn discover_for_client(&self) -> Result<StoredLogin, LoginError> {
        let mut stored = self.discover().await?.stored;
        stored.scopes.retain(|scope| scope != super::attempt::OFFLINE_ACCESS);
        Ok(stored)
    }
}
