//! SQL that either database runs as it is. Parameters are written `$1`, `$2` and so on.

use std::borrow::Cow;

use super::Operation;

pub trait Tables: Send + Sync {
    /// In one transaction. It gives how many rows were changed.
    fn execute(&self, statements: Vec<Statement>) -> Operation<u64>;
    fn query(&self, statement: Statement) -> Operation<Vec<Vec<Field>>>;
    /// Takes what was deleted out of the files.
    fn shrink(&self) -> Operation<()>;
}

pub struct Statement {
    pub(super) sql: Cow<'static, str>,
    pub(super) parameters: Vec<Field>,
}

impl Statement {
    pub fn new(sql: impl Into<Cow<'static, str>>, parameters: impl Into<Vec<Field>>) -> Self {
        Self { sql: sql.into(), parameters: parameters.into() }
    }
}

/// A null is read as empty text.
#[derive(Clone)]
pub enum Field {
    Integer(i64),
    Text(String),
}

impl Field {
    pub fn integer(&self) -> i64 {
        if let Self::Integer(number) = self { *number } else { 0 }
    }

    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }
}

impl From<i64> for Field {
    fn from(number: i64) -> Self {
        Self::Integer(number)
    }
}

impl From<String> for Field {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Field {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<uuid::Uuid> for Field {
    fn from(id: uuid::Uuid) -> Self {
        Self::Text(id.to_string())
    }
}
