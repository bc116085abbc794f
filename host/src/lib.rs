//! A code-mode runtime: an agent's JavaScript finds tools and calls them, from a confined V8 isolate.
//!
//! Call [`init`] first in `main`, then make a [`Host`]. `examples/embed.rs` is a whole program.

mod admission;
mod browser_owner;
mod browser_tool;
mod catalog;
mod cell;
mod cli;
mod client;
mod config;
mod engine;
mod generation;
mod host;
mod journal;
mod json_lines;
mod library;
mod machine;
mod mcp;
mod metrics;
mod policy;
mod recording;
mod result;
mod run;
mod sandbox;
mod saved;
mod storage;
mod text;
mod tool;
mod upstream;

pub use cli::main;
pub use engine::init;
pub use library::{Answer, Error, Host, HostBuilder, Image, Status};
pub use recording::{Replay, ReplayReport};
