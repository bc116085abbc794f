//! The cells in `cellsDir`, which other cells call as `cells.NAME(input)`.

mod jsdoc;

use std::{
    fs::{self, DirEntry},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use crate::identifiers::{camel_case, is_identifier};

pub const EXTENSIONS: [&str; 2] = ["js", "ts"];
const MAX_CELLS: usize = 1000;
const MAX_CELL_BYTES: u64 = 1 << 20;
/// Every cell's process holds them all.
const MAX_TOTAL_BYTES: usize = 8 << 20;

pub struct SavedCell {
    /// The file's name without its extension.
    pub name: String,
    pub file_name: String,
    pub description: String,
    /// As TypeScript.
    pub input_type: String,
    pub source: String,
}

/// What follows `cells.` for the cell with this name.
pub fn method_of(name: &str) -> String {
    if is_identifier(name) { name.to_owned() } else { camel_case(name, name) }
}

pub struct SavedCells {
    folder: PathBuf,
    /// Each file with its size and time, as they were when it was read. Absent before the first look.
    versions: Option<Result<Vec<Version>, io::ErrorKind>>,
    pub cells: Vec<Arc<SavedCell>>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

type Version = (PathBuf, u64, Option<SystemTime>);

impl SavedCells {
    /// Reads the folder now.
    pub fn of(folder: PathBuf) -> Self {
        let mut cells = Self::new(folder);
        cells.refresh();
        cells
    }

    pub fn new(folder: PathBuf) -> Self {
        Self { folder, versions: None, cells: Vec::new(), warnings: Vec::new() }
    }

    /// Reads the files again if any has changed, and gives whether one had.
    pub fn refresh(&mut self) -> bool {
        let versions = match fs::read_dir(&self.folder).map_err(|error| error.kind()) {
            Ok(entries) => Ok(versions(entries.flatten())),
            Err(io::ErrorKind::NotFound) => Ok(Vec::new()),
            Err(cause) => Err(cause),
        };
        if self.versions.as_ref() == Some(&versions) {
            return false;
        }
        (self.cells, self.warnings) = Default::default();
        self.warnings.extend(versions.as_ref().err().map(|cause| format!("cellsDir cannot be read: {cause}.")));
        for (path, bytes, _) in versions.iter().flatten() {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            match self.read(path, *bytes, &file_name) {
                Ok(cell) => self.cells.push(Arc::new(cell)),
                Err(fault) => self.warnings.push(format!("The saved cell {file_name} is left out: {fault}.")),
            }
        }
        if self.warnings.len() > 5 {
            let more = self.warnings.drain(4..).count();
            self.warnings.push(format!("{more} more saved cells are left out."));
        }
        self.versions = Some(versions);
        true
    }

    /// The cell that is called as one with this name would be.
    pub fn named(&self, name: &str) -> Option<&SavedCell> {
        let method = method_of(name);
        self.cells.iter().map(Arc::as_ref).find(|cell| method_of(&cell.name) == method)
    }

    fn read(&self, path: &Path, bytes: u64, file_name: &str) -> Result<SavedCell, String> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let total: usize = self.cells.iter().map(|cell| cell.source.len()).sum();
        if let Some(twin) = self.named(&name) {
            return Err(format!("{} has its name. Rename one", twin.file_name));
        }
        if bytes > MAX_CELL_BYTES || total + bytes as usize > MAX_TOTAL_BYTES || self.cells.len() == MAX_CELLS {
            return Err(format!("a cell may have 1 MiB, and cellsDir {MAX_CELLS} cells of 8 MiB in all"));
        }
        let source = String::from_utf8(fs::read(path).map_err(|error| error.to_string())?);
        let source = source.ok().filter(|text| !text.contains('\0')).ok_or("it is not UTF-8 text. Save it as UTF-8")?;
        let (description, input_type) = jsdoc::read(&source);
        let input_type = input_type.unwrap_or_else(|| "unknown".into());
        Ok(SavedCell { name, file_name: file_name.to_owned(), description, input_type, source })
    }
}

fn versions(entries: impl Iterator<Item = DirEntry>) -> Vec<Version> {
    let is_cell = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let has_extension = name.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&end));
        has_extension && !name.starts_with('.') && !name.ends_with(".d.ts")
    };
    let version = |entry: DirEntry| {
        let facts = fs::metadata(entry.path()).ok().filter(fs::Metadata::is_file)?;
        Some((entry.path(), facts.len(), facts.modified().ok()))
    };
    let mut found: Vec<_> = entries.filter(is_cell).filter_map(version).collect();
    found.sort();
    found
}
