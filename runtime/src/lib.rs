//! Runs cells: each in a new V8 isolate, in a process of its own.
//!
//! The host holds a [`Pool`], takes a [`Worker`] from it for each cell, and speaks [`protocol`] with it.
//! The other end is the host's own executable, started so that it calls [`serve`].

mod frames;
mod isolate;
mod linux;
mod pool;
pub mod protocol;
mod worker;

pub use pool::{Launch, Pool, Unavailable, Worker, WorkerError};
pub use worker::{ENGINE_ARGUMENT, serve};
