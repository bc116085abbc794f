//! Reads the acts of `codecell browser batch`.

use std::{
    fs::File,
    io::{self, Read},
};

use serde_json::{Value, json};

use super::arguments::Batch;

const MAX_BYTES: usize = 1_000_000;

/// The input of the batch act.
pub(super) fn input(batch: Batch) -> Result<Value, String> {
    let (name, mut bytes) = match (batch.actions, batch.actions_file) {
        (Some(text), _) if text != "-" => ("--actions".into(), text.into_bytes()),
        (_, Some(path)) if path.as_os_str() != "-" => read(path.display().to_string(), File::open(&path))?,
        _ => read("standard input".into(), Ok(io::stdin()))?,
    };
    codecell_js::strings::repair_surrogates(&mut bytes);
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| format!("the encoding of {name} is not UTF-8. Save it as UTF-8."))?;
    let remedy = r#"Give an array of acts, such as [{"kind":"click","ref":"e3"}]."#;
    match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(Value::Array(actions)) if !actions.is_empty() => Ok(json!({
            "action": "act",
            "kind": "batch",
            "actions": actions,
            "stopOnError": !batch.go_on,
            "targetId": batch.tab.target_id,
        })),
        Ok(_) => Err(format!("{name} is not a non-empty JSON array. {remedy}")),
        Err(error) => Err(format!("{name} is not valid JSON: {error}. {remedy}")),
    }
}

fn read(name: String, source: io::Result<impl Read>) -> Result<(String, Vec<u8>), String> {
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Ok(..=MAX_BYTES) => Ok((name, bytes)),
        Ok(_) => Err(format!("{name} is over the limit of {MAX_BYTES} bytes. Split it into several batches.")),
        Err(error) => Err(format!("cannot read {name}: {error}. Check the path after --actions-file.")),
    }
}
