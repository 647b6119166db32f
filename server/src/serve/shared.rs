//! What every route may use.

use std::net::IpAddr;

use somahub_admin::AdminService;
use somahub_hub::Hub;
use somahub_kit::door::Door;
use somahub_store::AuthFailure;

use super::site::Site;

pub(super) struct Shared {
    pub(super) hub: Hub,
    pub(super) admin: AdminService,
    pub(super) door: Door,
    pub(super) site: Site,
    pub(super) started_at: u64,
}

impl Shared {
    pub(super) fn note_bad_token(&self, address: Option<IpAddr>) {
        self.hub.audit().count_failure(AuthFailure::Token, address);
    }

    pub(super) fn note_failed_login(&self, address: Option<IpAddr>) {
        self.hub.audit().count_failure(AuthFailure::Login, address);
    }
}
