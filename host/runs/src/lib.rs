//! Runs: the journal, the state machine and its loop, storage, and recordings.
//!
//! It imports no MCP transport, browser or configuration file, though it answers a cell's requests about the first two.

pub mod admission;
mod cell;
pub mod engine;
pub mod generation;
pub mod history;
pub mod journal;
pub mod limits;
pub mod machine;
pub mod recording;
pub mod result;
pub mod run;
pub mod sandbox;
mod saved;
pub mod storage;
