//! `evaluate` as `page` has it: with an argument, on one element or on all, and with values that JSON would lose.

use std::time::Duration;

use chromiumoxide::cdp::js_protocol::runtime::{CallFunctionOnParams, EvaluateParams};
use codecell_js::page::RUN_PAGE_SCRIPT;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::evaluate::{parse_result, stop_runaway_script};
use crate::args::Args;
use crate::delivery;
use crate::devtools::Reply;
use crate::element::{Element, Evaluated, World};
use crate::error::{Code, Error, Result};
use crate::locator::Locator;
use crate::page::{Details, Frame, plain_value};
use crate::tabs::{Tab, Unanswered};

/// Playwright has no limit, but a script that never ends would hold its run for ever.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_ELEMENTS: usize = 50_000;
const ELEMENTS_AT_ONCE: usize = 500;

pub(crate) struct Script {
    /// An expression. If it gives a function, that is called.
    source: String,
    /// An expression too.
    argument: String,
    subject: Subject,
    timeout: Duration,
}

enum Subject {
    Page,
    One(Locator),
    All(Locator),
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    json: String,
    is_truthy: bool,
    thrown: Option<String>,
}

impl Script {
    pub fn parse(args: Args<'_>) -> Result<Self> {
        let subject = match (Locator::or_ref(args, "ref")?, args.flag("all")?) {
            (None, _) => Subject::Page,
            (Some(locator), false) => Subject::One(locator),
            (Some(locator), true) => Subject::All(locator),
        };
        let source = args.string("fn")?.ok_or_else(|| args.invalid("`evaluate` needs a function or an expression."))?;
        let argument = args.string("arg")?.unwrap_or("void 0").into();
        Ok(Self { source: source.into(), argument, subject, timeout: super::element_timeout(args)? })
    }

    pub async fn run(&self, tab: &Tab) -> Result<Details> {
        let (frame, elements) = match &self.subject {
            Subject::Page => (tab.main_frame()?, Vec::new()),
            Subject::One(locator) => {
                let find = || async {
                    let Some(found) = locator.find(tab).await? else { return Ok(None) };
                    found.in_page_world(tab).await.map(Some)
                };
                let element = locator.wait(self.timeout, crate::locator::MISSING, find).await?;
                (element.frame.clone(), vec![element])
            }
            Subject::All(locator) => locator.wait(SCRIPT_TIMEOUT, "changing", || all_elements(tab, locator)).await?,
        };
        let reply = self.send(&frame, &elements)?;
        // A dialog may end this call, and the cell then asks for the result once it has answered that.
        let result = async { parse_result(outcome(reply).await?.json) }.boxed().shared();
        tab.unanswered.keep(self.key(), result.clone());
        let finished = timeout(SCRIPT_TIMEOUT, result).await;
        tab.unanswered.forget(&self.key());
        if finished.is_err() {
            stop_runaway_script(&frame).await;
        }
        finished.map_err(|_| unfinished())?.map(plain_value)
    }

    /// The result, if it came before the dialog that ended the call, as when the script only set a timer for that.
    pub(super) fn result_so_far(&self, tab: &Tab) -> Option<Result<Details>> {
        let result = tab.unanswered.get(&self.key())?.now_or_never()?;
        tab.unanswered.forget(&self.key());
        Some(result.map(plain_value))
    }

    /// The script's result in the page, if that is truthy.
    pub(super) async fn test(&self, tab: &Tab) -> Result<Option<Value>> {
        let Outcome { json, is_truthy, .. } = outcome(self.send(&tab.main_frame()?, &[])?).await?;
        is_truthy.then(|| parse_result(json)).transpose()
    }

    fn key(&self) -> String {
        format!("{}\n{}", self.source, self.argument)
    }

    fn send(&self, frame: &Frame, elements: &[Element]) -> Result<Reply<Evaluated>> {
        let subject = match self.subject {
            Subject::Page => "page",
            Subject::One(_) => "one",
            Subject::All(_) => "all",
        };
        let Self { source, argument, .. } = self;
        let function = format!(
            "function () {{ return ({RUN_PAGE_SCRIPT})(() => (\n{source}\n), () => (\n{argument}\n), '{subject}', arguments) }}"
        );
        let (await_promise, return_by_value, user_gesture) = (Some(true), Some(true), Some(true));
        let send = || match elements.first() {
            Some(first) => frame.session.send(CallFunctionOnParams {
                object_id: first.as_argument().object_id,
                arguments: Some(elements.iter().map(Element::as_argument).collect()),
                await_promise,
                return_by_value,
                user_gesture,
                ..CallFunctionOnParams::new(&function)
            }),
            None => {
                let call = EvaluateParams::new(format!("({function})()"));
                frame.session.send(EvaluateParams { await_promise, return_by_value, user_gesture, ..call })
            }
        };
        Ok(delivery::mark_and_send(send)?.1)
    }
}

/// The result of a script whose call a dialog ended.
pub(crate) async fn result_of_script(unanswered: &Unanswered, args: Args<'_>) -> Result<Details> {
    let key = Script::parse(args)?.key();
    let gone = || Error::new("A dialog held the script up, and its result is no longer known.");
    let result = timeout(SCRIPT_TIMEOUT, unanswered.get(&key).ok_or_else(gone)?).await;
    unanswered.forget(&key);
    result.map_err(|_| unfinished())?.map(plain_value)
}

fn unfinished() -> Error {
    Error::new(format!(
        "The script did not finish within {} s. Check that its promise settles.",
        SCRIPT_TIMEOUT.as_secs()
    ))
    .timed_out()
}

async fn outcome(reply: Reply<Evaluated>) -> Result<Outcome> {
    let returned = reply.await?.outcome();
    let returned =
        returned.map_err(|thrown| Code::InvalidRequest.error(format!("The script cannot be run: {thrown}")))?;
    match serde_json::from_value(returned.value).unwrap_or_default() {
        Outcome { thrown: Some(thrown), .. } if thrown.ends_with("is not defined") => Err(Error::new(format!(
            "The script failed in the page: {thrown}. It does not see the cell's variables, so pass them as its argument."
        ))),
        Outcome { thrown: Some(thrown), .. } => Err(Error::new(format!("The script failed in the page: {thrown}"))),
        outcome => Ok(outcome),
    }
}

async fn all_elements(tab: &Tab, locator: &Locator) -> Result<Option<(Frame, Vec<Element>)>> {
    let Some((frame, nodes)) = locator.find_all(tab).await? else { return Ok(Some((tab.main_frame()?, Vec::new()))) };
    if nodes.len() > MAX_ELEMENTS {
        return Err(Error::new(format!(
            "{locator} matches over {MAX_ELEMENTS} elements. Use `evaluate` on their container."
        )));
    }
    let holds = stream::iter(nodes).map(|node| Element::of_node(tab, frame.clone(), node, World::Page));
    let elements = holds.buffered(ELEMENTS_AT_ONCE).try_collect().await?;
    Ok(Some((frame, elements)))
}
