//! What all views share. [`Hub`], [`Health`] and [`Matrix`] are provided as context, and are cheap to copy.

mod address;
mod clock;
mod failure;
mod health;
mod hub;
mod matrix;
mod poll;
mod signals;
mod switches;

pub(crate) use self::address::Address;
pub(crate) use self::failure::Failure;
pub(crate) use self::health::Health;
pub(crate) use self::hub::{Hub, Operation};
pub(crate) use self::matrix::Matrix;
pub(crate) use self::poll::Link;
pub(crate) use self::switches::{Switches, Tally};
