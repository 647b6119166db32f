//! The names that agents call and that nothing has.
//!
//! The audit keeps a series for each name, and every page of it reads them all. So only so many
//! made-up names are kept as names; the row's error still has each.

use foldhash::HashSet;
use parking_lot::Mutex;
use somahub_kit::redact::Redactor;

const MAX_NAMES: usize = 500;
const MAX_LENGTH: usize = 256;
const ANY_OTHER: &str = "(unknown)";

#[derive(Default)]
pub(super) struct UnknownNames(Mutex<HashSet<String>>);

impl UnknownNames {
    /// What the audit calls it.
    pub(super) fn name(&self, asked_for: &str, redactor: &Redactor) -> String {
        let (name, mut seen) = (redactor.text_capped(asked_for, MAX_LENGTH), self.0.lock());
        if seen.len() < MAX_NAMES {
            seen.insert(name.to_string());
        }
        if seen.contains(&*name) { name.into_owned() } else { ANY_OTHER.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_past_the_limit_share_one() {
        let (names, redactor) = (UnknownNames::default(), Redactor::credentials());
        for name in (0..MAX_NAMES).chain([0]).map(|n| n.to_string()) {
            assert_eq!(names.name(&name, &redactor), name);
        }
        assert_eq!(names.name("one more", &redactor), ANY_OTHER);
    }
}
