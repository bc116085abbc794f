//! One pooled connection, on which every statement has a time limit.

use std::time::Duration;

use deadpool_postgres::Object;
use tokio_postgres::types::{ToSql, Type};

use crate::storage::{Field, Statement};

/// Well inside a lease. Large data gets more.
pub(super) const TIMEOUT: Duration = Duration::from_secs(6);
const LEAST_BYTES_PER_SECOND: u32 = 2 << 20;
/// `try_join_all` starts up to this many in their order.
const PIPELINED: usize = 30;

pub(super) type Rows = Vec<Vec<Field>>;
pub(super) type Result<T> = std::result::Result<T, Fault>;

#[derive(Clone)]
pub(super) enum Fault {
    /// Nothing was sent.
    Unreachable(String),
    /// The database went away, and may have done what it was sent.
    Lost(String),
    /// It said no, and would again.
    Refused(String),
}

impl Fault {
    pub fn cause(&self) -> &str {
        let (Self::Unreachable(cause) | Self::Lost(cause) | Self::Refused(cause)) = self;
        cause
    }

    pub fn silence() -> Self {
        Self::Lost("it does not answer".into())
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(refusal) = error.as_db_error() else {
            let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}")).unwrap_or_default();
            return Self::Lost(format!("{error}{cause}"));
        };
        // A lost connection, a standby or an ended session, a deadlock, too many connections, a shutdown.
        let passes = ["08", "25", "40", "53300", "57"].iter().any(|class| refusal.code().code().starts_with(class));
        let cause = refusal.message().to_owned();
        if passes { Self::Lost(cause) } else { Self::Refused(cause) }
    }
}

/// If it is dropped in a transaction or a statement it is closed, and the database rolls back.
pub(super) struct Connection {
    client: Option<Object>,
    is_busy: bool,
    is_in_transaction: bool,
    pub timeout: Duration,
}

impl Connection {
    pub fn new(client: Object) -> Self {
        Self { client: Some(client), is_busy: false, is_in_transaction: false, timeout: TIMEOUT }
    }

    /// For statements that may read a whole journal, or go through a whole table.
    pub fn patient(mut self) -> Self {
        self.timeout = 5 * TIMEOUT;
        self
    }

    async fn within<T>(&mut self, bytes: usize, work: impl AsyncFnOnce(&Object) -> Result<T>) -> Result<T> {
        self.is_busy = true;
        let limit = self.timeout + Duration::from_secs(bytes as u64) / LEAST_BYTES_PER_SECOND;
        let client = self.client.as_ref().expect("it is taken only at the drop");
        let done = tokio::time::timeout(limit, work(client)).await.map_err(|_| Fault::silence())??;
        self.is_busy = false;
        Ok(done)
    }

    pub async fn script(&mut self, sql: &str) -> Result<()> {
        self.within(0, async |client| Ok(client.batch_execute(sql).await?)).await
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.is_in_transaction = true;
        self.script("BEGIN").await
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.script("COMMIT").await.map(|()| self.is_in_transaction = false)
    }

    pub async fn roll_back(&mut self) -> Result<()> {
        self.script("ROLLBACK").await.map(|()| self.is_in_transaction = false)
    }

    pub async fn query(&mut self, sql: &str, fields: impl Into<Vec<Field>>) -> Result<Rows> {
        let fields = fields.into();
        let rows = self.within(size(&fields), async |client| {
            Ok(client.query(&prepare(client, sql, &fields).await?, &bound(&fields)).await?)
        });
        let field = |row: &tokio_postgres::Row, n: usize| match *row.columns()[n].type_() {
            Type::INT8 => row.get::<_, Option<i64>>(n).map(Field::from),
            Type::INT4 => row.get::<_, Option<i32>>(n).map(|number| i64::from(number).into()),
            Type::BOOL => row.get::<_, Option<bool>>(n).map(|is| i64::from(is).into()),
            _ => row.try_get::<_, String>(n).ok().map(Field::from),
        };
        Ok(rows.await?.iter().map(|row| (0..row.len()).map(|n| field(row, n).unwrap_or("".into())).collect()).collect())
    }

    pub async fn first(&mut self, sql: &str, fields: impl Into<Vec<Field>>) -> Result<Option<Vec<Field>>> {
        Ok(self.query(sql, fields).await?.into_iter().next())
    }

    /// Sends them without waiting between them, and gives how many rows they changed.
    pub async fn execute(&mut self, statements: &[Statement]) -> Result<u64> {
        let mut changed = 0;
        for part in statements.chunks(PIPELINED) {
            let bytes = part.iter().map(|statement| size(&statement.parameters)).sum();
            changed += self.within(bytes, async |client| pipeline(client, part).await).await?;
        }
        Ok(changed)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        drop(self.client.take().filter(|_| self.is_busy || self.is_in_transaction).map(Object::take));
    }
}

async fn pipeline(client: &Object, statements: &[Statement]) -> Result<u64> {
    let mut sent = Vec::new();
    for Statement { sql, parameters } in statements {
        let prepared = prepare(client, sql, parameters).await?;
        sent.push(async move { client.execute(&prepared, &bound(parameters)).await });
    }
    Ok(futures::future::try_join_all(sent).await?.iter().sum())
}

async fn prepare(client: &Object, sql: &str, fields: &[Field]) -> Result<tokio_postgres::Statement> {
    let types =
        Vec::from_iter(fields.iter().map(|field| if let Field::Integer(_) = field { Type::INT8 } else { Type::TEXT }));
    Ok(client.prepare_typed_cached(sql, &types).await?)
}

fn bound(fields: &[Field]) -> Vec<&(dyn ToSql + Sync)> {
    Vec::from_iter(fields.iter().map(|field| match field {
        Field::Integer(number) => number as &(dyn ToSql + Sync),
        Field::Text(text) => text,
    }))
}

fn size(fields: &[Field]) -> usize {
    fields.iter().map(|field| field.text().len()).sum()
}
