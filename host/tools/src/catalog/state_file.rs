//! Writes the catalog's files in the state folder.

use std::{
    io::{self, Write},
    path::Path,
};

use serde::Serialize;

use crate::private_folder;

pub(super) fn make_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().expect("a file in the state folder");
    private_folder::create(folder).map(|()| folder)
}

/// Replaces the file atomically. Only the user can read it.
pub(super) fn write(file: &Path, content: &impl Serialize) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(make_folder_of(file)?)?;
    temporary.write_all(&serde_json::to_vec(content)?)?;
    temporary.as_file().sync_data()?;
    temporary.persist(file)?;
    Ok(())
}
