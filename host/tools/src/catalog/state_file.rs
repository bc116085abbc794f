//! Writes the catalog's files in the state folder.

use std::{
    fs::DirBuilder,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use serde::Serialize;

pub(super) fn make_folder_of(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().expect("a file in the state folder");
    DirBuilder::new().recursive(true).mode(0o700).create(folder).map(|()| folder)
}

/// Whole or not at all, and for its owner alone, as a temporary file is.
pub(super) fn write(file: &Path, content: &impl Serialize) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(make_folder_of(file)?)?;
    temporary.write_all(&serde_json::to_vec(content)?)?;
    temporary.as_file().sync_data()?;
    temporary.persist(file)?;
    Ok(())
}
