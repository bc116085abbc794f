//! Asks the client's user to approve a call.

use std::sync::Arc;

use rmcp::{
    Peer, RoleServer,
    model::{ElicitRequestParams, ElicitationAction},
    service::ElicitationMode,
};
use serde_json::json;

use codecell_runs::{machine::Verdict, run::Approver};
use codecell_tools::text::printable;

/// Nothing, unless the client offers elicitation.
pub(super) fn approver(peer: &Peer<RoleServer>) -> Option<Approver> {
    let peer = Some(peer).filter(|peer| peer.supported_elicitation_modes().contains(&ElicitationMode::Form))?.clone();
    Some(Arc::new(move |call| {
        let (tool, input, what) = (&call.tool, &call.input, call.describe().map(|words| format!(" ({words})")));
        let what = what.unwrap_or_default();
        let message =
            printable(&format!("Allow this call of {tool}{what}? It has exactly these arguments:\n\n{input}"));
        let form =
            json!({ "mode": "form", "message": message, "requestedSchema": { "type": "object", "properties": {} } });
        let peer = peer.clone();
        Box::pin(async move {
            let form: ElicitRequestParams = serde_json::from_value(form).ok()?;
            let answer = peer.create_elicitation(form).await;
            match answer
                .inspect_err(|error| tracing::warn!("the client could not ask for approval: {error}"))
                .ok()?
                .action
            {
                ElicitationAction::Accept => Some(Verdict::Approved),
                ElicitationAction::Decline => Some(Verdict::Refused),
                _ => None,
            }
        })
    }))
}
