//! Reads a configuration file, codecell's or a client's, into a JSON object.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::Value;

const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
/// The JSON5 parser recurses, and has no limit of its own.
const MAX_NESTING: usize = 128;

pub(crate) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub(crate) fn read(path: &Path) -> Result<String, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES + 1)));
    match text {
        Ok(text) if text.len() as u64 <= MAX_FILE_BYTES => Ok(text),
        Ok(_) => Err(format!("it is larger than {} MiB. Check that this is the right file.", MAX_FILE_BYTES >> 20)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err("its encoding is not UTF-8. Save it as UTF-8.".into())
        }
        Err(error) => Err(format!("cannot read it: {error}. Check its path and its permissions.")),
    }
}

pub(crate) fn parse(text: &str, path: &Path) -> Result<Value, String> {
    if is_toml(path) {
        // The parser's full message quotes the line, which may hold a secret.
        return toml_edit::de::from_str(text).map_err(|error| {
            let line = text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))].split('\n').count();
            format!("{} at line {line}. Correct the syntax: the file holds TOML.", error.message())
        });
    }
    check_nesting(text)?;
    let document: Value = json5::from_str(text).map_err(|error| {
        format!("{error}. Correct the syntax: the file holds one JSON or JSON5 object, `{{}}` at the least.")
    })?;
    if !document.is_object() {
        return Err(r#"it is not an object. Write it as { "mcpServers": { … } }."#.into());
    }
    Ok(document)
}

/// Brackets in double quotes do not count: Claude Code keeps its user's prompts beside its servers.
fn check_nesting(text: &str) -> Result<(), String> {
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\n' => is_quoted = false,
            b'"' => is_quoted = !is_quoted,
            b'\\' if is_quoted => drop(bytes.next()),
            b'[' | b'{' if !is_quoted => depth += 1,
            b']' | b'}' if !is_quoted => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(format!(
                "brackets are nested more than {MAX_NESTING} deep. Check that this is the right file."
            ));
        }
    }
    Ok(())
}
