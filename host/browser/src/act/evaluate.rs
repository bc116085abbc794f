//! `evaluate`: a cell's script in the page's own world.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use chromiumoxide::cdp::js_protocol::runtime::{EvaluateParams, TerminateExecutionParams};
use codecell_js::page::RUN_SCRIPT;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::attempts::Target;
use crate::args::Args;
use crate::delivery;
use crate::element::{Element, Evaluated, World, stale_ref};
use crate::error::{Code, Error, Result};
use crate::page::{Details, Frame, Page};
use codecell_js::strings::repair_surrogates;

/// A page that takes longer than this over nothing is stuck in a script.
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);

/// A function, an expression, or the body of an async function.
pub(super) struct Script {
    source: String,
    /// The source has been found not to compile as an expression.
    is_body: AtomicBool,
    /// Only whether the result is truthy matters, so it need not be JSON.
    truth_only: bool,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Outcome {
    pub json: Option<String>,
    pub thrown: Option<String>,
    detached: bool,
}

impl Script {
    pub fn new(source: &str) -> Self {
        Self { source: source.into(), is_body: AtomicBool::new(false), truth_only: false }
    }

    pub fn condition(source: &str) -> Self {
        Self { truth_only: true, ..Self::new(source) }
    }

    /// The source goes in as code, not through `eval`, which a page's content security policy may forbid.
    pub async fn run(&self, frame: &Frame, element: Option<&Element>) -> Result<Outcome> {
        loop {
            let is_body = self.is_body.load(Ordering::Relaxed);
            let code = match is_body {
                true => format!("{{\n{}\n}}", self.source),
                false => format!("(\n{}\n)", self.source.trim_end_matches(';')),
            };
            let truth_only = self.truth_only;
            let (mark, evaluated): (_, Evaluated) = match element {
                Some(element) => {
                    let call =
                        format!("function () {{ return ({RUN_SCRIPT})(async (el) => {code}, this, {truth_only}) }}");
                    (delivery::mark()?, element.evaluate(&call).await?)
                }
                None => {
                    let mut call =
                        EvaluateParams::new(format!("({RUN_SCRIPT})(async () => {code}, void 0, {truth_only})"));
                    (call.await_promise, call.return_by_value) = (Some(true), Some(true));
                    let (mark, reply) = delivery::mark_and_send(|| frame.session.send(call))?;
                    (mark, reply.await?)
                }
            };
            let thrown = match evaluated.outcome() {
                Ok(returned) => {
                    let outcome: Outcome = serde_json::from_value(returned.value).unwrap_or_default();
                    if outcome.detached {
                        mark.withdraw();
                    }
                    return Ok(outcome);
                }
                Err(thrown) if thrown.starts_with("SyntaxError") => thrown,
                Err(thrown) => return Ok(Outcome { thrown: Some(thrown), ..Outcome::default() }),
            };
            // Source that does not compile has not run.
            mark.withdraw();
            if is_body {
                return Err(Code::InvalidRequest.error(format!(
                    "`fn` is not valid JavaScript ({thrown}). Send a function, an expression or a body with `return`."
                )));
            }
            self.is_body.store(true, Ordering::Relaxed);
        }
    }
}

/// After a script has run out of time: stops it if it is still running, so that the tab answers again.
pub(super) async fn stop_runaway_script(frame: &Frame) {
    if timeout(PROBE_TIMEOUT, frame.session.run(EvaluateParams::new("0"))).await.is_err() {
        let _ = timeout(PROBE_TIMEOUT, frame.session.run(TerminateExecutionParams {})).await;
    }
}

pub(crate) struct Evaluate {
    script: Script,
    target: Option<Target>,
    timeout: Duration,
}

impl Evaluate {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let source = args.string("fn")?;
        let source = source.ok_or_else(|| args.invalid("`evaluate` needs `fn`, such as \"() => document.title\"."))?;
        Ok(Self {
            script: Script::new(source),
            target: Target::in_field(args, "ref")?,
            timeout: super::long_timeout(args)?,
        })
    }

    pub async fn run(&self, page: &Page) -> Result<Details> {
        let mut frame = page.main_frame()?;
        let located = match &self.target {
            Some(Target::Locator(locator)) => Some(locator.element(page, self.timeout).await?),
            _ => None,
        };
        let run = async {
            let Some(word) = &self.target.as_ref().map(Target::key) else { return self.script.run(&frame, None).await };
            let element = match located {
                Some(element) => element.in_page_world(page).await?,
                None => Element::of_ref(page, word, World::Page).await?,
            };
            frame = element.frame.clone();
            let outcome = self.script.run(&frame, Some(&element)).await?;
            if outcome.detached { Err(stale_ref(word)) } else { Ok(outcome) }
        };
        let Ok(outcome) = timeout(self.timeout, run).await else {
            stop_runaway_script(&frame).await;
            return Err(Error::new(format!(
                "`fn` did not finish within {} ms. Check that its promise settles, or give a larger `timeoutMs`.",
                self.timeout.as_millis()
            )));
        };
        match outcome? {
            Outcome { thrown: Some(thrown), .. } => Err(Error::new(format!("`fn` failed in the page: {thrown}"))),
            Outcome { json: Some(json), .. } => Ok(Details::from_iter([("result".into(), parse_result(json)?)])),
            _ => Ok(Details::new()),
        }
    }
}

pub(super) fn parse_result(json: String) -> Result<Value> {
    let mut json = json.into_bytes();
    repair_surrogates(&mut json);
    serde_json::from_slice(&json)
        .map_err(|error| Error::new(format!("`fn` ran, but its result cannot be read ({error}). Return plainer data.")))
}
