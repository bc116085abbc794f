//! A timed piece of work. Source, arguments, results and error messages are the user's data, and stay out of it.

use opentelemetry::{
    Context, KeyValue,
    trace::{Span as _, SpanKind, Status, Tracer},
};

use super::{context::TraceContext, export::TRACER};

/// It ends when it is dropped, and as cancelled if it has been given no outcome. With no exporter it does nothing.
pub struct Span(Option<Box<Open>>);

struct Open {
    span: opentelemetry_sdk::trace::Span,
    outcome: &'static str,
    error: Option<&'static str>,
}

impl Span {
    /// For `exec` or `wait`. `trace` is its parent, and becomes the parent of what it does.
    pub fn served(tool: &str, trace: &mut Option<TraceContext>) -> Self {
        Self::begin(SpanKind::Server, "tools/call", tool, trace)
    }

    /// For a cell's call. `trace` is as for [`Self::served`].
    pub fn called(tool: &str, trace: &mut Option<TraceContext>) -> Self {
        Self::begin(SpanKind::Client, "execute_tool", tool, trace)
    }

    fn begin(kind: SpanKind, operation: &str, tool: &str, trace: &mut Option<TraceContext>) -> Self {
        let Some(tracer) = TRACER.get() else { return Self(None) };
        let parent = trace.as_ref().map_or_else(Context::new, TraceContext::extract);
        let attributes = [
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new("gen_ai.tool.name", tool.to_owned()),
        ];
        let builder = tracer.span_builder(format!("{operation} {tool}")).with_kind(kind).with_attributes(attributes);
        let span = builder.start_with_context(tracer, &parent);
        let tracestate = trace.take().and_then(|parent| parent.tracestate);
        *trace = Some(TraceContext::of(span.span_context(), tracestate));
        Self(Some(Box::new(Open { span, outcome: "cancelled", error: None })))
    }

    pub fn set_run(&mut self, id: uuid::Uuid) {
        if let Some(open) = &mut self.0 {
            open.span.set_attribute(KeyValue::new("codecell.run.id", id.to_string()));
        }
    }

    /// Both are words of a fixed set.
    pub fn end(mut self, outcome: &'static str, error: Option<&'static str>) {
        if let Some(open) = &mut self.0 {
            (open.outcome, open.error) = (outcome, error);
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.span.set_attribute(KeyValue::new("codecell.outcome", self.outcome));
        if let Some(error) = self.error {
            self.span.set_attribute(KeyValue::new("error.type", error));
            self.span.set_status(Status::error(error));
        }
    }
}
