//! Changes one value of a JSON or TOML file, and leaves its comments and layout as they are.

use std::path::PathBuf;

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike, ser::ValueSerializer};

use crate::config::file;

const BOM: char = '\u{feff}';

pub(crate) struct Document {
    pub path: PathBuf,
    /// Absent if there is no such file.
    pub(super) original: Option<String>,
    pub(super) text: String,
    pub(super) value: Value,
}

impl Document {
    /// A file that is missing or has no value yet reads as `{}`.
    pub(super) fn open(path: PathBuf) -> Result<Self, String> {
        let name = |problem| format!("{}: {problem}", path.display());
        let original = path.exists().then(|| file::read(&path)).transpose().map_err(name)?;
        let text = original.clone().unwrap_or_default();
        let is_blank = CstRootNode::parse(text.trim_start_matches(BOM), &Default::default())
            .is_ok_and(|root| root.value().is_none());
        let value = if is_blank { json!({}) } else { file::parse(&text, &path).map_err(name)? };
        Ok(Self { path, original, text, value })
    }

    pub(super) fn is_changed(&self) -> bool {
        self.text != self.original.as_deref().unwrap_or_default()
    }

    pub(super) fn set(&mut self, keys: &[&str], value: Value) -> Result<(), String> {
        self.edit(keys, Some(value))
    }

    pub(super) fn remove(&mut self, keys: &[&str]) -> Result<(), String> {
        self.edit(keys, None)
    }

    /// The new text is read again, and is taken only if it means what was intended.
    fn edit(&mut self, keys: &[&str], new: Option<Value>) -> Result<(), String> {
        if keys.iter().try_fold(&self.value, |value, key| value.get(key)) == new.as_ref() {
            return Ok(());
        }
        let (last, parents) = keys.split_last().expect("a value has a key");
        let body = self.text.trim_start_matches(BOM);
        let edited = if file::is_toml(&self.path) {
            edit_toml(body, parents, last, new.as_ref())
        } else {
            edit_json(body, parents, last, new.as_ref())
        };
        let text = edited.map(|edited| format!("{}{edited}", &self.text[..self.text.len() - body.len()]));
        let intended = edit_value(self.value.clone(), parents, last, new).map(without_empty_tables);
        let read = text.as_ref().and_then(|text| file::parse(text, &self.path).ok());
        match text.zip(read) {
            Some((text, read)) if intended == Some(without_empty_tables(read.clone())) => {
                (self.text, self.value) = (text, read)
            }
            _ => {
                let (file, key) = (self.path.display(), keys.join("."));
                return Err(format!(
                    "{file}: {key} cannot be changed without harm to the rest. Check that it stands in an object, once."
                ));
            }
        }
        Ok(())
    }
}

/// In TOML, a table goes with its last member.
fn without_empty_tables(mut document: Value) -> Value {
    document.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| *value != json!({})));
    document
}

fn edit_value(mut document: Value, parents: &[&str], key: &str, new: Option<Value>) -> Option<Value> {
    let mut object = document.as_object_mut()?;
    for parent in parents {
        let value = object.entry(*parent).or_insert(Value::Null);
        if value.is_null() {
            *value = json!({});
        }
        object = value.as_object_mut()?;
    }
    match new {
        Some(new) => object.insert(key.into(), new),
        None => object.shift_remove(key),
    };
    Some(document)
}

fn edit_json(text: &str, parents: &[&str], key: &str, new: Option<&Value>) -> Option<String> {
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    let object = parents.iter().fold(root.object_value_or_set(), |object, parent| object.object_value_or_set(parent));
    match (object.get(key), new.map(json_input)) {
        (Some(property), Some(new)) => property.set_value(new),
        (None, Some(new)) => drop(object.append(key, new)),
        (property, None) => property?.remove(),
    }
    Some(root.to_string())
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), json_input(field))).collect())
        }
    }
}

fn edit_toml(text: &str, parents: &[&str], key: &str, new: Option<&Value>) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for parent in parents {
        let mut implied = Table::new();
        implied.set_implicit(true);
        table = table.entry(parent).or_insert(Item::Table(implied)).as_table_like_mut()?;
    }
    match new {
        Some(new) => {
            let item = Item::Value(new.serialize(ValueSerializer::new()).ok()?);
            table.insert(key, item.into_table().map_or_else(|item| item, Item::Table))
        }
        None => table.remove(key),
    };
    // The writer ends every line with a line feed alone.
    let edited = document.to_string();
    Some(if text.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}
