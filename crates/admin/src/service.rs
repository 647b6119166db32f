//! The way in to the operations, where access is checked and errors become messages.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use somahub_api::{Access, Admin, ApiError, ErrorKind, LoggedIn};
use somahub_hub::Hub;
use somahub_identity::Operator;
use somahub_wire::Json;

use crate::{error::Result, login, operations::Operations, state::State, tokenizer::Tokenizer};

/// Operations that change nothing themselves, and end when their caller goes away.
const CANCELLABLE: [&str; 3] = ["call", "play", "try_server"];
/// Operations whose answer holds a secret that is the caller's own.
const GIVE_OWN_SECRETS: [&str; 2] = ["login_link", "connect"];

/// Administers one hub. Clones share everything.
#[derive(Clone)]
pub struct AdminService {
    hub: Hub,
    state: Arc<State>,
}

impl AdminService {
    pub fn new(hub: Hub) -> Self {
        Self { state: Arc::new(State::new(hub.store().clone())), hub }
    }

    /// The operations as this operator may use them. Changes are audited under their name.
    pub fn for_operator(&self, operator: Operator) -> Arc<dyn Admin> {
        Arc::new(Guarded(Arc::new(self.operations(operator))))
    }

    /// Ends a login to a server, with the query that the browser was sent back with.
    pub async fn finish_login(&self, query: &str) -> Result<LoggedIn, ApiError> {
        let finished = login::finish(&self.hub, query, |operator| self.operations(operator)).await;
        finished.map_err(|error| error.into_api(&self.hub.snapshot().settings.redactor))
    }

    /// Says where agents and browsers reach the hub, with no final slash.
    pub fn set_url(&self, url: String) {
        self.state.url.store(Some(url.into()));
    }

    /// Names the command that runs [`count_tokens`](crate::count_tokens). Without one, only stored
    /// costs are known.
    pub fn count_tokens_with(
        &self,
        program: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) {
        let args = args.into_iter().map(Into::into).collect();
        self.state.costs.count_with(Tokenizer { program: program.into(), args });
    }

    /// Looks for other clients' files below `folder`, and not in the user's home and the working
    /// directory.
    pub fn look_for_clients_in(&self, folder: impl Into<PathBuf>) {
        self.state.client_folder.get_or_init(|| folder.into());
    }

    fn operations(&self, operator: Operator) -> Operations {
        Operations { hub: self.hub.clone(), state: self.state.clone(), operator }
    }
}

struct Guarded(Arc<Operations>);

impl Guarded {
    async fn perform<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        name: &str,
        access: Access,
        operation: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T, ApiError> {
        if access != Access::Read && self.0.operator.is_read_only() {
            return Err(ErrorKind::Forbidden.because("this token is read-only"));
        }
        let outcome = if access == Access::Read || CANCELLABLE.contains(&name) {
            operation.await
        } else {
            // On a task of its own, so that a caller who goes away cannot leave a change half made.
            tokio::spawn(operation).await.unwrap_or_else(|stopped| Err(stopped.into()))
        };
        let is_for_a_viewer = self.0.operator.is_read_only() && !GIVE_OWN_SECRETS.contains(&name);
        let outcome =
            if is_for_a_viewer { outcome.and_then(|it| self.redact(&it)) } else { outcome };
        outcome.map_err(|error| error.into_api(&self.0.hub.snapshot().settings.redactor))
    }

    /// A server may quote a secret anywhere, such as in a tool's description.
    fn redact<T: Serialize + DeserializeOwned>(&self, answer: &T) -> Result<T> {
        let mut json = Json::encode(answer)?;
        self.0.hub.redact(&mut json);
        Ok(json.decode()?)
    }
}

macro_rules! guard {
    ($($(#[$doc:meta])* $access:ident $verb:ident $path:literal
        fn $name:ident($($segment:ident),* $(; $input:ident: $Input:ty)?) -> $Output:ty;)*) => {
        const _: () = {
            use somahub_api::*;

            impl Admin for Guarded {
                $(fn $name(&self, $($segment: String,)* $($input: $Input)?) -> Reply<'_, $Output> {
                    let operations = self.0.clone();
                    let operation = async move { operations.$name($(&$segment,)* $($input)?).await };
                    Box::pin(self.perform(stringify!($name), Access::$access, operation))
                })*
            }
        };
    };
}

somahub_api::operations!(guard);
