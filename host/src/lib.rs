//! A code-mode runtime: an agent's JavaScript finds tools and calls them, from a confined V8 isolate.

mod browser_owner;
mod browser_tool;
mod catalog;
mod cli;
mod client;
mod config;
mod durable;
mod engine;
mod host;
mod journal;
mod json_lines;
mod mcp;
mod recording;
mod result;
mod run;
mod sandbox;
mod saved;
mod text;
mod tool;
mod upstream;

pub use cli::main;
pub use engine::init;
pub use recording::{Replay, ReplayReport};
