//! The cards on which things wait for a person's word: in the Inbox, and in the Playground for its own call.

mod approval;
mod arguments;
mod card;

pub(crate) use self::approval::ApprovalCard;
pub(crate) use self::card::{Card, Decision};
