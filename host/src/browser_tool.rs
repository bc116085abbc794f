//! The built-in browser, as a catalog tool.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Map, Value};

use crate::{
    browser_owner::SharedBrowser,
    catalog::{Manual, Source, ToolDefinition},
    tool::{CallError, Outcome, Tool, to_json},
};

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
            SharedBrowser::call(self, input).await.map(|details| to_json(&details)).map_err(CallError::tool)
        })
    }
}
