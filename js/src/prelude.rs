//! The modules that make a cell's globals.

macro_rules! modules {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../cell/", $name)))),*]
    };
}

/// The module that imports the others.
pub const ENTRY: &str = "main.js";

/// File names and their source.
pub const MODULES: &[(&str, &str)] = modules![
    "advice.js",
    "builtins.js",
    "catalog.js",
    "clock.js",
    "encoding.js",
    "errors.js",
    "image.js",
    "inspect.js",
    "main.js",
    "mcp-result.js",
    "ops.js",
    "output.js",
    "page.js",
    "page-advice.js",
    "page-events.js",
    "page-input.js",
    "page-locator.js",
    "page-scripts.js",
    "page-tab.js",
    "random.js",
    "requests.js",
    "saved.js",
    "saved-cells.js",
    "search-params.js",
    "url.js",
    "values.js",
    "web.js",
];
