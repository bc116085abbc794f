//! The API for Rust programs. It wraps the private types, so that those stay free to change.

mod answer;
mod function;

use std::{
    collections::HashSet,
    fmt::{self, Display},
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

pub use self::answer::{Answer, Image, Status};
use crate::{client::Client, config::Config};
use codecell_runs::{engine, run::CallOptions};
use codecell_tools::catalog::{DefinedTool, Source};

/// Runs cells for one agent. Its cells share `store` and saved results, and may run side by side.
pub struct Host {
    host: Arc<crate::host::Host>,
    client: Arc<Client>,
}

/// The settings and tools of a [`Host`] that has not started yet.
#[must_use]
pub struct HostBuilder {
    config: Config,
    engine: Option<PathBuf>,
    tools: Vec<DefinedTool>,
}

/// Why a host could not be made. The message gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Host {
    /// Begins with the default limits, no servers, and the browser. No configuration file is read.
    pub fn builder() -> HostBuilder {
        HostBuilder { config: Config::default(), engine: None, tools: Vec::new() }
    }

    /// Begins with a configuration file, as `--config` takes it.
    pub fn from_config_file(path: impl AsRef<Path>) -> Result<HostBuilder, Error> {
        let config = Config::load(Some(path.as_ref())).map_err(|error| Error(error.to_string()))?;
        Ok(HostBuilder { config, engine: None, tools: Vec::new() })
    }

    /// Runs a cell until it ends or is suspended. Dropping the future cancels the run.
    pub async fn exec(&self, cell: impl Into<String>) -> Answer {
        Answer::new(self.client.exec(cell.into(), None, CallOptions::default()).await)
    }

    /// Resumes the run that a [`Status::Waiting`] names. Dropping the future cancels the run.
    pub async fn wait(&self, run_id: &str) -> Answer {
        Answer::new(self.client.wait(run_id, CallOptions::default()).await)
    }

    /// Stops the runs, and returns once waiting runs are stored and the servers and the browser have ended.
    pub async fn shutdown(self) {
        self.host.shutdown().await;
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Waiting runs would otherwise keep the host alive until they expire.
        self.host.runs.closing.cancel();
    }
}

impl HostBuilder {
    /// Adds `function` as a global function of every cell. Its schemas come from its types, doc comments included.
    ///
    /// `Input` must be written as a JSON object. An `Err` or a panic rejects the call in the cell. The future is
    /// dropped if the run is cancelled, and must not block its thread.
    pub fn tool<Input, Output, Fault, Call>(
        mut self,
        name: &str,
        description: &str,
        function: impl Fn(Input) -> Call + Send + Sync + 'static,
    ) -> Self
    where
        Input: DeserializeOwned + JsonSchema + Send + 'static,
        Output: Serialize + JsonSchema,
        Fault: Display,
        Call: Future<Output = Result<Output, Fault>> + Send + 'static,
    {
        self.tools.push(function::offer(name, description, function));
        self
    }

    /// Leaves the browser out of the tools.
    pub fn without_browser(mut self) -> Self {
        self.config.browser.enabled = false;
        self
    }

    /// Sets the folder for stored runs and browser profiles, as `stateDir` does.
    pub fn state_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.state_dir = folder.into();
        self
    }

    /// Names a `codecell` binary of this version to run the cells.
    ///
    /// The default is this program if it has called [`init`](crate::init), else the `codecell` on `PATH`.
    pub fn engine(mut self, program: impl Into<PathBuf>) -> Self {
        self.engine = Some(program.into());
        self
    }

    /// Starts the host on the current tokio runtime. Servers start in the background.
    pub async fn start(self) -> Result<Host, Error> {
        let mut names = HashSet::new();
        for DefinedTool { definition, .. } in &self.tools {
            let name = &definition.name;
            if !names.insert(name) {
                return Err(Error(format!("two tools are named {name:?}. Rename one.")));
            }
            if definition.input_schema.get("type").is_some_and(|kind| kind != "object") {
                return Err(Error(format!("the input of tool {name:?} is not an object. Use a struct with braces.")));
            }
        }
        let launch = engine::launch(self.engine, self.config.limits.workers);
        let tools = self.tools.into_iter().map(|offer| Source::BuiltIn(offer, None)).collect();
        let host = crate::host::Host::start_with(self.config, launch, tools, None)
            .map_err(|error| Error(error.to_string()))?;
        Ok(Host { client: Client::local(&host), host })
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Host").finish_non_exhaustive()
    }
}

/// The configuration may hold secrets, so it is not shown.
impl fmt::Debug for HostBuilder {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("HostBuilder").finish_non_exhaustive()
    }
}
