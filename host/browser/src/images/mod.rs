//! Pictures of a page: `screenshot`, the labels on it and on a `snapshot`, and `pdf`.

mod camera;
mod draw;
mod folder;
mod geometry;
mod labels;
pub(crate) mod pdf;
mod screenshot;
mod thumbnail;

pub(crate) use folder::{Folder, MAX_FILES};
pub(crate) use geometry::bounding_box;
pub(crate) use screenshot::{Screenshot, labelled_snapshot};
pub(crate) use thumbnail::thumbnail;
