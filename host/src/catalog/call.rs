//! The checks around one call: its input before it is sent, and its output after.

use std::sync::{Arc, OnceLock};

use codecell_browser::repair_surrogates;
use futures::future::BoxFuture;
use jsonschema::{Draft, ValidationError, Validator};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{Entry, HINT_BYTES, clip, depth, typescript};
use crate::tool::{CallError, CallErrorCode, CallStatus, Outcome};

const MAX_LISTED_FAULTS: usize = 5;
const MAX_FAULT_UNITS: usize = 300;

/// A call whose input has passed its checks. Nothing has been sent yet.
pub(crate) struct PreparedCall {
    entry: Arc<Entry>,
    input: Map<String, Value>,
}

/// A tool's schemas, compiled on its first call.
#[derive(Default)]
pub(super) struct Validators {
    input: OnceLock<Result<Validator, String>>,
    output: OnceLock<Result<Validator, String>>,
}

impl PreparedCall {
    pub(super) fn new(entry: Arc<Entry>, input: &RawValue) -> Result<Self, CallError> {
        let code = if entry.is_global() { CallErrorCode::InputContract } else { CallErrorCode::ToolError };
        let refuse = |fault: String| {
            let expected = entry.input_hint(HINT_BYTES);
            CallError::new(code, format!("{} was not called: {fault}. It takes {expected}", entry.callable_name))
        };
        let mut input = input.get().as_bytes().to_vec();
        repair_surrogates(&mut input);
        let input: Value = serde_json::from_slice(&input).map_err(|error| {
            refuse(format!("its input cannot be read ({error}). Send plain JSON, nested 127 levels deep at most"))
        })?;
        if entry.is_global() && input.is_object() {
            let validator = entry.input_validator()?;
            // Found now, a broken output schema costs no effect.
            entry.output_validator()?;
            check(validator, &input, "input").map_err(refuse)?;
        }
        let Value::Object(mut input) = input else {
            return Err(refuse("its input must be one object".into()));
        };
        if !entry.is_global() {
            complete(&entry.definition.input_schema, &mut input).map_err(refuse)?;
        }
        Ok(Self { entry, input })
    }

    /// The input, if this is a call of the built-in browser.
    pub fn browser_input(&self) -> Option<&Map<String, Value>> {
        (self.entry.manual().is_some() && self.entry.definition.name == "browser").then_some(&self.input)
    }

    pub fn input_json(&self) -> String {
        serde_json::to_string(&self.input).expect("a JSON object serialises")
    }

    pub fn is_repeatable(&self) -> bool {
        self.entry.definition.is_repeatable
    }

    /// Runs the tool when first polled, and checks its output. Dropping the future cancels the call.
    pub fn send(self) -> BoxFuture<'static, Outcome> {
        let Self { entry, input } = self;
        Box::pin(async move {
            let output = entry.tool.call(input).await?;
            entry.check_output(&output)?;
            entry.observe(&output);
            Ok(output)
        })
    }
}

impl Entry {
    fn input_validator(&self) -> Result<&Validator, CallError> {
        self.validator(&self.validators.input, &self.definition.input_schema, "input")
    }

    fn output_validator(&self) -> Result<Option<&Validator>, CallError> {
        let schema = self.definition.output_schema.as_ref();
        schema.map(|schema| self.validator(&self.validators.output, schema, "output")).transpose()
    }

    fn validator<'a>(
        &self,
        compiled: &'a OnceLock<Result<Validator, String>>,
        schema: &Value,
        side: &str,
    ) -> Result<&'a Validator, CallError> {
        compiled.get_or_init(|| compile(schema)).as_ref().map_err(|fault| {
            let message = format!(
                "{} was not called: its {side} schema is invalid ({fault}). Its server must correct the schema, \
                 or be configured without \"expose\": \"global\".",
                self.callable_name
            );
            CallError::new(CallErrorCode::InvalidContract, message)
        })
    }

    fn check_output(&self, output: &RawValue) -> Result<(), CallError> {
        // Only a namespaced tool gets this far with a broken schema, and then goes unchecked.
        let Ok(Some(validator)) = self.output_validator() else { return Ok(()) };
        let unreadable = |error| format!("it cannot be checked ({error})");
        let (code, checked) = if self.is_global() {
            let value = serde_json::from_str(output.get()).map_err(unreadable);
            (CallErrorCode::OutputContract, value.and_then(|value| check(validator, &value, "result")))
        } else {
            let result = serde_json::from_str::<McpResult>(output.get()).map_err(unreadable);
            (CallErrorCode::ToolError, result.and_then(|result| result.check(validator)))
        };
        checked.map_err(|fault| {
            let name = &self.callable_name;
            let message =
                format!("{name} ran, and its effects stand, but its result breaks its output schema: {fault}");
            CallError::new(code, message).with_status(CallStatus::Done)
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct McpResult {
    structured_content: Option<Value>,
    is_error: Option<bool>,
}

impl McpResult {
    fn check(self, validator: &Validator) -> Result<(), String> {
        match self.structured_content {
            _ if self.is_error == Some(true) => Ok(()),
            Some(value) => check(validator, &value, "structuredContent"),
            None => Err("it has no structuredContent".into()),
        }
    }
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
    clip(&format!("{root}{field}: {}", error.masked()), MAX_FAULT_UNITS).to_owned()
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
