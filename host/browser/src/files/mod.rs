//! Files that go into a page or come out of one, and the two folders that they are confined to.

mod chooser;
mod downloads;
mod folder;
mod owners;

pub(crate) use chooser::{Arming, Chooser, set_files};
pub(crate) use downloads::{Download, DownloadFilter, Downloads};
pub(crate) use folder::Folder;
pub(crate) use owners::{Owner, Owners};
