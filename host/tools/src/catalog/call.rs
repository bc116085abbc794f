//! The checks around one call: its input before it is sent, and its output after.

use std::sync::{Arc, OnceLock};

use codecell_js::strings::repair_surrogates;
use futures::future::BoxFuture;
use jsonschema::{Draft, ValidationError, Validator};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use codecell_js::strings::clip_utf16;

use super::{CatalogTool, HINT_BYTES, depth, summary, typescript};
use crate::{
    text::parse_json,
    tool::{CallContext, CallError, CallErrorCode, ClientState, Effect, Input, Intent, Observation, Reply},
};

const MAX_LISTED_FAULTS: usize = 5;
const MAX_FAULT_UNITS: usize = 300;

/// A call whose input has passed its checks. Nothing has been sent yet.
pub struct PreparedCall {
    entry: Arc<CatalogTool>,
    /// The run's name for the tool, which need not be the catalog's.
    name: String,
    input: Input,
    /// Set if the approved input could not be read. The call is then never sent.
    refusal: Option<CallError>,
}

/// A tool's schemas, compiled on its first call.
#[derive(Default)]
pub(super) struct Validators {
    input: OnceLock<Result<Validator, String>>,
    output: OnceLock<Result<Validator, String>>,
}

impl PreparedCall {
    pub(super) fn new(entry: Arc<CatalogTool>, name: &str, input: &str) -> Result<Self, CallError> {
        let code = if entry.is_global() { CallErrorCode::InputContract } else { CallErrorCode::ToolError };
        let refuse = |fault: String| {
            let expected = entry.input_hint(HINT_BYTES);
            CallError::new(code, format!("{name} was not called: {fault}. It takes {expected}"))
        };
        let input = parse(input).map_err(|error| {
            refuse(format!("its input cannot be read ({error}). Send plain JSON, nested 127 levels deep at most"))
        })?;
        if entry.is_global() && input.is_object() {
            let validator = entry.input_validator(name)?;
            // Found now, a broken output schema costs no effect.
            entry.output_validator(name)?;
            check(validator, &input, "input").map_err(refuse)?;
        }
        let Value::Object(mut input) = input else {
            return Err(refuse("its input must be one object".into()));
        };
        if !entry.is_global() {
            complete(&entry.definition.input_schema, &mut input).map_err(refuse)?;
        }
        Ok(Self { entry, name: name.to_owned(), input, refusal: None })
    }

    /// Sends exactly `approved`, which [`Self::input_json`] gave earlier, although the schema may have new defaults.
    pub fn with_input(self, approved: &str) -> Self {
        if let Ok(Value::Object(input)) = parse_json(approved) {
            return Self { input, ..self };
        }
        let message = format!("{} was not called: its approved input is damaged. Make the call again.", self.name);
        Self { refusal: Some(CallError::tool(message)), ..self }
    }

    pub fn input_json(&self) -> String {
        serde_json::to_string(&self.input).expect("a JSON object serialises")
    }

    pub fn is_repeatable(&self) -> bool {
        self.entry.definition.is_repeatable
    }

    pub fn is_read_only(&self) -> bool {
        self.entry.definition.is_read_only
    }

    pub fn intent(&self) -> Option<Intent> {
        self.entry.tool.intent(&self.input)
    }

    pub fn reuse_key(&self) -> Option<String> {
        self.entry.tool.reuse_key(&self.input)
    }

    pub fn destination(&self) -> Option<String> {
        self.entry.tool.destination()
    }

    /// The call in a few words.
    pub fn summary(&self) -> String {
        let name = if self.entry.is_global() { &self.name } else { self.entry.method() };
        self.entry
            .tool
            .summary(&self.input)
            .map_or_else(|| summary::shortened(summary::of(name, &self.input)), summary::bounded)
    }

    pub fn isolated_state(&self) -> Option<ClientState> {
        self.entry.tool.isolated_state()
    }

    pub(super) fn subjects(&self) -> Vec<String> {
        self.entry.tool.subjects(&self.input)
    }

    /// Where the call would run now. It is not sent.
    pub fn locate(&self, context: CallContext) -> BoxFuture<'static, Result<Observation, CallError>> {
        let (tool, input) = (self.entry.tool.clone(), self.input.clone());
        Box::pin(async move { tool.locate(context, input).await })
    }

    pub fn picture(self, context: CallContext) -> BoxFuture<'static, Option<String>> {
        Box::pin(async move { self.entry.tool.picture(context, self.input).await })
    }

    /// Runs the tool when first polled, and checks its output. Dropping the future cancels the call.
    pub fn send(self, context: CallContext) -> BoxFuture<'static, Reply> {
        let Self { entry, name, input, refusal } = self;
        Box::pin(async move {
            if let Some(refusal) = refusal {
                return Reply::not_sent(refusal);
            }
            entry.checked(&name, entry.tool.call(context, input).await)
        })
    }
}

fn parse(input: &str) -> serde_json::Result<Value> {
    // Only an escape can be half of a surrogate pair, and most inputs need no copy.
    if !input.contains("\\u") {
        return parse_json(input);
    }
    let mut bytes = input.as_bytes().to_vec();
    repair_surrogates(&mut bytes);
    parse_json(&String::from_utf8_lossy(&bytes))
}

impl CatalogTool {
    pub(super) fn checked(self: &Arc<Self>, name: &str, mut reply: Reply) -> Reply {
        // A result that reports the tool's own error has no schema, and teaches nothing.
        if let Ok(output) = &reply.outcome
            && reply.effect != Effect::Refused
        {
            match self.check_output(name, output) {
                Ok(()) => self.observe(output),
                Err(breach) => reply.outcome = Err(breach),
            }
        }
        reply
    }

    fn input_validator(&self, name: &str) -> Result<&Validator, CallError> {
        validator(name, &self.validators.input, &self.definition.input_schema, "input")
    }

    fn output_validator(&self, name: &str) -> Result<Option<&Validator>, CallError> {
        let schema = self.definition.output_schema.as_ref();
        schema.map(|schema| validator(name, &self.validators.output, schema, "output")).transpose()
    }

    fn check_output(&self, name: &str, output: &RawValue) -> Result<(), CallError> {
        // Only a namespaced tool gets this far with a broken schema, and then goes unchecked.
        let Ok(Some(validator)) = self.output_validator(name) else { return Ok(()) };
        let unreadable = |error| format!("it cannot be checked ({error})");
        let (code, checked) = if self.is_global() {
            let value = serde_json::from_str(output.get()).map_err(unreadable);
            (CallErrorCode::OutputContract, value.and_then(|value| check(validator, &value, "result")))
        } else {
            let result = serde_json::from_str::<McpResult>(output.get()).map_err(unreadable);
            let value = result.and_then(|result| result.structured_content.ok_or("it has no structuredContent".into()));
            (CallErrorCode::ToolError, value.and_then(|value| check(validator, &value, "structuredContent")))
        };
        checked.map_err(|fault| {
            let message =
                format!("{name} ran, and its effects stand, but its result breaks its output schema: {fault}");
            CallError::new(code, message)
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct McpResult {
    structured_content: Option<Value>,
}

fn validator<'a>(
    name: &str,
    compiled: &'a OnceLock<Result<Validator, String>>,
    schema: &Value,
    side: &str,
) -> Result<&'a Validator, CallError> {
    compiled.get_or_init(|| compile(schema)).as_ref().map_err(|fault| {
        let message = format!(
            "{name} was not called: its {side} schema is invalid ({fault}). Its server must correct the schema, \
             or be configured without \"expose\": \"global\"."
        );
        CallError::new(CallErrorCode::InvalidContract, message)
    })
}

fn compile(schema: &Value) -> Result<Validator, String> {
    if depth::is_too_deep(schema) {
        return Err(format!("it is over {} levels deep, counting references", depth::MAX_SCHEMA_DEPTH));
    }
    let options = || jsonschema::options().offline().should_validate_formats(false);
    // Many servers write draft 7 without saying so, or name a draft that does not exist.
    options()
        .build(schema)
        .or_else(|error| options().with_draft(Draft::Draft7).build(schema).map_err(|_| error))
        .map_err(|error| describe_fault(&error, "schema"))
}

fn check(validator: &Validator, value: &Value, root: &str) -> Result<(), String> {
    if validator.is_valid(value) {
        return Ok(());
    }
    let faults = validator.iter_errors(value).take(MAX_LISTED_FAULTS).map(|error| describe_fault(&error, root));
    Err(faults.collect::<Vec<_>>().join("; "))
}

/// Names the field and the rule, never the value.
fn describe_fault(error: &ValidationError, root: &str) -> String {
    let field = error.instance_path().as_str().replace('/', ".").replace("~1", "/").replace("~0", "~");
    clip_utf16(&format!("{root}{field}: {}", error.masked()), MAX_FAULT_UNITS).to_owned()
}

/// Fills in top-level defaults and looks for the required keys. Types are left to the server.
fn complete(schema: &Value, input: &mut Map<String, Value>) -> Result<(), String> {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default") {
            input.entry(name).or_insert_with(|| default.clone());
        }
    }
    let missing: Vec<&str> = typescript::required_keys(schema).filter(|key| !input.contains_key(*key)).collect();
    if missing.is_empty() { Ok(()) } else { Err(format!("its input lacks the required {}", missing.join(", "))) }
}
