//! Shares the limit on open files between workers, connections and all else, so that none starves another.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::config::Config;
use codecell_runs::run::MAX_IDLE_WORKERS;

const MAX_CONNECTIONS: usize = 16_384;
const PER_WORKER: usize = 2;
const PER_SERVER: usize = 4;
/// For the databases, the engine and the browser: the least that is kept, and what is asked for.
const LEAST_FOR_ALL_ELSE: usize = 48;
const FOR_ALL_ELSE: usize = 4096;
const LEAST_CONNECTIONS: usize = 8;

/// How many of each there is room for.
pub(crate) struct Shares {
    pub limit: usize,
    /// Of waiting runs.
    pub idle_workers: usize,
    pub running_cells: usize,
    pub connections: usize,
}

impl Shares {
    pub fn of_host(config: &Config) -> Self {
        Self::allow(config, 0)
    }

    pub fn of_listener(config: &Config) -> Self {
        Self::allow(config, MAX_CONNECTIONS)
    }

    fn allow(Config { limits, servers, .. }: &Config, connections: usize) -> Self {
        let idle_workers = limits.max_waiting_runs.min(MAX_IDLE_WORKERS);
        let (for_running, for_servers) = (PER_WORKER * limits.max_running_cells, PER_SERVER * servers.len());
        let workers_and_more = PER_WORKER * idle_workers + for_running + for_running / 2;
        let limit = raise_to(workers_and_more + for_servers + connections + FOR_ALL_ELSE);
        // Half of the descriptors at most.
        let idle_workers = idle_workers.min(limit / 2 / PER_WORKER);
        let for_all_else = (limit / 8).clamp(LEAST_FOR_ALL_ELSE, FOR_ALL_ELSE / 2) + for_servers;
        let left = limit.saturating_sub(PER_WORKER * idle_workers + for_all_else);
        // Connections get at least a third of what is left.
        let running_cells = limits.max_running_cells.min((left - left / 3) / PER_WORKER).max(1);
        let connections = left.saturating_sub(PER_WORKER * running_cells).clamp(LEAST_CONNECTIONS, MAX_CONNECTIONS);
        Self { limit, idle_workers, running_cells, connections }
    }
}

/// Gives the limit as it then is.
///
/// The usual soft limit is 1,024. Servers inherit the limit, and some programs close every possible descriptor as they
/// start, so it is raised only as far as needed.
fn raise_to(wanted: usize) -> usize {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return usize::MAX };
    // A system may refuse less than its hard limit, as macOS does, so smaller steps are tried too.
    let mut wanted = (wanted as u64).min(maximum.unwrap_or(u64::MAX));
    while wanted > current && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_err() {
        wanted /= 2;
    }
    wanted.max(current) as usize
}
