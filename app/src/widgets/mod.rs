//! The small components that every page is made of.

mod buttons;
mod dialog;
mod fields;
mod icon;
mod keyed;
mod loaded;
mod plot;
mod steady;
mod text;

pub use self::text::Sentence;
pub(crate) use self::{
    buttons::*, dialog::*, fields::*, icon::*, keyed::*, loaded::*, plot::*, steady::*, text::*,
};
