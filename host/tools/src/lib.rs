//! The tools that cells call: the trait behind them, the catalog, upstream MCP servers and the policy.
//!
//! It knows nothing of runs, clients or the browser.

pub mod catalog;
mod http_client;
mod identifiers;
pub mod json_lines;
pub mod policy;
pub mod private_folder;
pub mod saved_cells;
mod state_file;
pub mod text;
pub mod tool;
pub mod trace;
pub mod upstream;
