//! A list in which nothing moves, so that a click cannot land on an item that slid under the pointer.

use leptos::prelude::*;

/// Keeps each item in its place after it has left its source, and puts new ones last. Once all have left, there is
/// nothing that could move, and it starts over.
pub(crate) struct Steady<T: Send + Sync + 'static> {
    places: Memo<Vec<Place<T>>>,
    sweeps: RwSignal<u32>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place<T> {
    pub(crate) key: String,
    /// As it was last seen.
    pub(crate) item: T,
    pub(crate) gone: bool,
}

impl<T: Send + Sync> Clone for Steady<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Steady<T> {}

impl<T: Clone + PartialEq + Send + Sync> Steady<T> {
    /// `source` gives each item with its key.
    pub(crate) fn new(source: impl Fn() -> Vec<(String, T)> + Send + Sync + 'static) -> Self {
        let (sweeps, swept) = (RwSignal::new(0), StoredValue::new(0));
        let places = Memo::new(move |before: Option<&Vec<_>>| {
            let keep = std::mem::replace(&mut *swept.write_value(), sweeps.get()) == sweeps.get();
            let before =
                before.into_iter().flatten().filter(|place: &&Place<T>| keep || !place.gone);
            follow(before.cloned().collect(), source())
        });
        Self { places, sweeps }
    }

    pub(crate) fn places(self) -> Vec<Place<T>> {
        self.places.get()
    }

    /// Follows one place.
    pub(crate) fn place(self, first: Place<T>) -> Memo<Place<T>> {
        Memo::new(move |_| {
            self.places.read().iter().find(|place| place.key == first.key).unwrap_or(&first).clone()
        })
    }

    pub(crate) fn is_empty(self) -> bool {
        self.places.read().is_empty()
    }

    pub(crate) fn has_gone(self) -> bool {
        self.places.read().iter().any(|place| place.gone)
    }

    /// Drops the items that have left. Only for when the person asks.
    pub(crate) fn sweep(self) {
        *self.sweeps.write() += 1;
    }
}

fn follow<T>(mut places: Vec<Place<T>>, present: Vec<(String, T)>) -> Vec<Place<T>> {
    if present.is_empty() {
        return Vec::new();
    }
    places.iter_mut().for_each(|place| place.gone = true);
    for (key, item) in present {
        let place = Place { key, item, gone: false };
        match places.iter_mut().find(|old| old.key == place.key) {
            Some(old) => *old = place,
            None => places.push(place),
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_places_until_none_is_left() {
        let mut places = Vec::new();
        // A capital is an item that has gone.
        for (present, expected) in [("ab", "ab"), ("cb", "Abc"), ("c", "ABc"), ("", ""), ("d", "d")]
        {
            places = follow(places, present.chars().map(|key| (key.into(), ())).collect());
            let name = |place: &Place<()>| {
                if place.gone { place.key.to_uppercase() } else { place.key.clone() }
            };
            assert_eq!(places.iter().map(name).collect::<String>(), expected);
        }
    }
}
