//! What every page starts from. The server loads it before it renders, and sends it along to the browser.

use serde::{Deserialize, Serialize};
use somahub_api::{Admin, ApiError, Grid, GridQuery, Revisions, Session, Status};

#[derive(Clone, Serialize, Deserialize)]
pub struct Boot {
    /// The path that the hub is served under, with both slashes.
    pub(crate) base: String,
    pub(crate) session: Session,
    pub(crate) revisions: Revisions,
    pub(crate) status: Status,
    /// Only for the first page, which is made of it. The browser reads it for the others.
    pub(crate) grid: Option<Grid>,
}

impl Boot {
    /// `path` is the page's, below `base`.
    pub async fn load(admin: &dyn Admin, base: &str, path: &str) -> Result<Self, ApiError> {
        Ok(Self {
            base: base.to_owned(),
            // These are read first: whatever changes while the rest loads then shows in the next poll.
            revisions: admin.revisions().await?,
            session: admin.session().await?,
            status: admin.status().await?,
            grid: if path == "/" { Some(admin.grid(GridQuery::default()).await?) } else { None },
        })
    }
}
