//! Asks an OpenAI-compatible endpoint for vectors.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::http_client::{self, root_cause};

/// A local server may have to load its model first.
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 16 << 20;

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

    /// An error goes on from the words `search.embeddings`.
    pub async fn embed(&self, texts: &[&str]) -> Result<Vec<Vector>, String> {
        let EmbeddingSettings { base_url, model, api_key_env } = &self.settings;
        let url = format!("{}/embeddings", base_url.trim_end_matches('/'));
        let mut request = self.client.as_ref()?.post(url).json(&json!({ "model": model, "input": texts }));
        if let Some(name) = api_key_env {
            request = request
                .bearer_auth(std::env::var(name).map_err(|_| format!("needs ${name}, which is not set"))?.trim());
        }
        let unreachable = |error| format!("cannot be reached: {}", root_cause(error));
        let mut response = request.send().await.map_err(unreachable)?;
        if !response.status().is_success() {
            return Err(format!("answered HTTP {}; check its baseUrl, model and key", response.status().as_u16()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(format!("answered with over {} MiB", MAX_REPLY_BYTES >> 20));
            }
        }
        let items = serde_json::from_slice(&body).ok().map(|Reply { mut data }| {
            data.sort_by_key(|item| item.index);
            data
        });
        let vectors = items.and_then(|items| items.into_iter().map(|item| normal(item.embedding)).collect());
        let vectors = vectors.filter(|vectors: &Vec<_>| vectors.len() == texts.len());
        vectors.ok_or_else(|| "did not answer with one vector for each text".into())
    }
}

fn normal(vector: Vec<f32>) -> Option<Vector> {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    (length.is_finite() && !vector.is_empty()).then(|| vector.iter().map(|value| value / length.max(1e-12)).collect())
}
