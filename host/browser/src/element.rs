//! Elements of a page, found by ref or CSS selector, and calls of our page functions on them.

use std::collections::HashMap;

use chromiumoxide::cdp::browser_protocol::dom::{
    BackendNodeId, DescribeNodeParams, GetFrameOwnerParams, GetOuterHtmlParams, ResolveNodeParams,
};
use chromiumoxide::cdp::js_protocol::runtime::{
    CallArgument, CallFunctionOnParams, ExecutionContextId, ReleaseObjectParams, SerializationOptions,
    SerializationOptionsSerialization,
};
use codecell_js::page::{self, Function};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::error::{Code, Error, Result};
use crate::page::{Frame, NOT_KEPT, Page};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RemoteObject {
    pub value: Value,
    object_id: Option<String>,
    description: Option<String>,
    deep_serialized_value: Value,
}

/// The reply to `Runtime.evaluate` or `Runtime.callFunctionOn`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Evaluated {
    result: RemoteObject,
    exception_details: Option<serde::de::IgnoredAny>,
}

impl Evaluated {
    /// What was returned, or the first line of what was thrown.
    pub fn outcome(self) -> Result<RemoteObject, String> {
        match self.thrown() {
            None => Ok(self.result),
            Some(thrown) => Err(thrown.into()),
        }
    }

    fn thrown(&self) -> Option<&str> {
        let description = self.exception_details.and(Some(self.result.description.as_deref().unwrap_or_default()))?;
        Some(description.lines().next().unwrap_or_default())
    }

    fn returned(self) -> Result<RemoteObject> {
        self.outcome().map_err(|thrown| Error::new(format!("The page could not be inspected ({thrown}). Try again.")))
    }
}

fn decode<T: DeserializeOwned>(object: RemoteObject) -> Result<T> {
    serde_json::from_value(object.value)
        .map_err(|error| Error::new(format!("The page gave an unreadable answer: {error}.")))
}

/// It lacks its function and its `this`.
fn function_call(arguments: &[Value], by_value: bool) -> CallFunctionOnParams {
    let arguments = arguments.iter().map(|value| CallArgument { value: Some(value.clone()), ..Default::default() });
    CallFunctionOnParams {
        arguments: Some(arguments.collect()),
        return_by_value: Some(by_value),
        await_promise: Some(true),
        ..CallFunctionOnParams::new("")
    }
}

/// Sends a call in our own world.
async fn send(frame: &Frame, function: Function, call: CallFunctionOnParams) -> Result<Evaluated> {
    if let Some(function_declaration) = frame.kept_functions.recall(function) {
        let reply: Evaluated =
            frame.session.send(CallFunctionOnParams { function_declaration, ..call.clone() }).await?;
        if reply.thrown() != Some(NOT_KEPT) {
            return Ok(reply);
        }
    }
    let function_declaration = frame.kept_functions.keep(function);
    frame.session.send(CallFunctionOnParams { function_declaration, ..call }).await
}

async fn call_in_world(
    page: &Page,
    frame: &Frame,
    function: Function,
    mut call: CallFunctionOnParams,
) -> Result<RemoteObject> {
    call.execution_context_id = Some(ExecutionContextId::new(page.world(frame).await?));
    let reply = send(frame, function, call).await.inspect_err(|_| page.forget_world(frame))?;
    // Context ids start again in each process, so after a navigation this one may have named another context.
    if page.shows(frame.document) { reply.returned() } else { Err(Error::document_gone()) }
}

/// Calls a page function in our own world of a frame, and awaits its JSON result.
pub(crate) async fn call<T: DeserializeOwned>(
    page: &Page,
    frame: &Frame,
    function: Function,
    arguments: &[Value],
) -> Result<T> {
    decode(call_in_world(page, frame, function, function_call(arguments, true)).await?)
}

/// Calls a page function that returns an array of elements or nulls, and gives their `backendNodeId`s.
pub(crate) async fn nodes_of(page: &Page, frame: &Frame, function: Function) -> Result<Vec<Option<i64>>> {
    let mut call = function_call(&[], false);
    call.serialization_options = Some(SerializationOptions::new(SerializationOptionsSerialization::Deep));
    Ok(listed_nodes(frame, call_in_world(page, frame, function, call).await?))
}

fn listed_nodes(frame: &Frame, array: RemoteObject) -> Vec<Option<i64>> {
    array.object_id.into_iter().for_each(|id| frame.session.post(ReleaseObjectParams::new(id)));
    let items = array.deep_serialized_value["value"].as_array().map_or(&[][..], Vec::as_slice);
    // An element that is in the array twice is described only the first time.
    let mut linked = HashMap::new();
    let node_of = |item: &Value| {
        let node = item["value"]["backendNodeId"].as_i64();
        item["weakLocalObjectReference"].as_i64().map_or(node, |link| *linked.entry(link).or_insert(node))
    };
    items.iter().map(node_of).collect()
}

pub(crate) enum Returned {
    Element(Element),
    /// Their `backendNodeId`s.
    Nodes(Vec<i64>),
    Text(String),
}

/// Calls a page function that returns a string, or else an element, or an array of them if it `gives_array`.
pub(crate) async fn call_for_nodes(
    page: &Page,
    frame: &Frame,
    this: Option<&Element>,
    function: Function,
    arguments: &[Value],
    gives_array: bool,
) -> Result<Returned> {
    let mut call = function_call(arguments, false);
    call.serialization_options =
        gives_array.then(|| SerializationOptions::new(SerializationOptionsSerialization::Deep));
    let returned = match this {
        None => call_in_world(page, frame, function, call).await?,
        Some(this) => {
            call.object_id = Some(this.object_id.clone().into());
            send(frame, function, call).await?.returned()?
        }
    };
    Ok(match returned {
        RemoteObject { value: Value::String(text), .. } => Returned::Text(text),
        RemoteObject { object_id: Some(object_id), .. } if !gives_array => {
            Returned::Element(Element { frame: frame.clone(), object_id })
        }
        array => Returned::Nodes(listed_nodes(frame, array).into_iter().flatten().collect()),
    })
}

pub(crate) fn invalid_selector(selector: &str) -> Error {
    Code::InvalidRequest
        .error(format!("{selector:?} is not a valid CSS selector. Correct it, or use a ref from a snapshot."))
}

pub(crate) fn stale_ref(word: &str) -> Error {
    Code::OperationFailed.error(format!(
        "The ref {word:?} is stale or unknown: its element is not in this tab's page. Take a new snapshot of this \
         tab, and use the ref that it gives."
    ))
}

/// The JavaScript world in which an element is held.
#[derive(Clone, Copy)]
pub(crate) enum World {
    Ours,
    Page,
}

/// A hold on one element, let go when dropped.
pub(crate) struct Element {
    pub frame: Frame,
    object_id: String,
}

impl Element {
    /// The first match of a CSS selector, which pierces open shadow roots.
    pub async fn first(page: &Page, frame: &Frame, selector: &str) -> Result<Option<Self>> {
        Self::select(page, frame, selector, false).await
    }

    /// The match of a CSS selector. Several matches are an error.
    pub async fn only(page: &Page, frame: &Frame, selector: &str) -> Result<Option<Self>> {
        Self::select(page, frame, selector, true).await
    }

    /// The element that a page function returns, if it returns one.
    pub async fn returned_by(
        page: &Page,
        frame: &Frame,
        function: Function,
        arguments: &[Value],
    ) -> Result<Option<Self>> {
        let found = call_in_world(page, frame, function, function_call(arguments, false)).await?;
        Ok(found.object_id.map(|object_id| Self { frame: frame.clone(), object_id }))
    }

    async fn select(page: &Page, frame: &Frame, selector: &str, only: bool) -> Result<Option<Self>> {
        let found =
            call_in_world(page, frame, page::SELECT, function_call(&[json!(selector), json!(only)], false)).await?;
        match (found.object_id, found.value.as_u64()) {
            (Some(object_id), _) => Ok(Some(Self { frame: frame.clone(), object_id })),
            (None, None) => Err(invalid_selector(selector)),
            (None, Some(0)) => Ok(None),
            (None, Some(count)) => Err(Code::OperationFailed.error(format!(
                "The selector {selector:?} matches {count} elements. Narrow it to one, or use a ref from a snapshot."
            ))),
        }
    }

    /// The element behind a ref. It may have been taken out of its document since.
    pub async fn of_ref(page: &Page, word: &str, world: World) -> Result<Self> {
        let (frame, node) = page.find_ref(word).ok_or_else(|| stale_ref(word))?;
        Self::of_node(page, frame, node, world)
            .await
            .map_err(|error| if error.is_refusal() { stale_ref(word) } else { error })
    }

    pub async fn of_node(page: &Page, frame: Frame, backend_node_id: i64, world: World) -> Result<Self> {
        #[derive(Deserialize)]
        struct Resolved {
            object: RemoteObject,
        }
        let execution_context_id = match world {
            World::Ours => Some(ExecutionContextId::new(page.world(&frame).await?)),
            World::Page => None,
        };
        let backend_node_id = Some(BackendNodeId::new(backend_node_id));
        let resolve = ResolveNodeParams { backend_node_id, execution_context_id, ..Default::default() };
        let resolved: Resolved = frame.session.send(resolve).await.inspect_err(|_| page.forget_world(&frame))?;
        // Node ids start again in each process, so after a navigation this one may have named another node.
        let object_id = resolved.object.object_id.filter(|_| page.shows(frame.document));
        Ok(Self { frame, object_id: object_id.ok_or_else(Error::document_gone)? })
    }

    /// Calls a page function with the element, which our own world holds, as `this`. It awaits its JSON result.
    pub async fn call<T: DeserializeOwned>(&self, function: Function, arguments: &[Value]) -> Result<T> {
        decode(send(&self.frame, function, self.call_with(arguments)).await?.returned()?)
    }

    /// Calls any source with the element as `this`, for a caller that tells exceptions apart.
    pub async fn evaluate(&self, source: &str) -> Result<Evaluated> {
        self.frame
            .session
            .send(CallFunctionOnParams { function_declaration: source.into(), ..self.call_with(&[]) })
            .await
    }

    fn call_with(&self, arguments: &[Value]) -> CallFunctionOnParams {
        CallFunctionOnParams { object_id: Some(self.object_id.clone().into()), ..function_call(arguments, true) }
    }

    pub async fn in_page_world(&self, page: &Page) -> Result<Self> {
        Self::of_node(page, self.frame.clone(), self.describe().await?.backend_node_id, World::Page).await
    }

    /// The element as an argument of a function in its world.
    pub fn as_argument(&self) -> CallArgument {
        CallArgument { object_id: Some(self.object_id.clone().into()), ..Default::default() }
    }

    /// The element as HTML, with its shadow roots, closed ones too.
    pub async fn markup(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Markup {
            #[serde(rename = "outerHTML")]
            html: String,
        }
        let object_id = Some(self.object_id.clone().into());
        let markup = GetOuterHtmlParams { object_id, include_shadow_dom: Some(true), ..Default::default() };
        Ok(self.frame.session.send::<Markup>(markup).await?.html)
    }

    pub async fn describe(&self) -> Result<Node> {
        #[derive(Deserialize)]
        struct Described {
            node: Node,
        }
        let describe = DescribeNodeParams { object_id: Some(self.object_id.clone().into()), ..Default::default() };
        Ok(self.frame.session.send::<Described>(describe).await?.node)
    }
}

impl Drop for Element {
    fn drop(&mut self) {
        self.frame.session.post(ReleaseObjectParams::new(std::mem::take(&mut self.object_id)));
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Node {
    pub backend_node_id: i64,
    #[serde(default)]
    pub local_name: String,
    /// Names and values in turn.
    #[serde(default)]
    pub attributes: Vec<String>,
    /// The frame that an `iframe` element holds.
    pub frame_id: Option<String>,
}

/// The parent of a frame, and the `backendNodeId` of the `iframe` element in it. The main frame has none.
pub(crate) async fn frame_element(page: &Page, frame: &Frame) -> Result<Option<(Frame, i64)>> {
    let Some(parent) = &frame.parent else { return Ok(None) };
    let parent = page.frame(parent).ok_or_else(Error::document_gone)?;
    let iframe: Node = parent.session.send(GetFrameOwnerParams::new(frame.id.clone())).await?;
    Ok(Some((parent, iframe.backend_node_id)))
}
