//! Values that a client's cells keep for later ones.

mod outline;
mod results;
mod store;

pub use self::{
    results::{MAX_REFERENCE_BYTES, SavedBy, SavedResults},
    store::{Store, Writes},
};
