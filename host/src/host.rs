//! What lasts as long as codecell does: the tools, the engine and the waiting runs.

use std::{
    io,
    sync::{Arc, Mutex},
};

use codecell_runtime::{Launch, Pool, protocol::Setup};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{
    admission::Gate,
    browser_owner::{Role, SharedBrowser},
    browser_tool,
    catalog::{Catalog, LearnedShapes, Source},
    config::{Config, Limits},
    durable::Database,
    engine::{self, PlaybackPools},
    journal::Retries,
    metrics::Metrics,
    policy::{AuditLog, Policy},
    recording::Recorder,
    run::{MAX_RESIDENT_RUNS, Residents, WaitingRuns},
    sandbox::MissingLayers,
    upstream::Upstreams,
};

/// By then a client has shaken hands and listed the tools.
const START_UP: std::time::Duration = std::time::Duration::from_millis(250);

pub(crate) struct Host {
    pub limits: Limits,
    pub gate: Gate,
    pub metrics: Metrics,
    pub waiting: WaitingRuns,
    pub residents: Residents,
    pub retries: Retries,
    pub policy: Policy,
    pub audit_log: Option<AuditLog>,
    /// Absent if runs are not durable.
    pub database: Option<Arc<Database>>,
    pub recorder: Option<Recorder>,
    pub playback_pools: PlaybackPools,
    /// Running cells are being let finish, so nobody waits for a person.
    pub draining: CancellationToken,
    /// Stops every run where it is.
    pub closing: CancellationToken,
    pub missing_layers: MissingLayers,
    launch: Launch,
    pub upstreams: Upstreams,
    /// The functions of a program that embeds codecell.
    own_tools: Vec<Source>,
    pub browser: Option<Arc<SharedBrowser>>,
    learned: Arc<LearnedShapes>,
    latest: Mutex<Latest>,
}

struct Latest {
    changes: watch::Receiver<u64>,
    generation: Option<Arc<Generation>>,
}

/// A catalog, and the workers that have it built in. A run keeps the generation that it started with.
pub(crate) struct Generation {
    pub catalog: Catalog,
    pub setup: Arc<Setup>,
    pub pool: Arc<Pool>,
    /// The servers that are not up.
    pub warnings: Vec<String>,
}

impl Host {
    /// Starts the upstream servers, and does not wait for them.
    pub fn start(config: Config) -> io::Result<Arc<Self>> {
        let launch = engine::launch(None, config.limits.workers);
        Self::start_with_engine(config, launch)
    }

    pub fn start_with_engine(config: Config, launch: Launch) -> io::Result<Arc<Self>> {
        Self::start_with_tools(config, launch, Vec::new())
    }

    pub fn start_with_tools(config: Config, launch: Launch, own_tools: Vec<Source>) -> io::Result<Arc<Self>> {
        let resident_runs = allow_open_files(&config.limits);
        let policy = Policy::new(&config.policy).map_err(io::Error::other)?;
        let audit_log = config.policy.audit_log.as_deref().map(AuditLog::open).transpose()?;
        let upstreams = Upstreams::start(&config.servers, &config.state_dir);
        Ok(Arc::new(Self {
            limits: config.limits,
            gate: Gate::of_host(&config.limits),
            metrics: Metrics::default(),
            policy,
            audit_log,
            waiting: WaitingRuns::new(config.limits.max_waiting_runs, config.limits.waiting_ttl),
            residents: Residents::new(resident_runs),
            retries: Retries::new(config.limits.waiting_ttl),
            database: config.limits.durable.then(|| Arc::new(Database::new(config.state_dir.clone()))),
            learned: LearnedShapes::new(config.limits.durable.then_some(config.state_dir.as_path())),
            recorder: config.recorder,
            playback_pools: PlaybackPools::new(launch.clone()),
            draining: CancellationToken::new(),
            closing: CancellationToken::new(),
            missing_layers: MissingLayers::default(),
            launch,
            own_tools,
            latest: Mutex::new(Latest { changes: upstreams.changes(), generation: None }),
            upstreams,
            browser: config.browser.enabled.then(|| SharedBrowser::new(config.browser, config.state_dir, Role::Server)),
        }))
    }

    /// The current generation, once the servers have had their time to start.
    pub async fn generation(&self) -> Arc<Generation> {
        self.upstreams.ready().await;
        let mut latest = self.latest.lock().expect("no panic under this lock");
        if let Some(generation) = &latest.generation
            && !latest.changes.has_changed().unwrap_or(false)
        {
            return generation.clone();
        }
        latest.changes.mark_unchanged();
        let generation = Arc::new(self.next_generation(latest.generation.as_deref()));
        latest.generation.insert(generation).clone()
    }

    /// Starts the engine ahead of the first cell, for a host that is there to serve.
    pub fn get_ready(self: &Arc<Self>) {
        let (host, closing) = (self.clone(), self.closing.clone());
        tokio::spawn(closing.run_until_cancelled_owned(async move {
            host.generation().await.pool.restock().await;
            tokio::time::sleep(START_UP).await;
            tokio::task::spawn_blocking(codecell_runtime::settle_pages);
        }));
    }

    fn next_generation(&self, previous: Option<&Generation>) -> Generation {
        let mut sources = self.own_tools.clone();
        sources.extend(self.upstreams.sources());
        sources.extend(self.browser.clone().map(browser_tool::source));
        let catalog = Catalog::new(sources).under(&self.policy).learning(&self.learned);
        let setup = Arc::new(self.setup(&catalog));
        let pool = match previous {
            Some(previous) if previous.catalog.manifest() == catalog.manifest() => previous.pool.clone(),
            _ => Arc::new(Pool::new(self.launch.clone(), &setup)),
        };
        Generation { catalog, setup, pool, warnings: self.upstreams.warnings() }
    }

    fn setup(&self, catalog: &Catalog) -> Setup {
        Setup {
            manifest: catalog.manifest().to_owned(),
            memory_bytes: self.limits.memory_bytes,
            time_zone: time_zone(),
            locale: sys_locale::get_locale()
                .filter(|tag| tag != "C" && tag != "POSIX")
                .unwrap_or_else(|| "en-US".into()),
        }
    }

    /// Changes when a server joins or leaves.
    pub fn catalog_changes(&self) -> watch::Receiver<u64> {
        self.upstreams.changes()
    }

    /// Ends the servers and the browser. The engine ends when the host is dropped or its process ends.
    pub async fn shutdown(&self) {
        self.closing.cancel();
        if let Some(database) = &self.database {
            database.settle().await;
        }
        let browser = async {
            if let Some(browser) = &self.browser {
                browser.shutdown().await;
            }
        };
        tokio::join!(self.upstreams.shutdown(), self.learned.settle(), browser);
    }
}

/// `TZ` may also be the path of a zone's file, which a worker could not open.
fn time_zone() -> String {
    let variable = std::env::var("TZ").ok();
    let name = variable.as_deref().and_then(|zone| zone.trim_start_matches(':').rsplit("zoneinfo/").next());
    let name = name.filter(|name| !name.starts_with('/')).map(str::to_owned);
    name.or_else(|| iana_time_zone::get_timezone().ok()).unwrap_or_else(|| "UTC".into())
}

/// Gives how many waiting runs may keep their workers.
///
/// A worker takes two descriptors, and the usual soft limit is 1,024. Servers inherit the limit, and some programs close
/// every possible descriptor as they start, so it is raised only as far as needed.
fn allow_open_files(limits: &Limits) -> usize {
    const FOR_ALL_ELSE: u64 = 4096;
    let resident_runs = limits.max_waiting_runs.min(MAX_RESIDENT_RUNS);
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return resident_runs };
    let for_workers = 2 * (resident_runs + limits.max_running_cells) as u64;
    let wanted = (for_workers + FOR_ALL_ELSE).min(maximum.unwrap_or(u64::MAX)).max(current);
    let allowed = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).map_or(current, |()| wanted);
    // Half of the descriptors at most.
    resident_runs.min(allowed as usize / 4)
}
