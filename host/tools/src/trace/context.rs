//! A place in a trace, as W3C Trace Context writes it.

use std::{collections::HashMap, sync::Once};

use opentelemetry::{
    Context,
    propagation::TextMapPropagator,
    trace::{SpanContext, TraceContextExt},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A run keeps its caller's context, and sends it with every call.
const MAX_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TraceContext {
    pub traceparent: String,
    pub tracestate: Option<String>,
}

impl TraceContext {
    /// `field` gives what a client sent under a name. A fault is no reason to refuse its call.
    pub fn read<'a>(field: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        let traceparent = field("traceparent")?.into();
        let mut context = Self { traceparent, tracestate: field("tracestate").map(Into::into) };
        // Each is logged once, since a client that sends one sends it with every call.
        static BAD_PARENT: Once = Once::new();
        static LONG_STATE: Once = Once::new();
        if context.traceparent.len() > MAX_BYTES || !context.extract().span().span_context().is_valid() {
            BAD_PARENT.call_once(|| {
                tracing::warn!(
                    "A client's traceparent is not valid, so such calls do not join its trace. Have it send \
                     00-TRACE-SPAN-FLAGS, with 32, 16 and 2 lower-case hex digits."
                );
            });
            return None;
        }
        if context.tracestate.take_if(|state| state.len() > MAX_BYTES).is_some() {
            LONG_STATE.call_once(|| {
                tracing::warn!("A client's tracestate is over {MAX_BYTES} bytes, and is not passed on. Shorten it.");
            });
        }
        Some(context)
    }

    pub(super) fn of(span: &SpanContext, tracestate: Option<String>) -> Self {
        Self {
            traceparent: format!("00-{}-{}-{:02x}", span.trace_id(), span.span_id(), span.trace_flags()),
            tracestate,
        }
    }

    pub(super) fn extract(&self) -> Context {
        let mut fields = HashMap::from([("traceparent".to_owned(), self.traceparent.clone())]);
        fields.extend(self.tracestate.clone().map(|state| ("tracestate".to_owned(), state)));
        TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
    }

    /// Into the `_meta` of an MCP request.
    pub(crate) fn add_to(&self, params: &mut Value) {
        let mut meta = params["_meta"].as_object().cloned().unwrap_or_default();
        meta.insert("traceparent".into(), self.traceparent.clone().into());
        meta.extend(self.tracestate.clone().map(|state| ("tracestate".into(), state.into())));
        params["_meta"] = meta.into();
    }
}
