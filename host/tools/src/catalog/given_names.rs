//! The global names that have been given, so that none passes to another tool, in this process or a later one.

use std::{
    collections::HashSet,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize};

use super::{Catalog, Source, globals, names};
use crate::state_file;
use crate::tool::{Bindings, ToolId};

/// The number is the version of the format, so that other versions of codecell keep files of their own.
const FILE_NAME: &str = "tool-names-1.json";
const LOCK_WAIT: Duration = Duration::from_secs(2);
/// Beyond this many, the records of configuration files that no longer exist are deleted.
const SPARE_RECORDS: usize = 32;

pub struct GivenNames {
    names: Bindings,
    /// Absent if names last only as long as the process.
    file: Option<PathBuf>,
    configuration: Option<String>,
    /// The global servers, in the order of the configuration.
    servers: Vec<String>,
    has_saved: bool,
}

/// The names of one configuration. The file is a list of these, the most recently changed last.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    configuration: Option<String>,
    servers: Vec<String>,
    names: Bindings,
}

impl GivenNames {
    /// Touches no file yet. With fewer than two global servers it never does, since no two servers can clash.
    pub fn new(state_dir: Option<&Path>, configuration: Option<&Path>, global_servers: Vec<String>) -> Self {
        let absolute = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let file = state_dir.filter(|_| global_servers.len() > 1).map(|folder| folder.join(FILE_NAME));
        Self {
            names: Bindings::new(),
            configuration: file.as_ref().and(configuration).map(|path| absolute(path).to_string_lossy().into()),
            file,
            servers: global_servers,
            has_saved: false,
        }
    }

    /// A catalog whose new names bind nobody, for the time in which servers are still starting.
    pub fn provisional_catalog(&self, sources: Vec<Source>) -> Catalog {
        let mut names = self.names.clone();
        // Whatever is wrong with the file is reported when names are given for good.
        let records = self.file.as_deref().and_then(|file| read(file).ok()).unwrap_or_default();
        merge(&mut names, self.recorded(&records, &globals::ids(&sources)));
        Catalog::with_names(sources, &names)
    }

    /// A catalog whose global tools keep their names from now on.
    pub fn catalog(&mut self, sources: Vec<Source>) -> Catalog {
        let listed = globals::ids(&sources);
        let named: HashSet<&ToolId> = self.names.values().collect();
        let is_saved = self.has_saved && listed.iter().all(|id| named.contains(id));
        let Some(file) = self.file.clone().filter(|_| !is_saved) else { return self.give(sources) };

        // It is held from the reading to the writing, so that two processes never give one name to two tools.
        let lock = lock(&file);
        let records = read(&file).or_else(|error| {
            if error.kind() != io::ErrorKind::InvalidData {
                return Err(error);
            }
            tracing::warn!(
                "{} is damaged ({error}), so the tools are named anew. Check with `codecell tools` that the names in \
                 your cells and in `policy` mean the tools that you expect",
                file.display()
            );
            Ok(Vec::new())
        });
        let recorded = self.recorded(records.as_deref().unwrap_or_default(), &listed);
        merge(&mut self.names, recorded);
        let catalog = self.give(sources);
        match lock.and_then(|_lock| self.save(&file, records?)) {
            Ok(()) => self.has_saved = true,
            Err(error) => tracing::warn!(
                "cannot keep the tools' names in {}: {error}. The next launch may name them otherwise. Check stateDir.",
                file.display()
            ),
        }
        catalog
    }

    fn give(&mut self, sources: Vec<Source>) -> Catalog {
        let catalog = Catalog::with_names(sources, &self.names);
        self.names.extend(catalog.globals().map(|entry| (entry.callable_name.clone(), entry.id.clone())));
        catalog
    }

    fn is_own(&self, record: &Record) -> bool {
        record.configuration == self.configuration && (self.configuration.is_some() || record.servers == self.servers)
    }

    /// The recorded names whose holders are still configured.
    fn recorded(&self, records: &[Record], listed: &[ToolId]) -> Bindings {
        let own = records.iter().find(|record| self.is_own(record));
        let record = own.or_else(|| self.closest(records));
        let mut names = record.map(|record| record.names.clone()).unwrap_or_default();
        names.retain(|name, id| {
            let is_configured =
                id.server.as_ref().map_or_else(|| listed.contains(id), |name| self.servers.contains(name));
            is_configured && names::is_identifier(name) && !names::is_reserved(name)
        });
        names
    }

    /// What a new configuration file was most likely made from: the same servers in any order, or with some added or
    /// with some removed. The latest wins a tie.
    fn closest<'a>(&self, records: &'a [Record]) -> Option<&'a Record> {
        let includes = |all: &[String], some: &[String]| some.iter().all(|server| all.contains(server));
        (records.iter().rev())
            .filter(|record| includes(&record.servers, &self.servers) || includes(&self.servers, &record.servers))
            .min_by_key(|record| record.servers.len().abs_diff(self.servers.len()))
    }

    fn save(&self, file: &Path, mut records: Vec<Record>) -> io::Result<()> {
        let earlier = records.iter().position(|record| self.is_own(record)).map(|position| records.remove(position));
        let mut record = match &earlier {
            // A later launch may have read a newer configuration, so only the first save frees names.
            Some(earlier) if self.has_saved => earlier.clone(),
            _ => Record {
                configuration: self.configuration.clone(),
                servers: self.servers.clone(),
                names: Bindings::new(),
            },
        };
        merge(&mut record.names, self.names.clone());
        if earlier.as_ref() == Some(&record) {
            return Ok(());
        }
        if records.len() >= SPARE_RECORDS {
            records.retain(|record| record.configuration.as_ref().is_none_or(|path| Path::new(path).exists()));
        }
        records.push(record);
        state_file::write(file, &records)
    }
}

/// Adds each of `more` whose name and tool are both free.
fn merge(names: &mut Bindings, more: Bindings) {
    let mut named: HashSet<ToolId> = names.values().cloned().collect();
    for (name, id) in more {
        if !names.contains_key(&name) && named.insert(id.clone()) {
            names.insert(name, id);
        }
    }
}

fn read(file: &Path) -> io::Result<Vec<Record>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        bytes => serde_json::from_slice(&bytes?).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}

/// The wait is bounded, because the holder may be a process that has been stopped.
fn lock(file: &Path) -> io::Result<File> {
    state_file::make_folder_of(file)?;
    let lock = File::options().append(true).create(true).mode(0o600).open(file.with_extension("lock"))?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
            Err(TryLockError::WouldBlock) => return Err(io::Error::other("another process keeps it locked")),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}
