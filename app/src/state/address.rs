//! The choices that a page keeps in its address, so that a link or a reload shows the same.

use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{use_location, use_navigate};

use super::hub::with_query;

#[derive(Clone, Copy)]
pub(crate) struct Address {
    path: Memo<String>,
    pairs: Memo<Vec<(String, String)>>,
    navigate: Callback<(String, NavigateOptions)>,
}

impl Address {
    pub(crate) fn new() -> Self {
        let (location, navigate) = (use_location(), use_navigate());
        // The router's own map decodes each value twice, which would change `%41` as it is typed into a filter.
        let pairs = move |_: Option<&_>| {
            serde_urlencoded::from_str(&location.search.read()).unwrap_or_default()
        };
        Self {
            path: location.pathname,
            pairs: Memo::new(pairs),
            navigate: Callback::new(move |(href, options): (String, _)| navigate(&href, options)),
        }
    }

    /// Empty if the address does not have it.
    pub(crate) fn get(self, key: &str) -> String {
        let pairs = self.pairs.read();
        pairs
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value.clone())
            .unwrap_or_default()
    }

    pub(crate) fn memo(self, key: &'static str) -> Memo<String> {
        Memo::new(move |_| self.get(key))
    }

    pub(crate) fn setter(self, key: &'static str) -> SignalSetter<String> {
        SignalSetter::map(move |value: String| self.set(&[(key, &value)]))
    }

    /// The name that the address gives. Without one it is the first of `names`, and stays so when others sort
    /// before it.
    pub(crate) fn chosen(self, key: &'static str, names: Memo<Vec<String>>) -> Memo<String> {
        Memo::new(move |before: Option<&String>| match (self.get(key), names.read()) {
            (asked, _) if !asked.is_empty() => asked,
            (_, names) => before
                .filter(|name| names.contains(name))
                .or(names.first())
                .cloned()
                .unwrap_or_default(),
        })
    }

    /// Changes some choices, without an entry in the history.
    pub(crate) fn set(self, changes: &[(&str, &str)]) {
        let pairs = self.pairs.get_untracked();
        let all = pairs.iter().map(|(key, value)| (&**key, &**value));
        let kept = all.filter(|(key, _)| changes.iter().all(|(changed, _)| changed != key));
        let query: Vec<_> = kept.chain(changes.iter().copied()).collect();
        self.visit(with_query(&self.path.get_untracked(), &query), true);
    }

    /// Does what a click on a link to `href` does.
    pub(crate) fn go(self, href: String) {
        self.visit(href, false);
    }

    fn visit(self, href: String, replace: bool) {
        let options =
            NavigateOptions { resolve: false, scroll: false, replace, ..Default::default() };
        self.navigate.try_run((href, options));
    }
}
