//! An async Rust function, as a catalog tool.

use std::{fmt::Display, panic::AssertUnwindSafe, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, value::to_raw_value};

use crate::{
    catalog::{Offer, ToolDefinition},
    tool::{CallError, CallErrorCode, CallStatus, Outcome, Tool},
};

struct Function(Box<dyn Fn(Value) -> BoxFuture<'static, Outcome> + Send + Sync>);

pub(super) fn offer<Input, Output, Fault, Call>(
    name: &str,
    description: &str,
    function: impl Fn(Input) -> Call + Send + Sync + 'static,
) -> Offer
where
    Input: DeserializeOwned + JsonSchema + Send + 'static,
    Output: Serialize + JsonSchema,
    Fault: Display,
    Call: Future<Output = Result<Output, Fault>> + Send + 'static,
{
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let definition = ToolDefinition {
        name: name.into(),
        label: None,
        description: description.into(),
        input_schema: settings.clone().into_generator().into_root_schema_for::<Input>().to_value(),
        output_schema: Some(settings.for_serialize().into_generator().into_root_schema_for::<Output>().to_value()),
        is_repeatable: false,
    };
    let tool = Function(Box::new(move |input| {
        // A type can be stricter than its schema.
        let call = serde_path_to_error::deserialize(input).map(&function).map_err(|error| {
            CallError::new(CallErrorCode::InputContract, format!("The tool was not called. Correct its input: {error}"))
        });
        Box::pin(async move {
            let output = call?.await.map_err(|fault| CallError::tool(fault.to_string()))?;
            to_raw_value(&output).map_err(|error| {
                let message = format!("The tool ran, and its effects stand, but its result is not JSON: {error}");
                CallError::new(CallErrorCode::OutputContract, message).with_status(CallStatus::Done)
            })
        })
    }));
    Offer { definition: Arc::new(definition), tool: Arc::new(tool) }
}

impl Tool for Function {
    fn call(&self, input: Map<String, Value>) -> BoxFuture<'_, Outcome> {
        let call = AssertUnwindSafe(async move { self.0(Value::Object(input)).await }).catch_unwind();
        let panicked =
            |_| Err(CallError::effect_unknown("The tool panicked. Check its effects before calling it again."));
        Box::pin(call.map(move |outcome| outcome.unwrap_or_else(panicked)))
    }
}
