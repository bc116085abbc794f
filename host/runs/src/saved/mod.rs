//! Values that a client's cells keep for later ones.

mod outline;
mod results;
mod shared;
mod store;

pub use self::{
    results::{MAX_REFERENCE_BYTES, SavedBy, SavedResults},
    shared::SharedValues,
    store::{Store, Writes},
};

/// The keys that other hosts have yet to be told of. Absent unless the values are shared.
type Changed = parking_lot::Mutex<Option<std::collections::BTreeSet<String>>>;
