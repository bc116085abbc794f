//! The `judge` action: what blocks a page, without the page's text reaching the caller.

mod answers;
mod provider;

use codecell_js::strings::clip_utf16;
use serde_json::{Value, json};

use crate::error::Result;
use crate::page::{Details, Page};
use crate::secrets::Secrets;
use crate::text::Text;
use crate::untrusted;
pub use provider::Provider;

const MAX_CHARS: usize = 6000;

const QUESTIONS: [(&str, &str); 8] = [
    ("loading", "Is the main content still loading?"),
    ("empty_results", "Does the page say that a search or a list has no results?"),
    ("login_wall", "Must the visitor sign in to reach the content?"),
    ("consent_wall", "Does a cookie or consent prompt stand before the content?"),
    ("bot_challenge", "Is there a CAPTCHA or another check that the visitor is human?"),
    ("paywall", "Must the visitor pay or subscribe to reach the content?"),
    ("error_page", "Is an error shown in place of the content?"),
    ("unsupported_browser", "Does the page refuse this browser, or ask for a feature that it lacks?"),
];

pub(crate) async fn judge(page: &Page, provider: Option<&Provider>, secrets: &Secrets) -> Result<Details> {
    let body = secrets.redacted(Text::body(MAX_CHARS).whole(page).await?);
    let observed = clip_utf16(&body, MAX_CHARS);
    let judgment = match provider {
        _ if observed.trim().is_empty() => unavailable("empty-observation"),
        None => unavailable("not-configured"),
        Some(provider) => Box::pin(provider.ask(&untrusted::details("text", None, observed)["text"])).await?,
    };
    let observation = json!({ "chars": untrusted::units(observed), "truncated": observed.len() < body.len() });
    Ok(Details::from_iter([("observation".into(), observation), ("judgment".into(), judgment)]))
}

fn unavailable(reason: &str) -> Value {
    json!({ "status": "unavailable", "reason": reason })
}
