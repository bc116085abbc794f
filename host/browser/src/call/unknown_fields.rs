//! Warns of the fields that no action takes, since a misspelt one silently changes what a call does.

use codecell_js::strings::clip_utf16;
use serde_json::{Map, Value};

use crate::action::ActKind;
use crate::args::Args;
use crate::schema::{field_names, is_field_of_page};

const MAX_WARNINGS: usize = 10;
const MAX_NAME_CHARS: usize = 60;
/// What other browser tools call a field.
const FOREIGN_NAMES: [(&str, &str); 10] = [
    ("script", "fn"),
    ("expression", "fn"),
    ("function", "fn"),
    ("code", "fn"),
    ("uid", "ref"),
    ("tab", "targetId"),
    ("pressenter", "submit"),
    ("enter", "submit"),
    ("delay", "delayMs"),
    ("href", "url"),
];

pub(super) fn warnings(input: &Map<String, Value>) -> Vec<String> {
    let is_of_page = Args::new(input).is_of_page();
    let (mut objects, mut warnings) = (vec![input], Vec::new());
    let is_known = |key: &str| field_names().any(|name| name == key) || (is_of_page && is_field_of_page(key));
    let options =
        Args::new(input).strings("ignored").unwrap_or_default().into_iter().filter(|_| is_of_page).take(MAX_WARNINGS);
    warnings.extend(options.map(|name| {
        format!("`page` does not have the option {:?}, so it was ignored.", clip_utf16(name, MAX_NAME_CHARS))
    }));
    while let Some(fields) = objects.pop() {
        let unknown = fields.iter().filter(|(key, value)| !value.is_null() && !is_known(key));
        warnings.extend(unknown.take(MAX_WARNINGS - warnings.len()).map(|(key, _)| {
            let key = clip_utf16(key, MAX_NAME_CHARS);
            format!("The browser has no field {key:?}, so it was ignored. The nearest is `{}`.", nearest(key, fields))
        }));
        let entries = fields.get("actions").and_then(Value::as_array).into_iter().flatten();
        objects.extend(entries.chain(fields.get("request")).filter_map(Value::as_object));
    }
    warnings
}

fn nearest(key: &str, act: &Map<String, Value>) -> &'static str {
    if key == "value" && ActKind::named_in(Args::new(act)) == Some(ActKind::Type) {
        return "text";
    }
    let key = key.to_lowercase().replace(['_', '-'], "");
    let likeness = |name: &str| strsim::jaro_winkler(&key, &name.to_lowercase());
    let foreign = FOREIGN_NAMES.iter().find(|(foreign, _)| *foreign == key).map(|(_, name)| *name);
    foreign.or_else(|| field_names().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))).unwrap_or_default()
}
