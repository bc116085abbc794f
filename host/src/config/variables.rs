//! `${NAME}`, `${env:NAME}` and `${NAME:-default}` in a server's entry and in secrets.

/// Replaces each reference once: a variable's value is never searched for more. `$${` gives a literal `${`.
pub(super) fn expand(text: &str) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        expanded += before;
        rest = after;
        if before.ends_with('$') {
            expanded.push('{');
        } else if let Some((reference, after)) = after.split_once('}')
            && let Some(value) = value_of(reference)?
        {
            expanded += &value;
            rest = after;
        } else {
            expanded += "${";
        }
    }
    Ok(expanded + rest)
}

/// [`expand`], and `~` at the start is the home folder.
pub(crate) fn expand_path(text: &str) -> Result<String, String> {
    match text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => expand(&format!("${{HOME}}{rest}")),
        None => expand(text),
    }
}

/// Text that [`expand`] gives back as it is.
pub(crate) fn escape(text: &str) -> String {
    text.replace("${", "$${")
}

/// The environment variables that the text refers to.
pub(crate) fn names_in(text: &str) -> impl Iterator<Item = &str> {
    let references = text.match_indices("${").filter(|(at, _)| !text[..*at].ends_with('$'));
    let names = references.filter_map(|(at, _)| text[at + 2..].split_once('}')?.0.split(":-").next());
    names.map(|name| name.strip_prefix("env:").unwrap_or(name)).filter(|name| is_name(name) && *name != "userHome")
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Gives `None` for what names no variable, such as a piece of a script.
fn value_of(reference: &str) -> Result<Option<String>, String> {
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
    if name.starts_with("input:") {
        return Err(format!("${{{name}}} is a prompt of VS Code. Write ${{NAME}}, and set that environment variable"));
    }
    if let Some(path) = name.strip_prefix("file:") {
        let text = super::file::read(expand_path(path)?.as_ref());
        return text
            .map(|text| Some(text.trim().into()))
            .map_err(|problem| format!("{path}: {}", problem.trim_end_matches('.')));
    }
    let name = name.strip_prefix("env:").unwrap_or(name);
    if !is_name(name) {
        return Ok(None);
    }
    let value = std::env::var(if name == "userHome" { "HOME" } else { name }).ok();
    match value.filter(|value| !value.is_empty() || default.is_none()).or(default.map(String::from)) {
        None if name == "workspaceFolder" => {
            Err("${workspaceFolder} has no value, since neither the file nor codecell is in a project. Write the folder's path".into())
        }
        None => Err(format!(
            "the environment variable {name} is not set. Set it where codecell starts, or write ${{{name}:-default}}"
        )),
        value => Ok(value),
    }
}
