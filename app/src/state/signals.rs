//! What Leptos's signals lack.

use leptos::prelude::*;

/// Sets a signal, and wakes its readers only if that changed it.
pub(super) fn replace<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    signal.try_maybe_update(|old| {
        let changed = *old != value;
        *old = value;
        (changed, ())
    });
}
