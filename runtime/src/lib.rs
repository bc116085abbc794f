//! Runs cells: each in a new V8 isolate, in a process of its own.
//!
//! The host holds a [`Pool`], takes a [`Worker`] from it for each cell, and speaks [`protocol`] with it.
//! The other end is the engine: by default the host's own executable, started so that it calls [`serve`].

mod arguments;
mod fatal_signals;
mod frames;
mod host_socket;
mod isolate;
#[cfg(target_os = "linux")]
mod linux;
mod pool;
#[cfg(not(target_os = "linux"))]
mod portable;
pub mod protocol;
mod worker;

pub use arguments::ENGINE_ARGUMENT;
#[cfg(target_os = "linux")]
use linux as system;
pub use pool::{Launch, Pool, Unavailable, Worker, WorkerError, WorkerMode};
#[cfg(not(target_os = "linux"))]
use portable as system;
pub use worker::serve;
