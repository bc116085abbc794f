//! The tools that a page declares through WebMCP.

use std::collections::VecDeque;

use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::sync::watch;

use crate::delivery;
use crate::devtools::{Event, Session, Untyped};
use crate::error::{Code, Error, Result};
use crate::page::{DocumentId, Page};

const MAX_TOOLS: usize = 1000;
const MAX_RESPONSES: usize = 64;

#[derive(Default)]
pub(crate) struct PageTools {
    declared: Mutex<Vec<Declared>>,
    /// The newest is first.
    responses: watch::Sender<VecDeque<Value>>,
}

#[derive(Clone)]
struct Declared {
    session: Session,
    document: DocumentId,
    tool: Value,
}

impl PageTools {
    pub fn observe(&self, page: &Page, session: &Session, event: &Event<'_>) {
        let params: Value = event.params().unwrap_or_default();
        if event.method == "WebMCP.toolResponded" {
            return self.responses.send_modify(|responses| {
                responses.truncate(MAX_RESPONSES - 1);
                responses.push_front(params);
            });
        }
        let mut declared = self.declared.lock();
        for tool in params["tools"].as_array().into_iter().flatten() {
            let is_same = |other: &Value| other["name"] == tool["name"] && other["frameId"] == tool["frameId"];
            declared.retain(|known| page.shows(known.document) && !is_same(&known.tool));
            // One over the limit is kept, to show that there are more.
            if let Some(frame) = page.frame(tool["frameId"].as_str().unwrap_or_default())
                && event.method == "WebMCP.toolsAdded"
                && declared.len() <= MAX_TOOLS
            {
                declared.push(Declared { session: session.clone(), document: frame.document, tool: tool.clone() });
            }
        }
    }

    async fn current(&self, page: &Page) -> Result<Vec<Declared>> {
        for session in page.sessions() {
            session.run(Untyped("WebMCP.enable", json!({}))).await.map_err(|error| match error.is_refusal() {
                true => {
                    Code::Unsupported.error("This browser does not report a page's WebMCP tools. Use a newer Chromium.")
                }
                false => error,
            })?;
            // The events of all that the page has declared so far come before this answer.
            session.run(EvaluateParams::new("0")).await?;
        }
        let mut declared = self.declared.lock();
        declared.retain(|known| page.shows(known.document));
        if declared.len() > MAX_TOOLS {
            return Err(Error::new(format!(
                "The page declares over {MAX_TOOLS} tools, which is the limit. Use its controls."
            )));
        }
        Ok(declared.clone())
    }

    pub async fn list(&self, page: &Page) -> Result<Value> {
        let describe = |Declared { tool, .. }| {
            let fields = ["name", "description", "inputSchema", "annotations"].into_iter();
            Value::from(fields.filter_map(|key| Some((key.into(), tool.get(key)?.clone()))).collect::<Map<_, _>>())
        };
        Ok(self.current(page).await?.into_iter().map(describe).collect())
    }

    pub async fn call(&self, page: &Page, name: &str, input: &Value) -> Result<Value> {
        let declared = self.current(page).await?;
        let (own, others): (Vec<_>, Vec<_>) = declared.iter().partition(|known| known.tool["name"] == name);
        let of_main_frame = own.iter().find(|known| known.tool["frameId"] == page.target_id());
        let Some(Declared { session, document, tool }) = of_main_frame.or(own.first().filter(|_| own.len() == 1))
        else {
            let names: Value = others.iter().map(|known| known.tool["name"].clone()).collect();
            return Err(Code::OperationFailed.error(match own.len() {
                0 => format!("The page has no tool {name:?}, only {names}."),
                count => {
                    format!("{count} frames of the page declare {name:?}. Go to the address of the one that you mean.")
                }
            }));
        };
        let invoke =
            Untyped("WebMCP.invokeTool", json!({ "frameId": tool["frameId"], "toolName": name, "input": input }));
        let invoked: Value = delivery::mark_and_send(|| session.send(invoke))?.1.await?;
        let is_own = |response: &&Value| response["invocationId"] == invoked["invocationId"];
        let mut responses = self.responses.subscribe();
        let response = tokio::select! {
            biased;
            Ok(now) = responses.wait_for(|now| now.iter().any(|response| is_own(&response))) => now.iter().find(is_own).cloned(),
            _ = page.until(|frames| frames.showing(*document).is_none()) => None,
        };
        let mut response =
            response.ok_or_else(|| Error::new(format!("The page navigated before its tool {name:?} answered.")))?;
        if response["status"] == "Completed" {
            return Ok(response["output"].take());
        }
        let causes = [&response["exception"]["description"], &response["errorText"], &response["status"]];
        let cause = causes.into_iter().find_map(|cause| cause.as_str()?.lines().next()).unwrap_or_default();
        Err(Error::new(format!("The page's tool {name:?} failed: {cause}")))
    }
}
