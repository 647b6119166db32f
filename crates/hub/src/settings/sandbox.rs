//! What is hidden from every program that the hub starts.

use std::io;

use somahub_config::{Config, Home};
use somahub_sandbox::Sandbox;

pub(super) fn survey(home: &Home, config: &Config) -> io::Result<Sandbox> {
    let (home, credentials) = (home.clone(), config.credential_files());
    Sandbox::hiding(move || Ok([home.own_paths()?, credentials.clone()].concat()))
}
