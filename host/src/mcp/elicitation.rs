//! Chooses how a request's client can put a question to its user.

use std::sync::Arc;

use rmcp::{
    Peer, RoleServer,
    model::{ElicitRequestParams, ProtocolVersion},
    service::RequestContext,
};
use serde_json::{Value, json};

use codecell_runs::{result::Question, run::Asking};

pub(super) fn asking(context: &RequestContext<RoleServer>) -> Asking {
    let offer = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    if !offer.is_some_and(|offer| offer.supports_form()) {
        return Asking::Nobody;
    }
    // From this revision on, a server sends no requests.
    if context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str()) {
        return Asking::InResult;
    }
    let peer = context.peer.clone();
    Asking::DuringCall(Arc::new(move |question| Box::pin(ask(peer.clone(), question))))
}

async fn ask(peer: Peer<RoleServer>, question: Question) -> Option<Value> {
    let form: ElicitRequestParams = serde_json::from_value(question.form).ok()?;
    let answer = peer.create_elicitation(form).await;
    answer
        .inspect_err(|error| tracing::warn!("the client could not ask its user: {error}"))
        .ok()
        .map(|answer| json!(answer))
}
