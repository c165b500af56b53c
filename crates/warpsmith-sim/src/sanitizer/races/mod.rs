//! Finds races by happens-before.
//!
//! Each access leaves a `stamp` in the `history` of its bytes. A later one that conflicts with it is a race, unless the
//! `order` that synchronization has made says that the thread knows of that stamp. What a thread has learnt from others
//! is a `clock`, and `waits` say when asynchronous accesses were over.

mod check;
mod clock;
mod glance;
mod history;
mod order;
mod stamp;
mod waits;

pub use check::{Check, Effect, Visit, Witnesses};
pub use glance::Glance;
pub use history::{History, PAGE_BYTES};
pub use order::{Order, Party, Releases};
pub use stamp::{Stamp, Stamps};
