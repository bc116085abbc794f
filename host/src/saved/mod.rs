//! Values that a client's cells keep for later ones.

mod outline;
mod results;

pub(crate) use self::results::{MAX_REFERENCE_BYTES, SavedResults};
