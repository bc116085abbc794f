//! The built-in browser, as a catalog tool.

use std::sync::Arc;

use codecell_browser::Browser;
use futures::future::BoxFuture;
use serde_json::{Map, Value};

use crate::{
    browser_owner::SharedBrowser,
    catalog::{Manual, Source, ToolDefinition},
    tool::{CallError, Outcome, Tool, to_json},
};

tokio::task_local! {
    /// The caller's own browser, if it is one client among many.
    pub(crate) static OWN_BROWSER: Arc<Browser>;
}

pub(crate) fn source(browser: Arc<SharedBrowser>) -> Source {
    let definition = ToolDefinition {
        name: "browser".into(),
        label: Some("Browser".into()),
        description: codecell_browser::DESCRIPTION.into(),
        input_schema: codecell_browser::input_schema(),
        output_schema: None,
        is_repeatable: false,
    };
    let manual = Manual {
        input_hint: codecell_browser::INPUT_HINT,
        output_hint: codecell_browser::OUTPUT_HINT,
        type_name: "BrowserTool",
        declarations: codecell_js::cell::BROWSER_DECLARATIONS,
        guide: codecell_browser::guide(),
    };
    Source::built_in(definition, browser, Some(manual))
}

impl Tool for SharedBrowser {
    fn call(&self, input: Map<String, Value>) -> BoxFuture<'_, Outcome> {
        Box::pin(async move {
            let answer = match OWN_BROWSER.try_get() {
                Ok(own) => Box::pin(own.call(input)).await.map_err(|error| error.to_string()),
                Err(_) => SharedBrowser::call(self, input).await,
            };
            answer.map(|details| to_json(&details)).map_err(CallError::tool)
        })
    }
}
