//! The catalog as it is now, and the workers that have it built in.

use std::sync::Arc;

use codecell_runtime::{Launch, Pool, protocol::Setup};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    catalog::{Admission, Catalog, GivenNames, LearnedShapes, Source},
    config::{Config, Exposure},
    policy::Policy,
    tool::ToolId,
    upstream::Upstreams,
};

pub(crate) struct Generation {
    pub catalog: Catalog,
    pub setup: Arc<Setup>,
    pub pool: Arc<Pool>,
    /// The servers that are not up.
    pub warnings: Vec<String>,
}

impl Generation {
    /// Finds the tool by `id`, checks `input` and asks the policy. `callable_name` is the run's name for the tool.
    pub fn admit(&self, policy: &Policy, callable_name: &str, id: &ToolId, input: &str) -> Admission {
        self.catalog.admit(policy, callable_name, id, input)
    }
}

/// Makes a generation whenever a server joins, leaves or changes its tools.
pub(crate) struct Generations {
    pub upstreams: Upstreams,
    pub policy: Policy,
    /// The functions of a program that embeds codecell.
    own_tools: Vec<Source>,
    /// They take their names last.
    built_in_tools: Vec<Source>,
    learned: Arc<LearnedShapes>,
    launch: Launch,
    memory_bytes: usize,
    latest: Mutex<Latest>,
}

struct Latest {
    changes: watch::Receiver<u64>,
    generation: Option<Arc<Generation>>,
    /// It was made while servers had time left to start, so the names that it gave are not kept.
    is_provisional: bool,
    names: GivenNames,
}

impl Generations {
    /// Starts the upstream servers, and does not wait for them.
    pub fn start(
        config: &Config,
        launch: Launch,
        own_tools: Vec<Source>,
        built_in_tools: Vec<Source>,
    ) -> Result<Self, String> {
        let policy = Policy::new(&config.policy)?;
        let upstreams = Upstreams::start(&config.servers, &config.state_dir);
        let state_dir = config.limits.durable.then_some(config.state_dir.as_path());
        let global_servers = config.servers.iter().filter(|server| server.exposure == Exposure::Global);
        let global_servers = global_servers.map(|server| server.name.clone()).collect();
        let names = GivenNames::new(state_dir, config.file.as_deref(), global_servers);
        Ok(Self {
            policy,
            own_tools,
            built_in_tools,
            learned: LearnedShapes::new(state_dir),
            launch,
            memory_bytes: config.limits.memory_bytes,
            latest: Mutex::new(Latest { changes: upstreams.changes(), generation: None, is_provisional: true, names }),
            upstreams,
        })
    }

    /// The latest generation, once the servers have had their time to start.
    pub async fn ready(&self) -> Arc<Generation> {
        self.upstreams.ready().await;
        self.latest()
    }

    pub fn latest(&self) -> Arc<Generation> {
        let mut latest = self.latest.lock();
        if let Some(generation) = &latest.generation
            && !latest.changes.has_changed().unwrap_or(false)
            && !(latest.is_provisional && self.upstreams.have_started())
        {
            return generation.clone();
        }
        latest.changes.mark_unchanged();
        latest.is_provisional = !self.upstreams.have_started();
        let sources =
            [self.own_tools.clone(), self.upstreams.configured_sources(), self.built_in_tools.clone()].concat();
        let catalog = if latest.is_provisional {
            latest.names.provisional_catalog(sources)
        } else {
            latest.names.catalog(sources)
        };
        let generation = Arc::new(self.next(catalog, latest.generation.as_deref()));
        latest.generation.insert(generation).clone()
    }

    fn next(&self, catalog: Catalog, previous: Option<&Generation>) -> Generation {
        let catalog = catalog.under(&self.policy).learning(&self.learned);
        let setup = Arc::new(Setup {
            manifest: catalog.manifest().to_owned(),
            memory_bytes: self.memory_bytes,
            time_zone: time_zone(),
            locale: sys_locale::get_locale()
                .filter(|tag| tag != "C" && tag != "POSIX")
                .unwrap_or_else(|| "en-US".into()),
        });
        let pool = match previous {
            Some(previous) if previous.catalog.manifest() == catalog.manifest() => previous.pool.clone(),
            _ => Arc::new(Pool::new(self.launch.clone(), &setup)),
        };
        Generation { catalog, setup, pool, warnings: self.upstreams.warnings() }
    }

    /// Ends the servers, and saves what has been learned.
    pub async fn shutdown(&self) {
        tokio::join!(self.upstreams.shutdown(), self.learned.settle());
    }
}

/// `TZ` may also be the path of a zone's file, which a worker could not open.
fn time_zone() -> String {
    let variable = std::env::var("TZ").ok();
    let name = variable.as_deref().and_then(|zone| zone.trim_start_matches(':').rsplit("zoneinfo/").next());
    let name = name.filter(|name| !name.starts_with('/')).map(str::to_owned);
    name.or_else(|| iana_time_zone::get_timezone().ok()).unwrap_or_else(|| "UTC".into())
}
