//! The `text` action: what a part of a page says, as it is rendered.

use std::time::Duration;

use codecell_js::page;
use codecell_js::strings::clip_utf16;
use futures::future::{try_join, try_join_all};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use crate::args::Args;
use crate::element::{Element, World};
use crate::error::{Error, Result, within};
use crate::page::{Details, Frame, LoadState, Page};
use crate::{closed_roots, untrusted};

const MAX_CHARS: u64 = 40_000;
/// Without a selector, the first of these that the page has. An SVG or XML document has no body.
const DEFAULT_SCOPES: &[&str] = &["article", "main", "body", ":root"];
/// How long a page that is still arriving, or a selector with no match yet, is waited for.
const APPEAR_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_PAUSE: Duration = Duration::from_millis(50);

pub(crate) struct Text<'a> {
    selector: Option<&'a str>,
    max_chars: usize,
    timeout: Duration,
}

impl<'a> Text<'a> {
    pub fn parse(args: Args<'a>) -> Result<Self> {
        Ok(Self {
            selector: args.string("selector")?,
            max_chars: args.integer("maxChars", 1..=u64::MAX)?.unwrap_or(MAX_CHARS).min(MAX_CHARS) as usize,
            timeout: args.timeout(20_000, 1000..=120_000)?,
        })
    }

    pub fn body(max_chars: usize) -> Self {
        Self { selector: Some("body, :root:not(html)"), max_chars, timeout: Duration::from_secs(20) }
    }

    /// Longer than `max_chars` if there was more.
    pub async fn whole(&self, page: &Page) -> Result<String> {
        within(self.timeout, self.read_when_there(page)).await
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let read = self.whole(page).await?;
        let whole = untrusted::defuse(&read);
        let text = clip_utf16(&whole, self.max_chars);
        let truncated = text.len() < whole.len() || untrusted::units(&read) > self.max_chars;
        let notice = format!("Cut at {} characters. Use `selector` to read another part.", self.max_chars);
        let mut details = untrusted::details("text", truncated.then_some(&notice), text);
        details.insert("truncated".into(), truncated.into());
        Ok(details)
    }

    async fn read_when_there(&self, page: &Page) -> Result<String> {
        let limit = APPEAR_TIMEOUT.min(self.timeout / 2);
        let give_up = Instant::now() + limit;
        loop {
            // `open` returns while the page is still arriving. One that never ends is read as far as it has come.
            let parsed =
                page.until(|frames| frames.main().is_some_and(|main| main.load_state >= LoadState::DomContentLoaded));
            timeout(give_up.saturating_duration_since(Instant::now()), parsed).await.unwrap_or(Ok(()))?;
            let failure = match self.read(page, &page.main_frame()?).await {
                Ok(Some(text)) => return Ok(text),
                Ok(None) => Error::new(format!(
                    "Nothing matched the selector {:?} within {} ms. Check it against a `snapshot`, or first `wait` \
                     for it.",
                    self.selector.unwrap_or("body"),
                    limit.as_millis()
                )),
                // The page navigated, so the next round reads its successor.
                Err(error) if error.is_refusal() => error,
                Err(error) => return Err(error),
            };
            if Instant::now() >= give_up {
                return Err(failure);
            }
            sleep(POLL_PAUSE).await;
        }
    }

    async fn read(&self, page: &Page, frame: &Frame) -> Result<Option<String>> {
        for selector in self.selector.as_ref().map_or(DEFAULT_SCOPES, std::slice::from_ref) {
            let Some(scope) = Element::first(page, frame, selector).await? else { continue };
            // One unit more tells whether there was more.
            let length = [json!(self.max_chars + 1)];
            // Closed roots are rare, so the text is asked for at once, and again only if there are any.
            let (roots, text) = try_join(closed_roots::under(&scope), scope.call(page::READ_TEXT, &length)).await?;
            if roots.is_empty() {
                return Ok(Some(text));
            }
            try_join_all(roots.into_iter().map(|root| reveal(page, frame, root))).await?;
            return scope.call(page::READ_TEXT, &length).await.map(Some);
        }
        Ok(None)
    }
}

/// Hands a closed shadow root to our page functions, which could not find it themselves.
async fn reveal(page: &Page, frame: &Frame, root: i64) -> Result<()> {
    Element::of_node(page, frame.clone(), root, World::Ours).await?.call(page::REMEMBER_CLOSED_ROOT, &[]).await
}
