//! What to say about a key that codecell does not read.

use serde_json::Value;

use super::schema;

/// Claude Desktop, Claude Code, VS Code and OpenClaw keep these beside their servers.
const OTHERS_AT_TOP: &str = "globalShortcut preferences isUsingBuiltInNodeForMcp isDxtAutoUpdatesEnabled projects \
    inputs sandbox acp agents approvals auth bindings broadcast canvasHost channels cli commands cron diagnostics \
    discovery env gateway hooks logging memory messages meta models nodeHost plugins session skills talk ui \
    update web wizard";
const OTHERS_IN_SERVER: &str = "alwaysAllow alwaysLoad auth autoApprove description dev env_vars gallery icon name \
    settings source transportType trust version";
const OTHERS_IN_CODE_MODE: &str = "enabled executor languages mode runtime";
const OTHERS_IN_BROWSER: &str = "color tabCleanup remoteCdpTimeoutMs remoteCdpHandshakeTimeoutMs";

/// The warning for the key at `path`. There is none for a key that belongs to another program.
pub(super) fn warning(path: &[String], is_foreign: bool) -> Option<String> {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let (key, parents) = path.split_last()?;
    let is_among = |keys: &str| keys.split(' ').any(|other| other == *key);
    let is_anothers = match parents {
        [] | ["mcp" | "tools"] if is_foreign => true,
        // VS Code's settings look like `editor.fontSize` and `[rust]`.
        [] => is_among(OTHERS_AT_TOP) || key.contains(['.', '[']) && !is_dotted_setting(key),
        ["mcpServers" | "servers" | "mcp.servers" | "mcp_servers" | "context_servers" | "mcp", _]
            if *parents != ["mcp", "servers"] =>
        {
            is_among(OTHERS_IN_SERVER)
        }
        ["mcp", "servers", _] => is_among(OTHERS_IN_SERVER),
        ["codeMode"] | ["tools", "codeMode"] => is_among(OTHERS_IN_CODE_MODE),
        ["browser"] | ["browser", "profiles", _] => is_among(OTHERS_IN_BROWSER),
        _ => false,
    };
    if is_anothers {
        return None;
    }
    let advice = match nearest(key, parents) {
        _ if parents.is_empty() && is_dotted_setting(key) => ". Write it as nested objects.".into(),
        Some(known) => format!(". Did you mean {known:?}?"),
        // All else in these two sections is another program's.
        None if matches!(parents, ["mcp" | "tools"]) => return None,
        None => String::new(),
    };
    Some(format!("unknown key {} is ignored{advice}", path.join(".").escape_debug()))
}

/// For a key of a server's entry, once the restrictions that are known have been rewritten.
pub(super) fn is_unknown_restriction(key: &str) -> bool {
    let lower = key.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| lower.contains(word));
    let is_about_tools =
        has_any(&["tool"]) && has_any(&["allow", "abled", "clude", "den", "block", "filter", "approv"]);
    let is_own = ["toolFilter", "approveTools", "sandboxEnabled"].contains(&key);
    let grants = has_any(&["always", "auto"]);
    let is_typo = strsim::damerau_levenshtein(&lower, "toolfilter") <= 2;
    !is_own
        && !grants
        && (is_about_tools
            || is_typo
            || lower == "tools"
            || has_any(&["sandbox", "permission", "confirm", "approval", "allowlist", "denylist", "blocklist"]))
}

/// For a key at the top of the file.
pub(super) fn is_misspelt_policy(key: &str, value: &Value) -> bool {
    let has_rules = value.get("deny").or(value.get("approve")).is_some();
    key.starts_with("policy.")
        || (key != "policy" && has_rules && strsim::damerau_levenshtein(&key.to_lowercase(), "policy") <= 3)
}

fn is_dotted_setting(key: &str) -> bool {
    ["codeMode.", "browser.", "mcpServers.", "tools.codeMode", "search.embeddings", "history.", "storage.url"]
        .iter()
        .any(|section| key.starts_with(section))
}

fn nearest(key: &str, parents: &[&str]) -> Option<String> {
    let key = key.to_lowercase();
    let schema = schema::inlined();
    let section = parents.iter().try_fold(&schema, |section, name| {
        let section = object_form(section);
        section["properties"].get(name).or(section.get("additionalProperties"))
    })?;
    let known = object_form(section)["properties"].as_object()?.keys();
    let likeness = |known: &str| {
        let known = known.to_lowercase();
        strsim::jaro_winkler(&key, &known).max(strsim::normalized_damerau_levenshtein(&key, &known))
    };
    let (score, best) = known.map(|known| (likeness(known), known)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= 0.8).then(|| best.clone())
}

fn object_form(schema: &Value) -> &Value {
    let mut forms = schema["anyOf"].as_array().into_iter().flatten();
    forms.find(|form| form.get("properties").is_some()).unwrap_or(schema)
}
