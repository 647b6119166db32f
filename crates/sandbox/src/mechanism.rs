//! The means that a system may have to confine a process.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mechanism {
    /// Linux's user and mount namespaces.
    Namespaces,
    Landlock,
    /// The sandbox of macOS.
    Seatbelt,
}

impl Mechanism {
    /// Those that this kind of system may have, the best first.
    pub(crate) const CANDIDATES: &[Self] = if cfg!(target_os = "linux") {
        &[Self::Namespaces, Self::Landlock]
    } else if cfg!(target_os = "macos") {
        &[Self::Seatbelt]
    } else {
        &[]
    };

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Landlock => "landlock",
            Self::Seatbelt => "seatbelt",
        }
    }
}
