//! The built-in browser, as a catalog tool. The browser's crate has types of its own, which are converted here.

use std::{path::PathBuf, sync::Arc};

use codecell_browser::{self as browser, Browser, Role, SharedBrowser};
use futures::future::BoxFuture;

use codecell_tools::{
    catalog::{Companions, Manual, Source, ToolDefinition},
    tool::{
        CallContext, CallError, ClientState, Effect, Expected, Input, Intent, IssuedIds, Kind, Location, Observation,
        Reply, Target, Tool, ToolId, Visit, to_json,
    },
};

const NAME: &str = "browser";

pub(crate) struct BrowserTool(Arc<SharedBrowser>);

impl BrowserTool {
    pub fn new(settings: browser::Settings, state_dir: PathBuf) -> Arc<Self> {
        Arc::new(Self(SharedBrowser::new(settings, state_dir, Role::Server)))
    }

    /// The result of the action `doctor`.
    pub async fn doctor(&self) -> Result<serde_json::Value, String> {
        self.0.call(Input::from_iter([("action".into(), "doctor".into())])).await
    }

    pub async fn shutdown(&self) {
        self.0.shutdown().await;
    }
}

pub(crate) fn id() -> ToolId {
    ToolId { server: None, tool: NAME.into(), is_operation: false }
}

pub(crate) fn source(tool: Arc<BrowserTool>) -> Source {
    let definition = ToolDefinition {
        name: NAME.into(),
        label: Some("Browser".into()),
        description: browser::DESCRIPTION.into(),
        input_schema: browser::input_schema(),
        output_schema: None,
        is_repeatable: false,
        is_read_only: false,
    };
    let manual = Manual {
        input_hint: browser::INPUT_HINT,
        output_hint: browser::OUTPUT_HINT,
        type_name: "BrowserTool",
        declarations: codecell_js::cell::BROWSER_DECLARATIONS,
        guide: browser::guide(),
        companions: Companions {
            globals: &[("page", "Page"), ("secret", "(name: string) => Secret")],
            declarations: codecell_js::cell::PAGE_DECLARATIONS,
            introduction: browser::introduction(tool.0.settings()),
            note: browser::secrets_note(tool.0.settings()),
        },
    };
    Source::built_in(definition, tool, Some(manual))
}

/// The file of a picture that the browser took for this client. Any other path is refused.
pub(crate) fn read_picture(tool: &BrowserTool, client: Option<&ClientState>, path: &str) -> Result<Vec<u8>, String> {
    match own_browser(client)? {
        Some(own) => own.read_picture(path).map_err(|error| error.to_string()),
        None => tool.0.read_picture(path),
    }
}

/// The browser of one client among many. Such a client never falls back to the shared one.
fn own_browser(client: Option<&ClientState>) -> Result<Option<&Browser>, String> {
    let foreign = || "The browser was given another tool's state. This is a bug in codecell; please report it.".into();
    client.map(|state| state.downcast_ref().ok_or_else(foreign)).transpose()
}

impl Tool for BrowserTool {
    fn call(&self, context: CallContext, input: Input) -> BoxFuture<'_, Reply> {
        Box::pin(async move {
            let caller = caller(&context);
            let reply = match own_browser(context.client.as_ref()) {
                Ok(Some(own)) => Box::pin(own.call_as(caller, input)).await,
                Ok(None) => self.0.call_as(caller, input).await,
                Err(message) => return Reply::not_sent(CallError::tool(message)),
            };
            Reply {
                outcome: reply.outcome.map(|details| to_json(&details)).map_err(CallError::tool),
                effect: effect(reply.effect),
                observation: Some(Box::new(observation(reply.observation))),
            }
        })
    }

    fn subjects(&self, input: &Input) -> Vec<String> {
        browser::subjects(input)
    }

    fn possible_subjects(&self) -> Vec<String> {
        browser::possible_subjects()
    }

    fn summary(&self, input: &Input) -> Option<String> {
        browser::summary(input)
    }

    fn intent(&self, input: &Input) -> Option<Intent> {
        let intent = self.0.intent_of(input)?;
        let kind = match intent.kind {
            browser::Kind::Read => Kind::Read,
            browser::Kind::Event => Kind::Event,
            browser::Kind::Navigation => Kind::Navigation,
            browser::Kind::Act => Kind::Act,
        };
        let target = match intent.target {
            browser::Target::Handle(handle) => Target::Handle(handle),
            browser::Target::New => Target::New,
            browser::Target::All => Target::All,
        };
        Some(Intent { kind, target })
    }

    fn reuse_key(&self, input: &Input) -> Option<String> {
        Some(browser::reuse_key(input))
    }

    fn locate(&self, context: CallContext, input: Input) -> BoxFuture<'_, Result<Observation, CallError>> {
        Box::pin(async move {
            let caller = caller(&context);
            let located = match own_browser(context.client.as_ref()).map_err(CallError::tool)? {
                Some(own) => own.locate(caller, input).await.map_err(|error| error.to_string()),
                None => self.0.locate_as(caller, input).await,
            };
            located.map(observation).map_err(CallError::tool)
        })
    }

    fn picture(&self, context: CallContext, mut input: Input) -> BoxFuture<'_, Option<String>> {
        // A plain read is located without a claim on the tab.
        input.retain(|key, _| key == "profile");
        input.insert("action".into(), "text".into());
        Box::pin(async move { self.locate(CallContext { wants_picture: true, ..context }, input).await.ok()?.picture })
    }

    fn isolated_state(&self) -> Option<ClientState> {
        Some(Arc::new(self.0.isolated()))
    }
}

fn caller(context: &CallContext) -> browser::Caller {
    let ids = |IssuedIds { source, instance, counts }| browser::IssuedIds { source, instance, counts };
    browser::Caller {
        run: (!context.run.is_nil()).then(|| context.run.to_string()),
        token: context.client.as_ref().map(|_| context.token.clone()),
        wants_picture: context.wants_picture,
        life: Some(context.life.clone()),
        issued_ids: context.issued_ids.iter().cloned().map(ids).collect(),
        expected: context.expected.clone().map(|expected| match expected {
            Expected::Instance { scope } => browser::Expected::Instance { scope },
            Expected::Scope { scope } => browser::Expected::Scope { scope },
            Expected::Unchanged { scope, location, revision } => {
                let location = match location {
                    Location::At(url) => browser::Location::At(url),
                    Location::NotAt(urls) => browser::Location::NotAt(urls),
                };
                browser::Expected::Unchanged { scope, location, revision }
            }
        }),
    }
}

fn effect(effect: browser::Effect) -> Effect {
    match effect {
        browser::Effect::NotSent => Effect::NotSent,
        browser::Effect::Refused => Effect::Refused,
        browser::Effect::Done => Effect::Done,
        browser::Effect::Unknown => Effect::Unknown,
    }
}

fn observation(seen: browser::Observation) -> Observation {
    let ids = |browser::IssuedIds { source, instance, counts }| IssuedIds { source, instance, counts };
    let visit = |browser::Visit { scope, handles, location, signatures, revision, is_own_revision }| Visit {
        scope,
        handles,
        location,
        signatures,
        revision,
        is_own_revision,
    };
    let browser::Observation { summary, issued_ids, warnings, is_unwrapped, picture, .. } = seen;
    Observation {
        summary,
        issued_ids: issued_ids.map(ids),
        visit: seen.visit.map(visit),
        warnings,
        is_unwrapped,
        picture,
    }
}
