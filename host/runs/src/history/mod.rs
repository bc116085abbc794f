//! The runs that a person can look back on. No run depends on it, and no caller waits for it.

mod reading;
mod retention;
mod timeline;
mod writing;

use std::{num::NonZeroU32, sync::Arc};

use serde::{Deserialize, Serialize};

pub use self::{
    reading::{KeptRun, Listed},
    timeline::{TimedCall, Timeline},
    writing::Update,
};
use crate::{recording::RunResult, storage::Tables};

/// Keeps finished runs, tool results included. docs/reference/history.md describes each key.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "an object such as { days: 7 }")]
#[schemars(rename = "History")]
pub struct Settings {
    /// How long a run is kept.
    pub days: NonZeroU32,
    /// The oldest runs go when all together have more.
    pub max_bytes: u64,
    /// Keeps a small picture after each browser act, and at a failure.
    pub screenshots: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { days: NonZeroU32::new(7).expect("7 is not zero"), max_bytes: 1 << 30, screenshots: false }
    }
}

pub struct History {
    pub settings: Settings,
    tables: Arc<dyn Tables>,
    queue: writing::Queue,
    retention: retention::Retention,
}

impl History {
    /// Touches no database yet.
    pub fn new(settings: Settings, tables: Arc<dyn Tables>) -> Arc<Self> {
        Arc::new(Self { settings, tables, queue: Default::default(), retention: Default::default() })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunStatus {
    Running,
    Waiting,
    Completed,
    Failed,
    Cancelled,
    Expired,
    /// Its process ended while it ran.
    Interrupted,
}

/// How a run ended. It is stored as it is, so it only grows.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    /// As a recording has it.
    pub(crate) result: RunResult,
    /// As its caller was told it.
    pub(crate) error: Option<String>,
    pub(crate) warnings: Vec<String>,
    pub(crate) timeout_ms: u64,
    /// Whether some of its journal is not kept.
    pub(crate) is_cut: bool,
}
