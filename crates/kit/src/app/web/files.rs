//! A route that serves a folder.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    extract::{OriginalUri, RawPathParams, Request},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use http::StatusCode;
use tower::ServiceExt;
use tower_http::services::ServeFile;

use super::Route;

impl Route {
    /// The files in a folder, with `index.html` for a folder itself. Names that begin with a dot,
    /// and links that lead outside, are not served.
    pub fn directory(path: &str, folder: impl Into<PathBuf>) -> Self {
        let folder: Arc<Path> = folder.into().into();
        let serve = async move |variables: RawPathParams, OriginalUri(uri), request| {
            let file =
                variables.iter().find(|(name, _)| *name == "file").map_or("", |(_, file)| file);
            let missing = StatusCode::NOT_FOUND.into_response();
            serve_file(&folder, file, uri.path(), request).await.unwrap_or(missing)
        };
        let mut route = Self::new(path, get(serve));
        let base = route.paths[0].trim_end_matches('/').to_owned();
        route.paths = [format!("{base}/"), format!("{base}/{{*file}}"), base].into();
        route.paths.retain(|path| !path.is_empty());
        route
    }
}

async fn serve_file(folder: &Path, file: &str, asked: &str, request: Request) -> Option<Response> {
    if file.split('/').any(|name| name.starts_with('.')) {
        return None;
    }
    let folder = tokio::fs::canonicalize(folder).await.ok()?;
    let resolve = async |path: PathBuf| {
        tokio::fs::canonicalize(path).await.ok().filter(|real| real.starts_with(&folder))
    };
    let mut path = resolve(folder.join(file)).await?;
    if tokio::fs::metadata(&path).await.ok()?.is_dir() {
        path = resolve(path.join("index.html")).await?;
        // The page's relative links need the slash.
        if let Some(name) = asked.rsplit('/').next().filter(|name| !name.is_empty()) {
            return Some(Redirect::temporary(&format!("./{name}/")).into_response());
        }
    }
    let Ok(response) = ServeFile::new(path).oneshot(request).await;
    Some(response.into_response())
}
