//! One request to an OpenAI-compatible chat endpoint. Only numbers are taken from its reply, which may echo the
//! page or the key.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::{QUESTIONS, answers, unavailable};
use crate::error::{Error, Result};

const MAX_TIMEOUT_MS: u64 = 30_000;
const MAX_REPLY_BYTES: usize = 8 << 20;

/// `browser.decision`. docs/reference/browser-settings.md describes each key.
#[derive(Debug, Clone, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    base_url: String,
    model: String,
    api_key_env: Option<String>,
    enabled: Option<bool>,
    timeout_ms: Option<u64>,
    logprobs: Option<bool>,
}

impl Provider {
    /// The `judgment` on a page's wrapped text.
    pub(super) async fn ask(&self, page: &Value) -> Result<Value> {
        if self.enabled == Some(false) {
            return Ok(unavailable("disabled"));
        }
        let mut request = client()?.post(self.endpoint()?).json(&self.question(page));
        if let Some(name) = &self.api_key_env {
            let key = std::env::var(name).unwrap_or_default();
            if key.trim().is_empty() {
                // The name is left out, since people paste the key itself there.
                tracing::warn!("`judge` has no key: set the variable that `browser.decision.apiKeyEnv` names");
                return Ok(unavailable("not-configured"));
            }
            request = request.bearer_auth(key.trim());
        }
        let limit = Duration::from_millis(self.timeout_ms.unwrap_or(MAX_TIMEOUT_MS).min(MAX_TIMEOUT_MS));
        tokio::time::timeout(limit, self.exchange(request)).await.unwrap_or_else(|_| Ok(unavailable("deadline")))
    }

    fn endpoint(&self) -> Result<Url> {
        let url = Url::parse(&self.base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| {
            Error::new("`browser.decision.baseUrl` must be an http or https address, such as http://localhost:8080/v1.")
        })?;
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
        Ok(url)
    }

    fn question(&self, page: &Value) -> Value {
        let questions = QUESTIONS.map(|(name, question)| format!("{name}: {question}")).join("\n");
        let instructions = format!(
            "You are given the text of a web page. Answer each question about it. Several may hold.\n\n{questions}\n\n\
             Reply with one JSON object and nothing else. It has each name above as a key, with the value \
             {{\"answer\": \"yes\" or \"no\", \"probability\": the probability of yes, from 0 to 1}}."
        );
        let messages = json!([{ "role": "system", "content": instructions }, { "role": "user", "content": page }]);
        let mut body = json!({ "model": self.model, "messages": messages });
        if self.logprobs != Some(false) {
            body["logprobs"] = true.into();
            body["top_logprobs"] = 5.into();
        }
        body
    }

    async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<Value> {
        let mut response = request.send().await.map_err(|error| failed_exchange(&error))?;
        match response.status().as_u16() {
            200..=299 => {}
            408 | 504 => return Ok(unavailable("deadline")),
            429 | 500..=599 => return Ok(unavailable("overloaded")),
            400 | 413 | 415 | 422 => return Ok(unavailable("unsupported-input")),
            403 if self.logprobs != Some(false) => {
                let what = "refused the key, or allows this model no log probabilities (HTTP 403)";
                return Err(fault(what, "apiKeyEnv`, or set `logprobs: false"));
            }
            status @ (401 | 403) => return Err(fault(&format!("refused the key (HTTP {status})"), "apiKeyEnv")),
            status => return Err(fault(&format!("answered HTTP {status}"), "baseUrl` and `model")),
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| failed_exchange(&error))? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(fault(&format!("sent over {} MiB", MAX_REPLY_BYTES >> 20), "baseUrl"));
            }
            body.extend_from_slice(&chunk);
        }
        let reply: Value = serde_json::from_slice(&body).map_err(|_| fault("did not send JSON", "baseUrl"))?;
        let answers = answers::read(&reply["choices"][0])
            .map_err(|name| fault(&format!("gave no probability for `{name}`"), "model"))?;
        let mut result = json!({ "model": self.model, "answers": answers });
        let count = |name: &str| Some((name.to_owned(), reply["usage"][name].as_u64()?.into()));
        let usage: Map<_, _> =
            ["prompt_tokens", "completion_tokens", "total_tokens"].into_iter().filter_map(count).collect();
        if !usage.is_empty() {
            result["usage"] = usage.into();
        }
        Ok(json!({ "status": "ok", "result": result }))
    }
}

fn client() -> Result<reqwest::Client> {
    crate::tls::install_provider();
    let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    builder.build().map_err(|error| {
        Error::new(format!("`judge` could not set up TLS: {error}. Install the system's CA certificates."))
    })
}

fn failed_exchange(error: &reqwest::Error) -> Error {
    if error.is_builder() {
        fault("cannot be sent this key, which has a control character", "apiKeyEnv")
    } else if error.is_connect() {
        fault("could not be reached, or its certificate is not trusted", "baseUrl")
    } else {
        fault("broke off its reply", "baseUrl")
    }
}

fn fault(what: &str, setting: &str) -> Error {
    Error::new(format!("The provider of `judge` {what}. Check `{setting}` in `browser.decision`."))
}
