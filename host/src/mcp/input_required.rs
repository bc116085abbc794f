//! Questions as MCP 2026-07-28 asks them: a result holds them, and the client repeats its request with the answers.
//!
//! The state that goes with them is a random key to a table of the client's own, and is good for one use.

use std::collections::BTreeMap;

use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use rmcp::{
    ErrorData,
    model::{CallToolRequestParams, InputRequiredResult},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use codecell_runs::{result::Question, run::Answers, storage::Postgres};

/// Past this the oldest state lapses. Its run still waits.
const MAX_OPEN: usize = 4096;
/// Clients give up on a request after about ten rounds, and the model would not learn the run's id.
const MAX_ROUNDS: u32 = 8;

/// The questions that one client has been sent, by run.
#[derive(Default)]
pub(super) struct OpenQuestions {
    here: Mutex<LinkedHashMap<Uuid, (String, Asked)>>,
    /// With the token's name, for a client whose next request any host may get.
    shared: Option<(Postgres, String)>,
}

#[derive(Serialize, Deserialize)]
struct Asked {
    question_ids: Vec<String>,
    exchange: Exchange,
}

/// One call by the model, over all of its rounds.
#[derive(Serialize, Deserialize)]
pub(super) struct Exchange {
    request: [u8; 32],
    rounds: u32,
    /// From earlier rounds, for the result that the model gets.
    pub warnings: Vec<String>,
}

impl Exchange {
    pub fn new(request: &CallToolRequestParams) -> Self {
        let mut call = json!([request.name, request.arguments]);
        call.sort_all_objects();
        Self { request: Sha256::digest(call.to_string()).into(), rounds: 0, warnings: Vec::new() }
    }

    pub fn may_ask(&self) -> bool {
        self.rounds < MAX_ROUNDS
    }
}

impl OpenQuestions {
    pub fn new(shared: Option<(Postgres, String)>) -> Self {
        Self { here: Mutex::default(), shared }
    }

    /// Only this is kept and compared, so neither the database nor the time of a comparison tells of the key.
    fn digest(&self, key: &str, exchange: &Exchange) -> String {
        let token = self.shared.as_ref().map(|(_, token)| token);
        format!("{:x}", Sha256::digest(json!([token, key, exchange.request]).to_string()))
    }

    pub async fn ask(
        &self,
        run_id: &str,
        questions: Vec<Question>,
        exchange: Exchange,
    ) -> Result<InputRequiredResult, ErrorData> {
        let (run, key) = (Uuid::try_parse(run_id).unwrap_or_default(), Uuid::new_v4().simple().to_string());
        let question_ids = questions.iter().map(|question| question.id.clone()).collect();
        let request = |Question { id, form }| (id, json!({ "method": "elicitation/create", "params": form }));
        let requests =
            serde_json::from_value(Value::Object(questions.into_iter().map(request).collect())).map_err(|error| {
                ErrorData::internal_error(format!("A question cannot be sent: {error}. {}", advice(run)), None)
            })?;
        let digest = self.digest(&key, &exchange);
        let asked = Asked { question_ids, exchange: Exchange { rounds: exchange.rounds + 1, ..exchange } };
        let is_stored = match &self.shared {
            Some((database, _)) => {
                database.keep_request_state(run, digest.clone(), json!(asked).to_string()).await.is_ok()
            }
            None => false,
        };
        let mut open = self.here.lock();
        open.remove(&run);
        open.extend((!is_stored).then_some((run, (digest, asked))));
        if open.len() > MAX_OPEN {
            open.pop_front();
        }
        Ok(InputRequiredResult::new(Some(requests), Some(format!("{run}.{key}"))))
    }

    /// Spends the state of a repeated request. It gives the run, and the answers to what was asked.
    pub async fn resume(
        &self,
        state: &str,
        repeated: &Exchange,
        mut responses: BTreeMap<String, Value>,
    ) -> Result<(Uuid, Answers, Exchange), ErrorData> {
        let parsed = state.split_once('.').and_then(|(run, key)| Uuid::try_parse(run).ok().zip(Some(key)));
        let refusal = || {
            let cause = "requestState has been used, has lapsed, or was not given to this client for this request";
            let advice = parsed.map_or("Send the request without it.".into(), |(run, _)| advice(run));
            ErrorData::invalid_params(format!("Nothing was approved: {cause}. {advice}"), None)
        };
        let (run, key) = parsed.ok_or_else(refusal)?;
        let digest = self.digest(key, repeated);
        let here = {
            let mut open = self.here.lock();
            open.get(&run).is_some_and(|(kept, _)| *kept == digest).then(|| open.remove(&run)).flatten()
        };
        let asked = match (here, &self.shared) {
            (Some((_, asked)), _) => Some(asked),
            (None, Some((database, _))) => {
                let failed = |error| {
                    ErrorData::internal_error(format!("Nothing was approved, because {error}. {}", advice(run)), None)
                };
                let state = database.spend_request_state(run, digest).await.map_err(failed)?;
                state.and_then(|json| serde_json::from_str::<Asked>(&json).ok())
            }
            (None, None) => None,
        };
        let asked = asked.ok_or_else(refusal)?;
        let answers = asked.question_ids.iter().filter_map(|id| responses.remove_entry(id)).collect();
        Ok((run, answers, asked.exchange))
    }
}

pub(super) fn advice(run: Uuid) -> String {
    format!("The cell has begun, so do not exec it again: call wait with runId \"{run}\".")
}
