//! Traces: the W3C context that passes from a client to the servers, spans, and their export by OTLP.

mod context;
mod export;
mod span;

pub use self::{context::TraceContext, export::Exporter, span::Span};
