//! A code-mode runtime: an agent's JavaScript finds tools and calls them, from a confined V8 isolate.
//!
//! Call [`init`] first in `main`, then make a [`Host`]. `examples/embed.rs` is a whole program.

mod browser_tool;
mod cli;
mod client;
mod config;
mod host;
mod http_checks;
mod http_server;
mod library;
mod mcp;
mod metrics;
mod open_files;
#[cfg(test)]
mod protocol_tests;
mod records;
mod setup;
mod traces;
mod ui;

pub use cli::main;
pub use codecell_runs::engine::init;
pub use codecell_runs::recording::{Replay, ReplayReport};
pub use library::{Answer, Error, Host, HostBuilder, Image, Status};
