//! How a server is reached, and how its tools are offered.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerConfig {
    pub name: String,
    pub endpoint: Endpoint,
    /// Bounds one call, from when it is sent. With none, a call lasts as long as its run.
    pub timeout: Option<Duration>,
    pub exposure: Exposure,
    pub supports_parallel_calls: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Endpoint {
    Stdio(Program),
    Http(Remote),
    /// With the cause and the remedy. It is reported while the other servers run.
    Unusable(String),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Remote {
    pub url: String,
    pub headers: BTreeMap<String, String>,
}

/// Any part of it may be a credential.
impl fmt::Debug for Remote {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Remote").finish_non_exhaustive()
    }
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
}

/// Arguments and variables hold credentials, so they stay out of logs.
impl fmt::Debug for Program {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Program").field("command", &self.command).finish_non_exhaustive()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    /// Each tool is a global function.
    Global,
    /// The tools live under `MCP.<server>`.
    Namespace,
}
