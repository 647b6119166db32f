//! Resources, prompts and skills, which are read live and named so that servers cannot clash.

mod links;
mod lists;
pub(crate) mod skills;
pub(crate) mod uris;

pub(crate) use links::Links;
pub(crate) use lists::{list, merged_list, own_prompt_name};
