//! Reads every page of a server's tools.

use std::{collections::HashSet, sync::Arc};

use somahub_wire::{Era, Json, Method, Object, code};

use super::{Connection, Party};
use crate::{
    Catalogue, Listing, Transport,
    catalogue::{Import, without_invisibles},
    deadline::within,
    error::Error,
};

const MAX_PAGES: usize = 1000;

/// The last list that was read.
#[derive(Default)]
pub(super) struct Listed {
    pub(super) listing: Listing,
    /// The revision of the tools when it was asked for.
    revision: u64,
}

impl Connection {
    /// Where the server lists what is already `known`, that is kept, and no second copy.
    pub(crate) async fn list(
        &self,
        known: Option<Arc<Catalogue>>,
    ) -> Result<Arc<Catalogue>, Error> {
        let revision = self.context().tools_revision();
        let catalogue = Arc::new(self.read_catalogue().await?);
        let listing = Listing::new(known.filter(|known| *known == catalogue).unwrap_or(catalogue));
        let read = Arc::new(Listed { listing, revision });
        // Lists that were read side by side may end in either order.
        self.listed.rcu(|last| Arc::clone(if last.revision > revision { last } else { &read }));
        Ok(self.catalogue())
    }

    pub(crate) fn has_current_list(&self) -> bool {
        self.listed.load().revision == self.context().tools_revision()
    }

    pub(super) async fn catch_up_with_tools(&self) -> Result<(), Error> {
        let _first = self.catching_up.lock().await;
        if !self.has_current_list() {
            let listed = self.list(Some(self.catalogue())).await;
            listed.inspect_err(|error| self.draw_conclusions(error))?;
        }
        Ok(())
    }

    /// Adds what the server said of itself.
    pub(crate) fn describe(&self, tools: Catalogue) -> Catalogue {
        let mut capabilities = self.greeting.capabilities.clone();
        if self.era() == Era::Legacy {
            // Legacy tasks are not relayed.
            capabilities.remove("tasks");
        }
        let instructions = self.greeting.instructions.as_deref();
        Catalogue {
            capabilities: Some(capabilities.into()),
            instructions: instructions.map(|text| without_invisibles(text).into_owned()),
            server_info: self.greeting.server_info.clone(),
            ..tools
        }
    }

    fn catalogue(&self) -> Arc<Catalogue> {
        Arc::clone(self.listed.load().listing.catalogue())
    }

    async fn read_catalogue(&self) -> Result<Catalogue, Error> {
        let settings = &self.context().settings();
        let is_http = matches!(self.transport(), Transport::StreamableHttp | Transport::Sse);
        let mut import = Import::new(&settings.tools, self.era(), is_http);
        if self.offers("tools") {
            self.read_pages(&mut import).await?;
        }
        let mut catalogue = self.describe(import.finish());
        for tool in &mut catalogue.skipped {
            tool.reason = self.context().scrub(&tool.reason);
        }
        Ok(catalogue)
    }

    async fn read_pages(&self, import: &mut Import<'_>) -> Result<(), Error> {
        let limit = self.context().settings().connect_timeout;
        let (mut params, mut cursors) = (Object::new(), HashSet::new());
        for _ in 0..MAX_PAGES {
            let page = match within(limit, self.request(Method::ListTools, params, Party::Gateway))
                .await
            {
                Err(error)
                    if error.rpc().is_some_and(|error| error.code == code::METHOD_NOT_FOUND) =>
                {
                    import.warn("The server declares tools but does not list them.".into());
                    return Ok(());
                }
                page => page?,
            };
            let tools = match page.get("tools") {
                Some(tools) if tools.is_null() => Some(Vec::new()),
                tools => tools.and_then(Json::items),
            };
            let tools = tools.ok_or_else(|| Error::BadReply("`tools` must be a list".into()))?;
            for tool in &tools {
                if !import.add(tool) {
                    return Ok(());
                }
                // A long list must not hold up the calls that share this thread.
                #[cfg(not(target_arch = "wasm32"))]
                tokio::task::yield_now().await;
            }
            // An empty cursor ends a legacy list, and is a cursor like any other in a modern one.
            let cursor = page.string("nextCursor");
            let Some(cursor) = cursor.filter(|next| !next.is_empty() || self.era() == Era::Modern)
            else {
                return Ok(());
            };
            params = Object::new().with("cursor", &*cursor);
            if !cursors.insert(cursor.into_owned()) {
                import.warn("The tool list repeats a cursor, so it may be incomplete.".into());
                return Ok(());
            }
        }
        import.warn(format!("The tool list was cut at the limit of {MAX_PAGES} pages."));
        Ok(())
    }
}
