//! The `judge` action: what blocks a page, without the page's text reaching the caller.

use serde_json::json;

use crate::error::Result;
use crate::tabs::{Details, Tab};
use crate::text::Text;
use crate::untrusted;

const MAX_CHARS: usize = 6000;

pub(crate) async fn judge(tab: &Tab) -> Result<Details> {
    let body = Text::body(MAX_CHARS).whole(tab).await?;
    let observed = untrusted::cut(&body, MAX_CHARS);
    let reason = if observed.trim().is_empty() { "empty-observation" } else { "not-configured" };
    let observation = json!({ "chars": untrusted::units(observed), "truncated": observed.len() < body.len() });
    let judgment = json!({ "status": "unavailable", "reason": reason });
    Ok(Details::from_iter([("observation".into(), observation), ("judgment".into(), judgment)]))
}
