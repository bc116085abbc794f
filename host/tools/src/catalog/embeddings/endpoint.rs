//! Asks an OpenAI-compatible endpoint for vectors.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    http_client::{self, root_cause},
    text::{prefix_within, printable},
};

/// A local server may have to load its model first.
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 16 << 20;
const MAX_QUOTED_BYTES: usize = 300;

pub(super) struct Failure {
    /// Goes on from the words `search.embeddings`.
    pub reason: String,
    /// Whether fewer or shorter texts may be accepted.
    pub may_be_too_large: bool,
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self { reason, may_be_too_large: false }
    }
}

/// Of length 1.
pub(super) type Vector = Box<[f32]>;

/// An OpenAI-compatible endpoint, whose ranking is fused with the ranking by words.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "an object with `baseUrl` and `model`")]
pub struct EmbeddingSettings {
    /// The address before `/embeddings`, such as `http://localhost:11434/v1`.
    pub base_url: String,
    /// The model's name there.
    pub model: String,
    /// The environment variable that holds the key, if one is needed.
    pub api_key_env: Option<String>,
}

pub(super) struct Endpoint {
    settings: EmbeddingSettings,
    client: Result<reqwest::Client, String>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(settings: EmbeddingSettings) -> Self {
        let client = http_client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build();
        Self { settings, client: client.map_err(|error| format!("has no HTTP client: {}", root_cause(error))) }
    }

    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Vector>, Failure> {
        let EmbeddingSettings { base_url, model, api_key_env } = &self.settings;
        let url = format!("{}/embeddings", base_url.trim_end_matches('/'));
        let mut request = self.client.clone()?.post(url).json(&json!({ "model": model, "input": texts }));
        let read_key = |name| std::env::var(name).map_err(|_| format!("needs ${name}, which is not set"));
        let key = api_key_env.as_ref().map(read_key).transpose()?;
        let key = key.as_deref().map(str::trim);
        if let Some(key) = key {
            request = request.bearer_auth(key);
        }
        let unreachable = |error| format!("cannot be reached: {}", root_cause(error));
        let mut response = request.send().await.map_err(unreachable)?;
        let (status, mut body) = (response.status(), Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(format!("answered with over {} MiB", MAX_REPLY_BYTES >> 20).into());
            }
        }
        if !status.is_success() {
            let (status, quoted) = (status.as_u16(), quote(&body, key));
            return Err(Failure {
                reason: format!("answered HTTP {status}{quoted}; check its baseUrl, model and key"),
                may_be_too_large: matches!(status, 400 | 413 | 422),
            });
        }
        let items = serde_json::from_slice(&body).ok().map(|Reply { mut data }| {
            data.sort_by_key(|item| item.index);
            data
        });
        let vectors = items.and_then(|items| items.into_iter().map(|item| normal(item.embedding)).collect());
        let vectors = vectors.filter(|vectors: &Vec<_>| vectors.len() == texts.len());
        vectors.ok_or_else(|| format!("did not answer with one vector for each text{}", quote(&body, key)).into())
    }
}

/// The key is hidden before the cut, which could leave a part of it.
fn quote(body: &[u8], key: Option<&str>) -> String {
    let mut text = String::from_utf8_lossy(body).trim().to_owned();
    if let Some(key) = key.filter(|key| !key.is_empty()) {
        text = text.replace(key, "$KEY");
    }
    let start = prefix_within(&text, MAX_QUOTED_BYTES);
    let cut = if start.len() < text.len() { "…" } else { "" };
    if text.is_empty() { text } else { format!(" ({}{cut})", printable(start).replace('\n', " ")) }
}

fn normal(vector: Vec<f32>) -> Option<Vector> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    (length.is_finite() && !vector.is_empty()).then(|| vector.iter().map(|value| value / length.max(1e-12)).collect())
}
