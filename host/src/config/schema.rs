//! The JSON Schema of the configuration file.

use schemars::{Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde_json::Value;

use super::{Written, limits};

/// What docs/config.schema.json holds. Draft 7 is the one that editors know best.
pub(crate) fn published() -> Value {
    generate(SchemaSettings::draft07())
}

/// With no references to follow.
pub(super) fn inlined() -> Value {
    generate(SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true))
}

fn generate(settings: SchemaSettings) -> Value {
    settings.into_generator().into_root_schema_for::<Written>().to_value()
}

pub(super) fn limits_or_switch(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "anyOf": [generator.subschema_for::<limits::Written>(), { "enum": [true, false, "auto", null] }] })
}
