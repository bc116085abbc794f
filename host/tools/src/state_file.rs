//! Writes files in the state folder.

use std::{
    io::{self, Write},
    path::Path,
};

use serde::Serialize;

use crate::private_folder;

pub(crate) fn make_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().expect("a file in the state folder");
    private_folder::create(folder).map(|()| folder)
}

pub(crate) fn write(file: &Path, content: &impl Serialize) -> io::Result<()> {
    write_bytes(file, &serde_json::to_vec(content)?)
}

/// Replaces the file atomically. Only the user can read it.
pub(crate) fn write_bytes(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(make_folder_of(file)?)?;
    temporary.write_all(content)?;
    temporary.as_file().sync_data()?;
    temporary.persist(file)?;
    Ok(())
}
