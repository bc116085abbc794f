//! The variables of an `envFile`, read as editors read them: `$` is plain text, and a value may hold spaces.

use std::{collections::BTreeMap, path::Path};

pub(super) fn read(path: &Path) -> Result<BTreeMap<String, String>, String> {
    let text = super::file::read(path).and_then(|text| parse(&text));
    text.map_err(|problem| format!("its \"envFile\", {}: {}", path.display(), problem.trim_end_matches('.')))
}

fn parse(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut variables = BTreeMap::new();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let (name, value) = (line.strip_prefix("export ").unwrap_or(line).split_once('='))
            .ok_or_else(|| format!("line {number} has no `=`. Write it as NAME=value"))?;
        let value = match value.trim_start().split_at_checked(1) {
            Some((quote @ ("\"" | "'" | "`"), rest)) => {
                let mut rest = rest.to_owned();
                let end = loop {
                    if let Some((end, _)) =
                        rest.match_indices(quote).find(|(at, _)| quote != "\"" || !rest[..*at].ends_with('\\'))
                    {
                        break end;
                    }
                    let (more, _) =
                        lines.next().ok_or_else(|| format!("the quote in line {number} is not closed. Close it"))?;
                    rest = format!("{rest}\n{more}");
                };
                rest.truncate(end);
                if quote == "\"" { rest.replace("\\n", "\n").replace("\\\"", "\"") } else { rest }
            }
            _ => value.split(" #").next().unwrap_or_default().trim().to_owned(),
        };
        variables.insert(name.trim().to_owned(), value);
    }
    Ok(variables)
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_are_read_as_people_write_them() {
        let text =
            "\u{feff}# note\r\nexport A = two words # why\r\nB='$x #1'\r\n\r\nC=\"a\\nb\r\nc\\\"\"\r\nD=\r\nE=a#b=c";
        let expected = [("A", "two words"), ("B", "$x #1"), ("C", "a\nb\nc\""), ("D", ""), ("E", "a#b=c")];
        assert_eq!(super::parse(text).unwrap(), expected.map(|(name, value)| (name.into(), value.into())).into());
        assert!(super::parse("A=1\nsecret").unwrap_err().starts_with("line 2 has no"));
        assert!(super::parse("A='open").unwrap_err().contains("not closed"));
    }
}
