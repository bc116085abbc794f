//! An async Rust function, as a catalog tool.

use std::{fmt::Display, panic::AssertUnwindSafe, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, value::to_raw_value};

use codecell_tools::{
    catalog::{DefinedTool, ToolDefinition},
    tool::{self, CallContext, CallError, CallErrorCode, Effect, Reply, Tool},
};

struct Function(Box<dyn Fn(Value) -> BoxFuture<'static, Reply> + Send + Sync>);

pub(super) fn offer<Input, Output, Fault, Call>(
    name: &str,
    description: &str,
    function: impl Fn(Input) -> Call + Send + Sync + 'static,
) -> DefinedTool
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
        is_read_only: false,
    };
    let tool = Function(Box::new(move |input| {
        // A type can be stricter than its schema.
        let call = serde_path_to_error::deserialize(input).map(&function).map_err(|error| {
            CallError::new(CallErrorCode::InputContract, format!("The tool was not called. Correct its input: {error}"))
        });
        Box::pin(async move {
            let output = match call {
                Ok(call) => call.await,
                Err(refusal) => return Reply::not_sent(refusal),
            };
            let unserialisable = |error| {
                let message = format!("The tool ran, and its effects stand, but its result is not JSON: {error}");
                CallError::new(CallErrorCode::OutputContract, message)
            };
            match output {
                Ok(output) => Reply::new(to_raw_value(&output).map_err(unserialisable), Effect::Done),
                Err(fault) => Reply::new(Err(CallError::tool(fault.to_string())), Effect::Refused),
            }
        })
    }));
    DefinedTool { definition: Arc::new(definition), tool: Arc::new(tool) }
}

impl Tool for Function {
    fn call(&self, _context: CallContext, input: tool::Input) -> BoxFuture<'_, Reply> {
        let call = AssertUnwindSafe(async move { self.0(Value::Object(input)).await }).catch_unwind();
        let panicked = |_| {
            let error = CallError::effect_unknown("The tool panicked. Check its effects before calling it again.");
            Reply::new(Err(error), Effect::Unknown)
        };
        Box::pin(call.map(move |reply| reply.unwrap_or_else(panicked)))
    }
}
