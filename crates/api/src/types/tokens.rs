//! Bearer tokens, for agents and for operators.

use super::Millis;

records! {
    pub struct Token {
        pub id: String,
        pub role: TokenRole,
        /// The agent's name, or the operator's name in the audit.
        pub holder: String,
        pub label: Option<String>,
        pub created_at: Millis,
        pub expires_at: Option<Millis>,
    }

    #[serde(deny_unknown_fields)]
    pub struct NewToken {
        pub role: TokenRole,
        pub holder: String,
        pub label: Option<String>,
        /// Without it, the token lasts until it is revoked.
        pub expires_in_ms: Option<u64>,
    }

    pub struct IssuedToken {
        pub token: Token,
        pub secret: String,
        /// The file that it was written to, if it replaces the bridge's own token.
        pub kept_in: Option<String>,
    }
}

words! {
    pub enum TokenRole {
        Agent = "agent",
        Admin = "admin",
        ReadOnly = "read-only",
    }
}
