//! The arguments that a tool's schema marks with `x-mcp-header`, to be repeated in HTTP headers.

use reqwest::header::HeaderName;
use serde_json::Value;

const MARK: &str = "x-mcp-header";

/// Each header's name after `Mcp-Param-`, and the path to its argument.
#[derive(Default)]
pub(super) struct HeaderParameters(Vec<(String, Vec<String>)>);

impl HeaderParameters {
    /// MCP has a client leave out a tool whose marks are wrong.
    pub fn of(schema: &Value) -> Result<Self, String> {
        let mut found = Self::default();
        found.collect(schema, Some(&[]))?;
        Ok(found)
    }

    /// `path` is absent below anything but `properties`, where no one argument is meant.
    fn collect(&mut self, schema: &Value, path: Option<&[String]>) -> Result<(), String> {
        if let Some(mark) = schema.get(MARK) {
            let name = mark.as_str().filter(|name| HeaderName::try_from(*name).is_ok());
            let name = name.ok_or(format!("its {MARK} {mark} is not a header's name"))?;
            let mut types =
                schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice).iter();
            let is_plain = schema["type"] != "null"
                && types.all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null")));
            let path = path.filter(|path| is_plain && !path.is_empty());
            let path = path.ok_or(format!("its {MARK} {mark} is not on a string, an integer or a boolean"))?;
            if self.0.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)) {
                return Err(format!("it has the {MARK} {mark} twice"));
            }
            self.0.push((name.to_owned(), path.to_vec()));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            self.collect(property, path.map(|path| [path, std::slice::from_ref(name)].concat()).as_deref())?;
        }
        let branches =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
        branches.chain(schema.get("items")).try_for_each(|inner| self.collect(inner, None))
    }

    pub fn values(&self, arguments: &Value) -> Vec<(String, String)> {
        let value = |path: &[String]| match path.iter().fold(arguments, |value, key| &value[key]) {
            Value::String(text) => Some(text.clone()),
            plain @ (Value::Number(_) | Value::Bool(_)) => Some(plain.to_string()),
            _ => None,
        };
        self.0.iter().filter_map(|(name, path)| Some((name.clone(), value(path)?))).collect()
    }
}
