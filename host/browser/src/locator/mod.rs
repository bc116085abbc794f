//! Locators, as Playwright has them. Our page function finds the elements, and asks here for roles and names.

mod explain;
mod steps;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use codecell_js::page::{self, Function};
use codecell_js::strings::repair_surrogates;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::args::Args;
use crate::element::{self, Element, Returned, World, stale_ref};
use crate::error::{Code, Error, Result};
use crate::page::{Frame, Page};
use crate::snapshot::{self, Question};
pub(crate) use explain::explain;
use steps::{CONTENT_FRAME, method_of};

/// How often the page may ask for roles in one search. Only one that keeps replacing its elements needs more.
const MAX_ROUNDS: usize = 12;
/// No event says that an element has come.
const POLL_PAUSE: Duration = Duration::from_millis(10);
pub(crate) const MISSING: &str = "not in the page";

#[derive(Clone)]
pub(crate) struct Locator {
    steps: Vec<Value>,
}

/// What `locate` gives, other than elements.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Report {
    Questions(Vec<Question>),
    /// Of the matches, where one was wanted.
    Count(usize),
    Value(Value),
    Invalid(String),
    Unfit(String),
}

enum Found {
    Element(Element),
    Nodes(Frame, Vec<i64>),
    Value(Value),
    Nothing,
}

impl Locator {
    /// The locator in a field that takes a ref, if it holds one.
    pub fn in_field(args: Args<'_>, key: &str) -> Result<Option<Self>> {
        let Some(steps) = args.get(key).and_then(|given| given.get("locator")) else { return Ok(None) };
        steps::check(steps, 0)
            .map_err(|problem| Code::InvalidRequest.error(format!("The locator is not valid: {problem}.")))?;
        Ok(steps.as_array().map(|steps| Self { steps: steps.clone() }))
    }

    /// The locator or the ref in a field.
    pub fn or_ref(args: Args<'_>, key: &str) -> Result<Option<Self>> {
        let of_ref = |word| Self { steps: vec![json!(["locator", format!("aria-ref={word}")])] };
        Ok(match Self::in_field(args, key)? {
            None => args.string(key)?.map(of_ref),
            given => given,
        })
    }

    /// The one match. Several are an error.
    pub async fn find(&self, page: &Page) -> Result<Option<Element>> {
        match self.search(page, page::LOCATE, json!({ "want": "one" })).await? {
            Found::Element(element) => Ok(Some(element)),
            // A ref never comes back, so it is not waited for.
            _ => match split_ref(&self.steps) {
                Some((word, rest)) if rest.is_empty() => Err(stale_ref(word)),
                _ => Ok(None),
            },
        }
    }

    /// Tries until `attempt` gives something. `unmet` says what the locator's element is until then.
    pub async fn wait<T, F>(&self, limit: Duration, unmet: &str, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let tries = async {
            loop {
                let began = Instant::now();
                match attempt().await {
                    Ok(None) => {}
                    // The page navigated, so the next attempt looks at its successor.
                    Err(error) if error.is_refusal() => {}
                    outcome => return outcome,
                }
                // A search of a large page is slow, and the page needs time of its own.
                sleep(POLL_PAUSE.max(began.elapsed())).await;
            }
        };
        let found = timeout(limit, tries).await.unwrap_or(Ok(None))?;
        let late = || Code::OperationFailed.error(format!("{self} was still {unmet} after {} ms.", limit.as_millis()));
        found.ok_or_else(|| late().timed_out().about(self))
    }

    /// The one match, once there is one.
    pub async fn element(&self, page: &Page, limit: Duration) -> Result<Element> {
        self.wait(limit, MISSING, || self.find(page)).await
    }

    /// The frame of the matches, and their `backendNodeId`s.
    pub async fn find_all(&self, page: &Page) -> Result<Option<(Frame, Vec<i64>)>> {
        Ok(match self.search(page, page::LOCATE, json!({ "want": "all" })).await? {
            Found::Nodes(frame, nodes) => Some((frame, nodes)),
            _ => None,
        })
    }

    pub async fn count(&self, page: &Page) -> Result<u64> {
        let count = self.value(page, page::LOCATE, json!({ "want": "count" })).await?;
        Ok(count.and_then(|count| count.as_u64()).unwrap_or(0))
    }

    /// One of the page function's `READS`, of the one match.
    pub async fn read(&self, page: &Page, read: &str, attribute: Option<&str>) -> Result<Option<Value>> {
        self.value(page, page::LOCATE_AND_READ, json!({ "want": "read", "read": read, "attribute": attribute })).await
    }

    pub async fn read_all(&self, page: &Page, read: &str) -> Result<Value> {
        let values = self.value(page, page::LOCATE_AND_READ, json!({ "want": "readAll", "read": read })).await?;
        Ok(values.unwrap_or_else(|| json!([])))
    }

    async fn value(&self, page: &Page, function: Function, goal: Value) -> Result<Option<Value>> {
        Ok(if let Found::Value(value) = self.search(page, function, goal).await? { Some(value) } else { None })
    }

    /// The locator of the innermost frame's element, and the steps inside that frame.
    fn split_at_frame(&self) -> (Option<Self>, &[Value]) {
        match self.steps.iter().rposition(|step| method_of(step) == CONTENT_FRAME) {
            Some(at) => (Some(Self { steps: self.steps[..at].to_vec() }), &self.steps[at + 1..]),
            None => (None, &self.steps),
        }
    }

    async fn content_frame(&self, page: &Page) -> Result<Option<Frame>> {
        let Some(holder) = Box::pin(self.find(page)).await? else { return Ok(None) };
        let node = holder.describe().await?;
        if !matches!(node.local_name.as_str(), "iframe" | "frame" | "object" | "embed") {
            return Err(Code::OperationFailed
                .error(format!("{self} is a <{}>, which holds no frame. Locate the <iframe>.", node.local_name)));
        }
        Ok(node.frame_id.and_then(|id| page.frame(&id)))
    }

    async fn search(&self, page: &Page, function: Function, goal: Value) -> Result<Found> {
        static SEARCHES: AtomicU64 = AtomicU64::new(0);
        let (holder, steps) = self.split_at_frame();
        let (root, steps) = match split_ref(steps) {
            None => (None, steps.to_vec()),
            Some((word, rest)) => match Element::of_ref(page, word, World::Ours).await {
                Err(error) if error.code() == Some(Code::OperationFailed) => return Ok(Found::Nothing),
                root => (Some(root?), rest),
            },
        };
        let frame = match (&root, holder) {
            (Some(root), _) => Some(root.frame.clone()),
            (None, Some(holder)) => holder.content_frame(page).await?,
            (None, None) => Some(page.main_frame()?),
        };
        let Some(frame) = frame else { return Ok(Found::Nothing) };
        let (id, wants_all) = (SEARCHES.fetch_add(1, Ordering::Relaxed), goal["want"] == "all");
        let exchange = json!({ "id": id, "namedByContent": snapshot::named_by_content(), "answers": [] });
        let mut arguments = [steps.into(), goal, exchange];
        for _ in 0..MAX_ROUNDS {
            let mut report =
                match element::call_for_nodes(page, &frame, root.as_ref(), function, &arguments, wants_all).await? {
                    Returned::Element(element) => return Ok(Found::Element(element)),
                    Returned::Nodes(nodes) => return Ok(Found::Nodes(frame, nodes)),
                    Returned::Text(report) => report.into_bytes(),
                };
            repair_surrogates(&mut report);
            let unreadable = |error| Error::new(format!("The page gave an unreadable answer: {error}."));
            match serde_json::from_slice(&report).map_err(unreadable)? {
                Report::Questions(questions) => {
                    arguments[2]["answers"] = json!(Vec::from_iter(questions.into_iter().map(Question::answer)));
                }
                Report::Value(value) => return Ok(Found::Value(value)),
                Report::Count(0) => return Ok(Found::Nothing),
                Report::Count(count) => {
                    let message =
                        format!("strict mode violation: {self} matches {count} elements, and must match one.");
                    return Err(Code::OperationFailed.error(message).about(self));
                }
                Report::Invalid(problem) => {
                    return Err(Code::InvalidRequest.error(format!("{self} is not valid: {problem}.")));
                }
                Report::Unfit(problem) => {
                    return Err(Code::OperationFailed.error(format!("{self} cannot be read so: {problem}.")));
                }
            }
        }
        Err(Error::document_gone())
    }
}

/// The ref that steps begin with, as in `aria-ref=e12 >> td`, and the steps from there.
fn split_ref(steps: &[Value]) -> Option<(&str, Vec<Value>)> {
    let (first, later) = steps.split_first().filter(|(first, _)| method_of(first) == "locator")?;
    let selector = first[1].as_str()?.trim_start().strip_prefix("aria-ref=")?;
    let (word, inner) = selector.split_once(">>").map_or((selector, None), |(word, inner)| (word, Some(inner)));
    let own = [inner.map(|inner| json!(["locator", inner])), first.get(2).map(|options| json!(["filter", options]))];
    Some((word.trim(), own.into_iter().flatten().chain(later.iter().cloned()).collect()))
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        steps::Code(&self.steps).fmt(f)
    }
}
