//! The hub on this machine: who has the home open, and how to call them.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{self, Path},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use somahub_config::{Home, HomeError, HomeLock};
use somahub_hub::STOP_LIMIT;
use tokio::time::{Instant, sleep};

use crate::trust;

const CERTIFICATE_LINK: &str = "hub.cert";
/// How long to wait for a hub that is starting or stopping, or for a verb that has the home open.
const PATIENCE: Duration = STOP_LIMIT.saturating_add(Duration::from_secs(30));
const SILENT_WAIT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

pub(crate) enum Holder {
    /// This process, until the lock is dropped.
    Us(HomeLock),
    Hub {
        url: String,
    },
}

/// Takes the home, making it if it is new, unless a hub is running in it.
pub(crate) async fn claim(home: &Home) -> Result<Holder> {
    if let Some(url) = home.running_url() {
        return Ok(Holder::Hub { url });
    }
    if !home.root().exists() {
        eprintln!("Making a new home in {}.", home.root().display());
    }
    home.create()?;
    let deadline = Instant::now() + PATIENCE;
    let mut word_due = Some(Instant::now() + SILENT_WAIT);
    loop {
        if word_due.take_if(|due| *due <= Instant::now()).is_some() {
            eprintln!("Waiting for a hub that is starting or stopping, or for another command.");
        }
        match home.lock() {
            Ok(lock) => return Ok(Holder::Us(lock)),
            Err(HomeError::InUse { url: Some(url) }) => return Ok(Holder::Hub { url }),
            Err(HomeError::InUse { .. }) if Instant::now() < deadline => sleep(POLL_INTERVAL).await,
            Err(HomeError::InUse { .. }) => {
                bail!("another somahub command still has {} open", home.root().display())
            }
            Err(error) => return Err(error.into()),
        }
    }
}

pub(crate) fn running_url(home: &Home) -> Result<String> {
    home.running_url().with_context(|| {
        format!("no hub is running in {}; start one with `somahub serve`", home.root().display())
    })
}

/// Links to the certificate that the hub serves. The config may be broken, or edited since.
pub(crate) fn publish_certificate(home: &Home, certificate: Option<&Path>) -> io::Result<()> {
    let link = home.path(CERTIFICATE_LINK);
    // A copy of the home may have made a file of it.
    if link.symlink_metadata().is_ok() {
        fs::remove_file(&link)?;
    }
    certificate.map_or(Ok(()), |certificate| symlink(path::absolute(certificate)?, link))
}

/// A client for the hub that runs in `home`.
pub(crate) fn http_client(home: &Home) -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().tls_backend_preconfigured(tls(home)?).no_proxy().build()?)
}

/// Trusts the hub that runs in `home`, and no other.
pub(crate) fn tls(home: &Home) -> Result<rustls::ClientConfig> {
    Ok(trust::only(home.path(CERTIFICATE_LINK))?)
}
