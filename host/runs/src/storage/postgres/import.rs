//! Moves the SQLite files of a `stateDir` into PostgreSQL.

use super::{Postgres, connection::Fault};
use crate::storage::{FORMAT, Statement, StorageError, sqlite::Export};

/// Each with what SQLite selects for it, in the order of its columns.
fn tables() -> [(&'static str, String); 7] {
    let runs = format!(
        "id, state, '', epoch, {FORMAT}, token, created_at, expires_at, lower(hex(catalog)), lower(hex(bindings)), head, about, \
         result, retried_by, calls, awaits_a_person, 0 FROM runs"
    );
    [
        ("catalogs", "lower(hex(digest)), manifest, unixepoch() * 1000 FROM catalogs".into()),
        ("runs", runs),
        ("entries", "run, position, entry FROM entries".into()),
        ("verdicts", "run, request, approved, details FROM verdicts WHERE run IN (SELECT id FROM runs)".into()),
        ("history_catalogs", "* FROM history_catalogs".into()),
        ("history", "* FROM history".into()),
        ("history_parts", "* FROM history_parts".into()),
    ]
}

impl Postgres {
    /// It is one transaction, and may be repeated. It gives how many runs were copied, and how many of the history.
    pub async fn import(&self, export: &Export) -> Result<(u64, u64), StorageError> {
        let copy = async {
            let mut connection = self.connect().await?.patient();
            connection.begin().await?;
            let mut copied = Vec::new();
            for (table, columns) in tables() {
                let (mut count, mut after) = (0, 0);
                while let Some(rows) =
                    export.next_rows(table, &columns, &mut after).map_err(|error| Fault::Refused(error.0))?
                {
                    let places = Vec::from_iter((1..=rows[0].len()).map(|n| format!("${n}"))).join(", ");
                    let insert = format!("INSERT INTO {table} VALUES ({places}) ON CONFLICT DO NOTHING");
                    count += connection
                        .execute(&Vec::from_iter(rows.into_iter().map(|row| Statement::new(insert.clone(), row))))
                        .await?;
                }
                copied.push(count);
            }
            let mark =
                |run: &String| Statement::new("UPDATE runs SET is_abandoned = 1 WHERE id = $1", [run.as_str().into()]);
            connection.execute(&Vec::from_iter(export.abandoned.iter().map(mark))).await?;
            connection.commit().await.map(|()| (copied[1], copied[5]))
        };
        copy.await.map_err(|fault| self.report(&fault))
    }
}
