//! Console messages and uncaught errors, as text. Nothing is asked of the page to describe them.

use chromiumoxide::cdp::js_protocol::runtime::ReleaseObjectGroupParams;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Log, field, now};
use crate::devtools::Session;

/// Not after each report, or a page that logs in a loop would fill the queue of commands.
const RELEASE_EVERY: u64 = 100;

#[derive(Default)]
pub(super) struct Console {
    pub messages: Log<Message, 500>,
    pub errors: Log<PageError, 200>,
    reports_with_objects: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Debug,
    Info,
    Warning,
    Error,
}

impl Level {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "debug" | "verbose" => Some(Self::Debug),
            "log" | "info" => Some(Self::Info),
            "warning" | "warn" => Some(Self::Warning),
            "error" | "assert" => Some(Self::Error),
            _ => None,
        }
    }
}

#[derive(Serialize)]
pub(super) struct Message {
    r#type: String,
    text: String,
    timestamp: String,
    location: Location,
}

impl Message {
    fn new(r#type: String, text: &str, location: Location) -> Self {
        let location = Location { url: field(&location.url), ..location };
        Self { r#type, text: field(text), timestamp: now(), location }
    }

    pub fn level(&self) -> Level {
        Level::named(&self.r#type).unwrap_or(Level::Info)
    }
}

#[derive(Serialize)]
pub(super) struct PageError {
    message: String,
    name: String,
    stack: String,
    timestamp: String,
}

#[derive(Serialize, Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    url: String,
    line_number: i64,
    column_number: i64,
}

/// The fields of the three events, and of the records in them, that matter here.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Report {
    #[serde(alias = "level")]
    r#type: String,
    args: Vec<Described>,
    stack_trace: StackTrace,
    #[serde(alias = "exceptionDetails")]
    entry: Option<Box<Report>>,
    exception: Option<Described>,
    text: String,
    url: String,
    line_number: i64,
    column_number: i64,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct StackTrace {
    call_frames: Vec<Location>,
}

/// A value, or a property in the preview of one.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Described {
    name: String,
    r#type: String,
    subtype: String,
    value: Value,
    description: Option<String>,
    object_id: Option<String>,
    preview: Option<Preview>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Preview {
    overflow: bool,
    properties: Vec<Described>,
}

impl Described {
    fn text(&self) -> String {
        if let (Some(preview), "" | "array") = (&self.preview, self.subtype.as_str()) {
            let is_array = self.subtype == "array";
            let item = |it: &Self| if is_array { it.text() } else { format!("{}: {}", it.name, it.text()) };
            let items: Vec<_> =
                preview.properties.iter().map(item).chain(preview.overflow.then(|| "…".into())).collect();
            return if is_array { format!("[{}]", items.join(", ")) } else { format!("{{{}}}", items.join(", ")) };
        }
        match (&self.description, &self.value) {
            (Some(text), _) | (None, Value::String(text)) => field(text),
            (None, Value::Null) if self.subtype != "null" => self.r#type.clone(),
            (None, value) => value.to_string(),
        }
    }
}

impl Console {
    pub fn called(&mut self, session: &Session, call: Report) {
        self.release(session, &call.args);
        let text = call.args.iter().map(Described::text).collect::<Vec<_>>().join(" ");
        let location = call.stack_trace.call_frames.into_iter().next().unwrap_or_default();
        self.messages.push(Message::new(call.r#type, &text, location));
    }

    /// A message of the browser's own, such as a failed load or a refusal under CORS.
    pub fn reported(&mut self, report: Report) {
        let Some(entry) = report.entry else { return };
        let location = Location { url: entry.url, line_number: entry.line_number, column_number: 0 };
        self.messages.push(Message::new(entry.r#type, &entry.text, location));
    }

    pub fn thrown(&mut self, session: &Session, report: Report) {
        let Some(details) = report.entry else { return };
        self.release(session, details.exception.as_slice());
        let place = format!("\n    at {}:{}:{}", details.url, details.line_number + 1, details.column_number + 1);
        let mut stack = details.exception.as_ref().map_or(details.text, Described::text);
        let head = stack.split("\n    at ").next().unwrap_or_default();
        let (name, message) = match details.exception.filter(|thrown| thrown.subtype == "error") {
            Some(_) => head.split_once(": ").unwrap_or((head, "")),
            None => ("", head),
        };
        let (name, message) = (field(name), field(message));
        // A syntax error, or a thrown value that is no `Error`, has no stack of its own.
        if head.len() == stack.len() && !details.url.is_empty() {
            stack += &place;
        }
        self.errors.push(PageError { message, name, stack: field(&stack), timestamp: now() });
    }

    /// Chromium keeps each object that it has reported alive until told otherwise.
    fn release(&mut self, session: &Session, values: &[Described]) {
        if values.iter().any(|value| value.object_id.is_some()) {
            self.reports_with_objects += 1;
            if self.reports_with_objects.is_multiple_of(RELEASE_EVERY) {
                session.post(ReleaseObjectGroupParams::new("console"));
            }
        }
    }
}
