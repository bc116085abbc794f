//! The catalog as it is now, and the workers that have it built in.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use codecell_runtime::{Launch, Pool, protocol::Setup};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::limits::Limits;
use codecell_tools::{
    catalog::{Catalog, EmbeddingSettings, Embeddings, GivenNames, LearnedShapes, Source},
    policy::Policy,
    saved_cells::SavedCells,
    upstream::{Exposure, ServerConfig, Upstreams},
};

pub struct Generation {
    pub catalog: Catalog,
    pub setup: Arc<Setup>,
    pub pool: Arc<Pool>,
    /// The servers that are not up, and the saved cells that are left out.
    pub warnings: Vec<String>,
}

/// Makes a generation whenever a server joins, leaves or changes its tools.
pub struct Generations {
    pub upstreams: Upstreams,
    pub policy: Policy,
    pub embeddings: Option<Arc<Embeddings>>,
    own_tools: Vec<Source>,
    built_in_tools: Vec<Source>,
    input: Option<String>,
    learned: Arc<LearnedShapes>,
    launch: Launch,
    memory_bytes: usize,
    latest: Mutex<Latest>,
}

/// Where the tools come from, in the order in which they take their names.
pub struct ToolSources<'a> {
    /// The functions of a program that embeds codecell.
    pub own: Vec<Source>,
    pub servers: &'a [ServerConfig],
    pub built_in: Vec<Source>,
    /// Tells this set of servers from others that share the state folder.
    pub origin: Option<&'a Path>,
    pub embeddings: Option<EmbeddingSettings>,
    pub cells_dir: Option<PathBuf>,
    /// JSON, for the global `input`.
    pub input: Option<String>,
}

struct Latest {
    changes: watch::Receiver<u64>,
    generation: Option<Arc<Generation>>,
    /// It was made while servers had time left to start, so the names that it gave are not kept.
    is_provisional: bool,
    names: GivenNames,
    cells: Option<SavedCells>,
}

impl Generations {
    /// Starts the upstream servers, and does not wait for them.
    pub fn start(sources: ToolSources, policy: Policy, limits: &Limits, launch: Launch, state_dir: &Path) -> Self {
        let ToolSources { own: own_tools, servers, built_in: built_in_tools, origin, embeddings, cells_dir, input } =
            sources;
        let upstreams = Upstreams::start(servers, state_dir, limits.durable);
        let state_dir = limits.durable.then_some(state_dir);
        let global_servers = servers.iter().filter(|server| server.exposure == Exposure::Global);
        let names = GivenNames::new(state_dir, origin, global_servers.map(|server| server.name.clone()).collect());
        Self {
            policy,
            embeddings: embeddings.map(|settings| Embeddings::new(settings, state_dir)),
            own_tools,
            built_in_tools,
            input,
            learned: LearnedShapes::new(state_dir),
            launch,
            memory_bytes: limits.memory_bytes,
            latest: Mutex::new(Latest {
                changes: upstreams.changes(),
                generation: None,
                is_provisional: true,
                names,
                cells: cells_dir.map(SavedCells::new),
            }),
            upstreams,
        }
    }

    /// The latest generation, once the servers have had their time to start.
    pub async fn ready(&self) -> Arc<Generation> {
        self.upstreams.ready().await;
        {
            let mut latest = self.latest.lock();
            if latest.cells.as_mut().is_some_and(SavedCells::refresh) {
                latest.changes.mark_changed();
            }
        }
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
        let cells = Vec::from_iter(latest.cells.iter().map(|saved| Source::Cells(saved.cells.clone())));
        let sources =
            [self.own_tools.clone(), self.upstreams.configured_sources(), self.built_in_tools.clone(), cells].concat();
        let catalog = if latest.is_provisional {
            latest.names.provisional_catalog(sources)
        } else {
            latest.names.catalog(sources)
        };
        let mut generation = self.next(catalog, latest.generation.as_deref());
        generation.warnings.extend(latest.cells.iter().flat_map(|saved| saved.warnings.clone()));
        latest.generation.insert(Arc::new(generation)).clone()
    }

    fn next(&self, catalog: Catalog, previous: Option<&Generation>) -> Generation {
        let catalog = catalog.with_input(self.input.clone()).under(&self.policy).learning(&self.learned);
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
        tokio::join!(self.upstreams.shutdown(), self.learned.flush());
    }
}

/// `TZ` may also be the path of a zone's file, which a worker could not open.
fn time_zone() -> String {
    let variable = std::env::var("TZ").ok();
    let name = variable.as_deref().and_then(|zone| zone.trim_start_matches(':').rsplit("zoneinfo/").next());
    let name = name.filter(|name| !name.starts_with('/')).map(str::to_owned);
    name.or_else(|| iana_time_zone::get_timezone().ok()).unwrap_or_else(|| "UTC".into())
}
