//! Which program runs the cells, and the templates for cells that are played back.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use codecell_runtime::{Launch, Pool, WorkerMode, protocol::Setup};
use hashlink::LruCache;
use parking_lot::Mutex;

const MAX_PLAYBACK_TEMPLATES: usize = 8;
const NO_CATALOG: &str = r#"{"tools":[],"servers":[]}"#;

static IS_OWN_ENGINE: AtomicBool = AtomicBool::new(false);

/// Lets this program serve as the engine for its own cells. Call it first in `main`, before any thread starts.
///
/// Cells run in other processes. When codecell starts the program as one of those, this does not return.
pub fn init() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == codecell_runtime::ENGINE_ARGUMENT) {
        codecell_runtime::serve();
    }
    IS_OWN_ENGINE.store(true, Ordering::Relaxed);
}

pub fn launch(program: Option<PathBuf>, workers: WorkerMode) -> Launch {
    let installed = || which::which("codecell").unwrap_or_else(|_| "codecell".into());
    let program = program.or_else(|| (!IS_OWN_ENGINE.load(Ordering::Relaxed)).then(installed));
    // The engine starts in `/`.
    Launch { program: program.map(|program| std::path::absolute(&program).unwrap_or(program)), workers }
}

/// A template with no catalog for each memory limit, zone and locale, the latest few of which are kept.
pub struct PlaybackPools {
    launch: Launch,
    pools: Mutex<LruCache<(usize, String, String), Arc<Pool>>>,
}

impl PlaybackPools {
    pub fn new(launch: Launch) -> Self {
        Self { launch, pools: Mutex::new(LruCache::new(MAX_PLAYBACK_TEMPLATES)) }
    }

    pub fn of(&self, Setup { memory_bytes, time_zone, locale, .. }: &Setup) -> Arc<Pool> {
        let (key, mut pools) = ((*memory_bytes, time_zone.clone(), locale.clone()), self.pools.lock());
        if let Some(pool) = pools.get(&key) {
            return pool.clone();
        }
        let (memory_bytes, time_zone, locale) = key.clone();
        let setup = Setup { manifest: NO_CATALOG.into(), memory_bytes, time_zone, locale };
        let pool = Arc::new(Pool::new(self.launch.clone(), &setup));
        pools.insert(key, pool.clone());
        pool
    }
}
