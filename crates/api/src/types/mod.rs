//! What the operations take and give.
//!
//! The browser loads a deserializer for each of these, so they keep to serde's cheap forms: no `flatten`, no
//! untagged enums, and JSON that is only passed on or shown stays text.

/// Declares structs that travel as JSON objects with camelCase keys. An absent optional field is left out.
macro_rules! records {
    ($($(#[$meta:meta])* pub struct $name:ident { $($fields:tt)* })*) => {
        $(record! { [$(#[$meta])* pub struct $name] [] $($fields)* })*
    };
}

macro_rules! record {
    ([$($head:tt)*] [$($done:tt)*]) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "camelCase")]
        $($head)* { $($done)* }
    };
    ($head:tt [$($done:tt)*] $(#[$meta:meta])* pub $field:ident: Option<$type:ty>, $($rest:tt)*) => {
        record! {
            $head
            [$($done)* $(#[$meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,]
            $($rest)*
        }
    };
    ($head:tt [$($done:tt)*] $(#[$meta:meta])* pub $field:ident: $type:ty, $($rest:tt)*) => {
        record! { $head [$($done)* $(#[$meta])* pub $field: $type,] $($rest)* }
    };
}

/// Declares enums that travel as one of a few words. The first is the default.
macro_rules! words {
    ($($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name { $($(#[$doc])* #[serde(rename = $word)] $variant,)+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn from_word(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|own| own.as_str() == word)
            }

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    )*};
}

mod abilities;
mod activity;
mod agents;
mod calls;
mod drafts;
mod grid;
mod hub;
mod inbox;
mod rules;
mod servers;
mod tokens;

pub use self::{
    abilities::*, activity::*, agents::*, calls::*, drafts::*, grid::*, hub::*, inbox::*, rules::*,
    servers::*, tokens::*,
};

/// A moment, in milliseconds since the Unix epoch.
pub type Millis = i64;

/// Stands for a state. Compare it for equality only: it differs whenever the state may.
pub type Revision = u64;

/// An optional field that is sent as `null` when absent, and not left out.
pub type Nullable<T> = Option<T>;
