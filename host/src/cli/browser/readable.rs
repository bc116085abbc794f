//! An action's details, for a person at a terminal.

use codecell_browser::Action;
use serde_json::Value;

pub(super) fn lines(action: Option<Action>, details: &Value) -> Vec<String> {
    let mut lines: Vec<String> = match action {
        Some(Action::Doctor) => each(&details["checks"]).map(check).collect(),
        Some(Action::Profiles) => {
            let importable = |profile: &Value| format!("importable: {}", columns(profile, &["browser", "id", "name"]));
            each(&details["profiles"]).map(profile).chain(each(&details["systemProfiles"]).map(importable)).collect()
        }
        Some(Action::Tabs) if details["running"] == false => vec!["No tabs: the browser is not running.".into()],
        Some(Action::Tabs) if details["tabCount"] == 0 => vec!["No tabs.".into()],
        Some(Action::Tabs) => {
            numbered(&details["tabs"], |tab| columns(tab, &["tabId", "label", "title", "url", "urlUnavailableReason"]))
        }
        Some(Action::Open) => vec![format!("opened {}", columns(details, &["tabId", "label", "url"]))],
        Some(Action::Focus) => vec![format!("focused {}", plain(&details["targetId"]))],
        Some(Action::Close) => vec![format!("closed {}", plain(&details["targetId"]))],
        Some(Action::Navigate) => vec![columns(details, &["url", "download"])],
        Some(Action::Screenshot | Action::Pdf) => vec![plain(&details["path"])],
        _ if details["results"].is_array() => numbered(&details["results"], |entry| match entry["ok"] == true {
            true => format!("ok  {}", columns(entry, &["url"])).trim_end().into(),
            false => format!("failed: {}", plain(&entry["error"])),
        }),
        _ => match details["text"].as_str() {
            Some(text) => text.lines().chain(details["imagePath"].as_str()).map(str::to_owned).collect(),
            None => fields(details),
        },
    };
    if details["results"].is_array() {
        lines.extend(each(&details["downloads"]).map(|download| format!("downloaded {}", plain(&download["path"]))));
    }
    if let Some(aborted) = details.get("aborted") {
        let [reason, after, skipped] = ["reason", "afterAction", "skipped"].map(|key| plain(&aborted[key]));
        lines.push(format!("aborted after action {after} ({reason}): {skipped} skipped"));
    }
    for dialog in each(&details["browserState"]["dialogs"]["pending"]) {
        lines.push(format!("blocked by a dialog: {}", columns(dialog, &["id", "type", "message"])));
        lines.push("Answer it with `codecell browser call dialog accept:=true`, or `accept:=false`.".into());
    }
    lines.iter().map(|line| inert(line)).collect()
}

/// A page must not send commands to the terminal.
pub(super) fn inert(line: &str) -> String {
    line.replace(['\n', '\r'], " ").replace(|c: char| c.is_control() && c != '\t', "\u{fffd}")
}

fn check(check: &Value) -> String {
    let [status, label, summary] = ["status", "label", "summary"].map(|key| plain(&check[key]));
    let fix = check["fixHint"].as_str().map(|fix| format!(" Fix: {fix}")).unwrap_or_default();
    format!("{status:4}  {label}: {summary}{fix}")
}

fn profile(profile: &Value) -> String {
    let state = match profile["running"] == true {
        true => format!("running, tabs: {}", profile["tabCount"]),
        false => "stopped".into(),
    };
    let default = if profile["isDefault"] == true { "  (default)" } else { "" };
    format!("{}  {state}{default}", columns(profile, &["name", "driver", "cdpUrl"]))
}

fn fields(details: &Value) -> Vec<String> {
    let shown =
        details.as_object().into_iter().flatten().filter(|(key, value)| !value.is_null() && *key != "browserState");
    shown.map(|(key, value)| format!("{key}: {}", plain(value))).collect()
}

fn numbered(list: &Value, line: impl Fn(&Value) -> String) -> Vec<String> {
    each(list).zip(1..).map(|(item, number)| format!("{number}. {}", line(item))).collect()
}

fn columns(object: &Value, keys: &[&str]) -> String {
    keys.iter().map(|key| plain(&object[key])).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("  ")
}

pub(super) fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}
