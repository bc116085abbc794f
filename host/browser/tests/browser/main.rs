//! The browser tool against a real Chromium. One binary, because each takes long to link.

#[path = "../support/mod.rs"]
mod support;

mod acts;
mod batches;
mod checkups;
mod clients;
mod dialogs;
mod effects;
mod expectations;
mod files;
mod forms;
mod lifecycle;
mod logs;
mod navigation;
mod pointer;
mod policy;
mod snapshots;
mod targets;
mod text;
