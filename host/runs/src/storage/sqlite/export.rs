//! Reads the databases of a `stateDir` that is moving to PostgreSQL, and then puts them out of use.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use rusqlite::Connection;

use super::{
    database,
    file::{self, Result},
    history_file,
    process_locks::ProcessLocks,
};
use crate::storage::{Field, Statement, StorageError};

pub struct Export {
    /// The runs', and the history's.
    files: [Option<(PathBuf, Connection)>; 2],
    pub(crate) abandoned: Vec<String>,
    /// No other process opens a database meanwhile.
    _opening: File,
}

impl Export {
    pub fn open(state_dir: &Path) -> Result<Self> {
        let open = |name: &str, migrations| {
            let path = state_dir.join(name);
            path.exists().then(|| Ok((path, file::open(state_dir, name, migrations)?))).transpose() as Result<_>
        };
        let files = [
            open(database::FILE_NAME, &database::MIGRATIONS[..])?,
            open(history_file::FILE_NAME, &history_file::MIGRATIONS)?,
        ];
        if files.iter().all(Option::is_none) {
            return Err(StorageError(format!("{} has no database to move. Check `stateDir`", state_dir.display())));
        }
        let opening = File::open(state_dir.join("owners"))?;
        opening.lock()?;
        if ProcessLocks::join(&state_dir.join("owners"))?.has_company()? {
            return Err(StorageError(format!("another codecell is using {}. Stop it first", state_dir.display())));
        }
        let marks = fs::read_dir(state_dir.join("abandoned")).into_iter().flatten();
        let abandoned =
            marks.map(|mark| Ok(mark?.file_name().to_string_lossy().into_owned())).collect::<Result<_>>()?;
        Ok(Self { files, abandoned, _opening: opening })
    }

    /// Some rows past `after`, which it moves on. `columns` is a `SELECT` without that word.
    pub(crate) fn next_rows(&self, table: &str, columns: &str, after: &mut i64) -> Result<Option<Vec<Vec<Field>>>> {
        let Some((_, connection)) = &self.files[usize::from(table.starts_with("history"))] else { return Ok(None) };
        let select = format!("SELECT * FROM (SELECT rowid AS n, {columns}) WHERE n > $1 ORDER BY n LIMIT 60");
        let mut rows = file::query(connection, &Statement::new(select, [(*after).into()]))?;
        rows.iter_mut().for_each(|row| *after = row.remove(0).integer());
        Ok(Some(rows).filter(|rows| !rows.is_empty()))
    }

    /// A run that could be resumed from both places would repeat its calls. It gives the files' new names.
    pub fn retire(self) -> Result<Vec<PathBuf>> {
        let rename = |(path, connection): (PathBuf, Connection)| {
            connection.pragma_update(None, "journal_mode", "DELETE")?;
            let moved = path.with_extension(format!("sqlite.moved-{}", crate::journal::now_ms()));
            Ok(fs::rename(&path, &moved).map(|()| moved)?)
        };
        self.files.into_iter().flatten().map(rename).collect()
    }
}
