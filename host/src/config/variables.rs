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

/// Gives `None` for what names no variable, such as a piece of a script.
fn value_of(reference: &str) -> Result<Option<String>, String> {
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, text)| (name, Some(text)));
    if name.starts_with("input:") {
        return Err(format!("${{{name}}} is a prompt of VS Code. Write ${{NAME}}, and set that environment variable"));
    }
    let name = name.strip_prefix("env:").unwrap_or(name);
    if !name.starts_with(|first: char| !first.is_ascii_digit())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        return Ok(None);
    }
    let value = std::env::var(if name == "userHome" { "HOME" } else { name }).ok();
    match value.filter(|value| !value.is_empty() || default.is_none()).or(default.map(String::from)) {
        None => Err(format!(
            "the environment variable {name} is not set. Set it where codecell starts, or write ${{{name}:-default}}"
        )),
        value => Ok(value),
    }
}
