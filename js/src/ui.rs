//! The files of the page that shows runs.

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../ui/", $name)))),*]
    };
}

pub const INDEX: &str = include_str!("../ui/index.html");

/// Paths and their text.
pub const FILES: &[(&str, &str)] = files![
    "api.js",
    "inbox.js",
    "main.js",
    "parts.js",
    "run.js",
    "runs.js",
    "style.css",
    "timeline.js",
    "tools.js",
    "vendor/hooks.mjs",
    "vendor/htm.mjs",
    "vendor/preact.mjs"
];
