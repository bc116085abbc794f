//! The shapes of the results of tools that declare none. A call only sets a copy aside: it is parsed later, on another
//! thread or when someone asks.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::{Catalog, CatalogTool, shape::Shape};
use crate::{state_file, tool::Json};

/// The number is the version of the format, so that other versions of codecell keep files of their own.
const FILE_NAME: &str = "result-shapes-1.json";
const MAX_TOOLS: usize = 1000;
const DELAY: Duration = Duration::from_millis(500);
const MAX_WAITING_BYTES: usize = 16 << 20;
/// The cost of parsing a result is 1, and 1 more for each of these.
const BYTES_PER_COST: usize = 16 << 10;
/// The most cost that one tool may have waiting. Sampling also backs off by it: for each such cost of samples that
/// left the shape unchanged, one more call is skipped between samples, up to `MAX_SKIPPED_CALLS`.
const BATCH_COST: usize = 32;
const MAX_SKIPPED_CALLS: usize = 63;

/// By tool, the most recently changed last.
type Shapes = Vec<(String, Shape)>;

#[derive(Default)]
pub struct LearnedShapes {
    file: Option<PathBuf>,
    /// The only lock that a call takes. It is never held while parsing or writing.
    inbox: Mutex<Inbox>,
    known: Mutex<Known>,
    saving: Mutex<()>,
}

#[derive(Default)]
struct Inbox {
    samples: Vec<(Arc<CatalogTool>, Json)>,
    bytes: usize,
    sampling: HashMap<String, Sampling>,
    is_scheduled: bool,
}

#[derive(Default)]
struct Sampling {
    waiting_cost: usize,
    unchanged_cost: usize,
    calls_to_skip: usize,
}

#[derive(Default)]
struct Known {
    /// Absent until the file has been read.
    shapes: Option<Shapes>,
    revision: u64,
    saved_revision: u64,
}

impl LearnedShapes {
    /// Touches no file yet. Without a folder, shapes last as long as the process.
    pub fn new(state_dir: Option<&Path>) -> Arc<Self> {
        Arc::new(Self { file: state_dir.map(|folder| folder.join(FILE_NAME)), ..Self::default() })
    }

    /// Learns from the results that are waiting, and writes the file if a shape has changed.
    pub async fn flush(self: &Arc<Self>) {
        let learned = self.clone();
        let _ = tokio::task::spawn_blocking(move || learned.save()).await;
    }

    fn observe(self: &Arc<Self>, entry: &Arc<CatalogTool>, result: &RawValue) {
        let inbox = &mut *self.inbox.lock();
        let sampling = inbox.sampling.entry(entry.callable_name.clone()).or_default();
        if sampling.calls_to_skip > 0 {
            sampling.calls_to_skip -= 1;
            return;
        }
        if sampling.waiting_cost >= BATCH_COST || inbox.bytes + result.get().len() > MAX_WAITING_BYTES {
            return;
        }
        sampling.waiting_cost += cost(result);
        sampling.calls_to_skip = (sampling.unchanged_cost / BATCH_COST).min(MAX_SKIPPED_CALLS);
        inbox.bytes += result.get().len();
        inbox.samples.push((entry.clone(), result.to_owned()));
        if !std::mem::replace(&mut inbox.is_scheduled, true) {
            let learned = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(DELAY).await;
                learned.inbox.lock().is_scheduled = false;
                learned.flush().await;
            });
        }
    }

    /// What is known, counting every result that has been set aside.
    fn digest(&self) -> MutexGuard<'_, Known> {
        let mut known = self.known.lock();
        let samples = {
            let mut inbox = self.inbox.lock();
            inbox.bytes = 0;
            std::mem::take(&mut inbox.samples)
        };
        for (entry, result) in samples {
            let has_changed =
                widen(known.shapes.get_or_insert_with(|| self.read()), entry.shape_key(), Shape::of(&result));
            known.revision += u64::from(has_changed);
            let mut inbox = self.inbox.lock();
            let sampling = inbox.sampling.entry(entry.callable_name.clone()).or_default();
            sampling.waiting_cost -= cost(&result);
            sampling.unchanged_cost += cost(&result);
            if has_changed {
                (sampling.unchanged_cost, sampling.calls_to_skip) = (0, 0);
            }
        }
        known
    }

    fn hint(&self, entry: &CatalogTool) -> Option<String> {
        let mut known = self.digest();
        let shapes = known.shapes.get_or_insert_with(|| self.read());
        shapes.iter().find(|(key, _)| key == entry.shape_key()).map(|(_, shape)| shape.hint())
    }

    fn read(&self) -> Shapes {
        let Some(file) = &self.file else { return Shapes::new() };
        let Ok(bytes) = fs::read(file) else { return Shapes::new() };
        serde_json::from_slice(&bytes).unwrap_or_else(|error| {
            tracing::warn!("{} is damaged ({error}), so result types are learned anew", file.display());
            Shapes::new()
        })
    }

    fn save(&self) {
        let _one_at_a_time = self.saving.lock();
        let mut known = self.digest();
        let Some(file) = self.file.as_ref().filter(|_| known.revision != known.saved_revision) else { return };
        known.saved_revision = known.revision;
        let own = known.shapes.clone().unwrap_or_default();
        drop(known);
        // Another process may have learned something since the file was read.
        let mut shapes = self.read();
        for (key, shape) in own {
            widen(&mut shapes, &key, shape);
        }
        if let Err(error) = state_file::write(file, &shapes) {
            tracing::warn!("cannot keep learned result types in {}: {error}. Check stateDir.", file.display());
        }
    }
}

impl Catalog {
    /// Has the tools that say nothing of their results learn them.
    pub fn learning(mut self, learned: &Arc<LearnedShapes>) -> Self {
        for entry in &self.entries {
            if entry.definition.output_schema.is_none() && entry.manual().is_none() && entry.operation().is_none() {
                entry.learned.get_or_init(|| Arc::downgrade(learned));
            }
        }
        self.learned = Some(learned.clone());
        self
    }

    /// Changes whenever a shape does.
    pub(super) fn shapes_revision(&self) -> u64 {
        self.learned.as_ref().map_or(0, |learned| learned.digest().revision)
    }
}

impl CatalogTool {
    pub(super) fn observe(self: &Arc<Self>, result: &RawValue) {
        if let Some(learned) = self.learned.get().and_then(|learned| learned.upgrade()) {
            learned.observe(self, result);
        }
    }

    pub(super) fn observed_output(&self) -> Option<String> {
        self.learned.get()?.upgrade()?.hint(self)
    }

    /// Configurations share a state folder, and may give one callable name to different tools.
    fn shape_key(&self) -> &str {
        self.shape_key.get_or_init(|| {
            let digest = Sha256::digest(format!("{} {}", self.definition.name, self.definition.input_schema));
            format!("{} {:08x}", self.callable_name, u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
        })
    }
}

/// Returns whether the tool's shape has changed.
fn widen(shapes: &mut Shapes, key: &str, seen: Shape) -> bool {
    let position = shapes.iter().position(|(other, _)| other == key);
    let mut shape = position.map(|position| shapes[position].1.clone()).unwrap_or_default();
    shape.learn(seen);
    match position {
        Some(position) if shapes[position].1 == shape => return false,
        Some(position) => drop(shapes.remove(position)),
        None => drop(shapes.drain(..shapes.len().saturating_sub(MAX_TOOLS - 1))),
    }
    shapes.push((key.to_owned(), shape));
    true
}

fn cost(result: &RawValue) -> usize {
    1 + result.get().len() / BYTES_PER_COST
}
