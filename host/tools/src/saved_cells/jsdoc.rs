//! What the opening JSDoc of a saved cell says of it.

use crate::identifiers::is_identifier;

/// The description, and the type of `input` as TypeScript.
pub(super) fn read(source: &str) -> (String, Option<String>) {
    let comment = source.trim_start_matches('\u{feff}').trim_start().strip_prefix("/**");
    let Some((comment, _)) = comment.and_then(|rest| rest.split_once("*/")) else { return Default::default() };
    let lines = comment.replace("\r\n", "\n");
    let lines: Vec<_> = lines.split(['\r', '\n']).map(|line| line.trim().trim_start_matches('*').trim()).collect();
    let text = format!(" {}", lines.join("\n")).replace("\n@", " @");
    let mut tags = text.split(" @param");
    let description = tags.next().unwrap_or_default().replacen(" @description", "", 1);
    let (mut whole, mut fields) = (None, Vec::new());
    for (kind, name) in tags.filter_map(parameter) {
        let mark = if name.starts_with('[') { "?" } else { "" };
        let name = name.trim_matches(['[', ']']).split('=').next().unwrap_or_default();
        match name.strip_prefix("input.") {
            Some(field) if !field.contains('.') => {
                let key = if is_identifier(field) { field.to_owned() } else { serde_json::json!(field).to_string() };
                fields.push(format!("{key}{mark}: {kind}"));
            }
            None if name == "input" || name.is_empty() => whole = Some(kind),
            _ => {}
        }
    }
    (
        description.trim().to_owned(),
        if fields.is_empty() { whole } else { Some(format!("{{ {} }}", fields.join("; "))) },
    )
}

/// The type between the braces, on one line, and the name after them.
fn parameter(tag: &str) -> Option<(String, &str)> {
    let inner = tag.trim_start().strip_prefix('{')?;
    let mut depth = 1;
    let end = inner.find(|character| {
        depth += i32::from(character == '{') - i32::from(character == '}');
        depth == 0
    })?;
    let kind = inner[..end].split_whitespace().collect::<Vec<_>>().join(" ");
    Some((kind, inner[end + 1..].split_whitespace().next().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_way_to_write_the_input_gives_its_type() {
        for (source, kind) in [
            ("/** Books a seat. @param {{ seat: number }} input */", Some("{ seat: number }")),
            (
                "\u{feff}\r\n/**\r\n * Books a seat.\r\n * @param {{\r\n *   seat: number\r\n * }} input - where\r\n */",
                Some("{ seat: number }"),
            ),
            (
                "/**\n * Books a seat.\n * @param {object} input\n * @param {number} input.seat\n * @param {string} [input.meal=fish]\n */",
                Some("{ seat: number; meal?: string }"),
            ),
            ("/**\r * Books a seat.\r * @param {string} input.first-name\r */", Some("{ \"first-name\": string }")),
            ("/** Books a seat. */ /** @param {string} input */", None),
        ] {
            assert_eq!(super::read(source), ("Books a seat.".into(), kind.map(String::from)), "{source}");
        }
    }
}
