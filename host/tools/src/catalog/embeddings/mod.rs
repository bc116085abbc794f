//! How near each tool is to a query in meaning, by a model that the user names.

mod endpoint;
mod vectors;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{
    task::{JoinHandle, spawn_blocking},
    time::{Instant, timeout, timeout_at},
};

pub use self::endpoint::EmbeddingSettings;
use self::{
    endpoint::{Endpoint, Vector},
    vectors::Vectors,
};
use crate::text::prefix_within;

/// The number is the version of the format.
const FOLDER: &str = "tool-vectors-1";
const BATCH: usize = 32;
/// An endpoint that refuses a text this short does not mind its length.
const MIN_TEXT_BYTES: usize = 8;
/// While this many queries are past their time, later searches do not wait behind them.
const MAX_OVERDUE: usize = 2;
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
/// For the query and the tools together, which is within a cell's usual `timeoutMs`.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(8);

pub struct Embeddings {
    endpoint: Endpoint,
    file: Option<PathBuf>,
    /// Absent until the file has been read.
    vectors: Mutex<Option<Vectors>>,
    /// Held while vectors are fetched.
    indexing: tokio::sync::Mutex<()>,
    /// Each is alive while a query's request is past its time.
    overdue: Mutex<Vec<Weak<()>>>,
}

impl Embeddings {
    /// Without a folder, vectors last as long as the process.
    pub fn new(settings: EmbeddingSettings, state_dir: Option<&Path>) -> Arc<Self> {
        let name = format!("{:x}.json", Sha256::digest(format!("{} {}", settings.base_url, settings.model)));
        Arc::new(Self {
            endpoint: Endpoint::new(settings),
            file: state_dir.map(|folder| folder.join(FOLDER).join(name)),
            vectors: Mutex::default(),
            indexing: Default::default(),
            overdue: Mutex::default(),
        })
    }

    /// Fetches the vectors that are missing, whether or not anybody waits.
    pub fn index(self: &Arc<Self>, texts: &Arc<[String]>) -> JoinHandle<Result<(), String>> {
        let (this, texts) = (self.clone(), texts.clone());
        tokio::spawn(async move { this.fetch_missing(&texts).await })
    }

    async fn fetch_missing(&self, texts: &[String]) -> Result<(), String> {
        let _turn = self.indexing.lock().await;
        if self.vectors.lock().is_none() {
            let file = self.file.clone();
            let read = spawn_blocking(move || file.map(|file| Vectors::read(&file))).await;
            *self.vectors.lock() = Some(read.ok().flatten().unwrap_or_default());
        }
        let missing = self.with_vectors(|vectors| {
            Vec::from_iter(BTreeSet::from_iter(
                texts.iter().map(String::as_str).filter(|text| vectors.get(text).is_none()),
            ))
        });
        let (mut rest, mut size, mut batches) = (&missing[..], BATCH, 0_usize);
        while !rest.is_empty() {
            let batch = &rest[..size.min(rest.len())];
            let fetched = match self.endpoint.embed(batch).await {
                Ok(fetched) => fetched,
                Err(failure) if !failure.may_be_too_large => return Err(failure.reason),
                Err(_) if batch.len() > 1 => {
                    size = batch.len() / 2;
                    continue;
                }
                Err(failure) => {
                    // The text was at fault, and not the size of the batch.
                    size = BATCH;
                    self.embed_start(batch[0], failure.reason).await?
                }
            };
            self.with_vectors(|vectors| {
                batch.iter().zip(fetched).for_each(|(text, vector)| vectors.insert(text, vector))
            });
            (rest, batches) = (&rest[batch.len()..], batches + 1);
            // A short-lived process adds to the work of the last, and the file is written few times.
            if batches.is_power_of_two() || rest.is_empty() {
                self.save(texts).await;
            }
        }
        Ok(())
    }

    /// Halves a text that the endpoint has refused, until it is accepted.
    async fn embed_start(&self, text: &str, refusal: String) -> Result<Vec<Vector>, String> {
        let mut start = text;
        while start.len() > MIN_TEXT_BYTES {
            start = prefix_within(start, start.len() / 2);
            match self.endpoint.embed(&[start]).await {
                Ok(fetched) => {
                    let (name, kept, all) =
                        (text.split_whitespace().next().unwrap_or_default(), start.len(), text.len());
                    tracing::warn!(
                        "search.embeddings refused the tool text that starts with {name:?}, so its meaning is taken \
                         from the first {kept} of {all} bytes. It {refusal}"
                    );
                    return Ok(fetched);
                }
                Err(failure) if failure.may_be_too_large => {}
                Err(failure) => return Err(failure.reason),
            }
        }
        Err(refusal)
    }

    fn with_vectors<T>(&self, work: impl FnOnce(&mut Vectors) -> T) -> T {
        work(self.vectors.lock().get_or_insert_default())
    }

    async fn save(&self, texts: &[String]) {
        self.with_vectors(|vectors| vectors.trim_to(texts));
        if let Some(file) = self.file.clone() {
            let copy = self.with_vectors(|vectors| vectors.clone());
            let _ = spawn_blocking(move || copy.write(&file)).await;
        }
    }

    async fn embed_query(self: &Arc<Self>, query: &str) -> Result<Vector, String> {
        let slow = || format!("did not answer within {} s", QUERY_TIMEOUT.as_secs());
        self.overdue.lock().retain(|request| request.strong_count() > 0);
        if self.overdue.lock().len() >= MAX_OVERDUE {
            return Err(format!("was not asked, because it {} to earlier queries, which are still open", slow()));
        }
        let (this, query, life) = (self.clone(), query.to_owned(), Arc::new(()));
        let request = Arc::downgrade(&life);
        let fetch = tokio::spawn(async move {
            let _life = life;
            this.endpoint.embed(&[&query]).await
        });
        let Ok(Ok(vectors)) = timeout(QUERY_TIMEOUT, fetch).await else {
            self.overdue.lock().push(request);
            return Err(slow());
        };
        self.overdue.lock().clear();
        Ok(vectors.map_err(|failure| failure.reason)?.remove(0))
    }

    /// One for each text. An error goes on from the words `search.embeddings`.
    pub(super) async fn similarities(self: &Arc<Self>, query: &str, texts: &Arc<[String]>) -> Result<Vec<f64>, String> {
        let deadline = Instant::now() + SEARCH_TIMEOUT;
        let query = self.embed_query(query).await?;
        let busy = || "is still reading the tools' descriptions".to_owned();
        timeout_at(deadline, self.index(texts)).await.ok().and_then(Result::ok).ok_or_else(busy)??;
        self.with_vectors(|vectors| {
            let similarity = |text: &String| {
                let vector = vectors.get(text).filter(|vector| vector.len() == query.len())?;
                Some(vector.iter().zip(&query).map(|(a, b)| a * b).sum::<f32>().into())
            };
            texts.iter().map(similarity).collect::<Option<_>>().ok_or_else(|| {
                *vectors = Vectors::default();
                "has another model under the same name, so the next search reads the tools again".into()
            })
        })
    }
}
