//! Line icons, each one path on a 24-unit grid.

use leptos::prelude::*;

#[derive(Clone, Copy)]
pub(crate) struct Shape(&'static str);

impl Shape {
    pub(crate) const ABILITIES: Self = Self(
        "M4 7h9m4 0h3M4 17h3m4 0h9M15 5a2 2 0 1 0 0 4 2 2 0 0 0 0-4ZM9 15a2 2 0 1 0 0 4 2 2 0 0 0 0-4Z",
    );
    pub(crate) const SERVERS: Self = Self(
        "M5 4h14a1 1 0 0 1 1 1v4a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1V5a1 1 0 0 1 1-1Zm0 10h14a1 1 0 0 1 1 1v4a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1v-4a1 1 0 0 1 1-1Zm2.5-7h1m-1 10h1",
    );
    pub(crate) const ACTIVITY: Self = Self("M3 12h4l3-7 4 14 3-7h4");
    pub(crate) const INBOX: Self =
        Self("M4 13 6.5 5h11L20 13v5a1 1 0 0 1-1 1H5a1 1 0 0 1-1-1v-5Zm0 0h4.5l1 2.5h5l1-2.5H20");
    pub(crate) const SETTINGS: Self =
        Self("m12 3 7.8 4.5v9L12 21l-7.8-4.5v-9L12 3Zm0 6a3 3 0 1 0 0 6 3 3 0 0 0 0-6Z");
    pub(crate) const GRID: Self =
        Self("M4 4h6v6H4V4Zm10 0h6v6h-6V4ZM4 14h6v6H4v-6Zm10 0h6v6h-6v-6Z");
    pub(crate) const CHEVRON: Self = Self("m9.5 6 6 6-6 6");
    pub(crate) const PLUS: Self = Self("M12 5v14M5 12h14");
    pub(crate) const CLOSE: Self = Self("m6 6 12 12M18 6 6 18");
    pub(crate) const CHECK: Self = Self("m5 12.5 4.5 4.5L19 7.5");
    pub(crate) const RETRY: Self = Self("M19.5 12a7.5 7.5 0 1 1-2.4-5.5L19.5 9m0-5v5h-5");
    pub(crate) const UNDO: Self = Self("M8.5 5 4 9.5 8.5 14M4 9.5h11a4.75 4.75 0 0 1 0 9.5h-4");
    pub(crate) const SEARCH: Self =
        Self("M11 4.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13Zm9 15.5-4.4-4.4");
    pub(crate) const WARNING: Self = Self("M12 4 21 19.5H3L12 4Zm0 6v4m0 2.7v.1");
    pub(crate) const INFO: Self =
        Self("M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17ZM12 11v5m0-8v.1");
    pub(crate) const COPY: Self = Self("M9 9h10v11H9V9ZM6 15H5V4h10v2");
    pub(crate) const PLAY: Self = Self("M8 5.5v13L18.5 12 8 5.5Z");
    pub(crate) const PLUG: Self = Self("M9 3v5m6-5v5M6.5 8h11v3.5a5.5 5.5 0 0 1-11 0V8ZM12 17v4");
    pub(crate) const KEY: Self =
        Self("M8 11.5a4 4 0 1 0 0 8 4 4 0 0 0 0-8Zm3 1L19 4.5m-3 3 2.5 2.5");
    pub(crate) const CLOCK: Self =
        Self("M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17Zm0 4V12l3 2");
    pub(crate) const DOWNLOAD: Self = Self("M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14");
}

#[component]
pub(crate) fn Icon(shape: Shape) -> impl IntoView {
    view! {
        <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
            <path d=shape.0 />
        </svg>
    }
}
