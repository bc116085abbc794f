//! The browser tool against a real Chromium. One binary, because each takes long to link.

#[path = "../support/mod.rs"]
mod support;

mod acts;
mod checkups;
mod lifecycle;
mod navigation;
mod snapshots;
mod text;
