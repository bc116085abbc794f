//! What all hosts know of a token's sessionless client: where its tabs are, what it has kept, and what it was asked.

use uuid::Uuid;

use super::Postgres;
use crate::storage::{Field, Operation, Statement};

/// A key, and its value unless it is deleted or unchanged.
type Values = Vec<(String, Option<String>)>;

impl Postgres {
    /// The other host that has this run, the other host that has the client's tabs, and the version of its values.
    pub fn whereabouts(&self, token: &str, run: Option<Uuid>) -> Operation<(Option<String>, Option<String>, i64)> {
        let select = "SELECT (SELECT owner FROM runs WHERE id = $2 AND token = $1 AND state = 'waiting' AND owner <> $3 AND is_alive(owner)), \
                      (SELECT home FROM clients WHERE token = $1 AND home <> $3 AND is_alive(home)), \
                      (SELECT version FROM clients WHERE token = $1)";
        let fields = [token.into(), run.unwrap_or_default().into(), self.name()];
        self.once(|this| async move {
            let row = this.connect().await?.query(select, fields).await?.remove(0);
            let host = |field: &Field| Some(field.text().to_owned()).filter(|name| !name.is_empty());
            Ok((host(&row[0]), host(&row[1]), row[2].integer()))
        })
    }

    /// Makes this host the one with the client's tabs. It gives false if another is.
    pub fn become_home(&self, token: &str) -> Operation<bool> {
        let upsert = "INSERT INTO clients VALUES ($1, $2, 0) ON CONFLICT (token) DO UPDATE SET home = $2 \
                      WHERE clients.home = $2 OR NOT is_alive(clients.home) RETURNING 1";
        let fields = [token.into(), self.name()];
        self.once(|this| async move {
            let mut connection = this.connect().await?;
            this.ensure_lease(&mut connection).await?;
            Ok(connection.first(upsert, fields).await?.is_some())
        })
    }

    /// Every key, oldest first, with the values that are newer than `version`.
    pub fn values_since(&self, token: &str, version: i64) -> Operation<Values> {
        let select =
            "SELECT key, CASE WHEN version > $2 THEN value END FROM client_values WHERE token = $1 ORDER BY version";
        let fields = [token.into(), version.into()];
        self.once(|this| async move {
            let rows = this.connect().await?.patient().query(select, fields).await?;
            let pair = |row: &Vec<Field>| {
                (row[0].text().to_owned(), Some(row[1].text().to_owned()).filter(|json| !json.is_empty()))
            };
            Ok(rows.iter().map(pair).collect())
        })
    }

    /// Gives the version that they make.
    pub fn write_values(&self, token: &str, values: Values) -> Operation<i64> {
        let token = Field::from(token);
        self.once(|this| async move {
            let mut connection = this.connect().await?;
            connection.begin().await?;
            let count = "INSERT INTO clients VALUES ($1, '', 1) ON CONFLICT (token) DO UPDATE SET version = clients.version + 1 RETURNING version";
            let version = connection.query(count, [token.clone()]).await?[0][0].integer();
            let statement = |(key, value): (String, Option<String>)| match value {
                Some(value) => Statement::new(
                    "INSERT INTO client_values VALUES ($1, $2, $3, $4) ON CONFLICT (token, key) DO UPDATE SET value = $3, version = $4",
                    [token.clone(), key.into(), value.into(), version.into()],
                ),
                None => Statement::new("DELETE FROM client_values WHERE token = $1 AND key = $2", [token.clone(), key.into()]),
            };
            connection.execute(&Vec::from_iter(values.into_iter().map(statement))).await?;
            connection.commit().await.map(|()| version)
        })
    }

    /// Replaces the run's earlier one.
    pub fn keep_request_state(&self, run: Uuid, digest: String, state: String) -> Operation<()> {
        let upsert =
            "INSERT INTO request_states VALUES ($1, $2, $3) ON CONFLICT (run) DO UPDATE SET digest = $2, state = $3";
        self.once(|this| async move {
            this.connect().await?.query(upsert, [run.into(), digest.into(), state.into()]).await.map(drop)
        })
    }

    pub fn spend_request_state(&self, run: Uuid, digest: String) -> Operation<Option<String>> {
        let delete = "DELETE FROM request_states WHERE run = $1 AND digest = $2 RETURNING state";
        self.once(|this| async move {
            Ok(this
                .connect()
                .await?
                .first(delete, [run.into(), digest.into()])
                .await?
                .map(|row| row[0].text().to_owned()))
        })
    }
}
