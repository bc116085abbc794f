//! The names by which a policy rules on calls, such as `browser:navigate` and `browser:act:click`.

use serde_json::{Map, Value};
use strum::VariantNames;

use crate::action::{ActKind, Action};

/// The action, and every act that the call could be read as holding, however it is nested.
pub fn subjects(input: &Map<String, Value>) -> Vec<String> {
    let action = word(input, "action").unwrap_or_default();
    let mut subjects = vec![of_action(action)];
    if Action::of(input) == Some(Action::Read) {
        subjects.extend(also_reads(word(input, "what").unwrap_or_default()).map(|action| of_action(action.into())));
    }
    if Action::of(input) == Some(Action::WaitForEvent) {
        subjects.extend(also_reads(word(input, "event").unwrap_or_default()).map(|action| of_action(action.into())));
    }
    let mut acts = Vec::from_iter((Action::of(input) == Some(Action::Act)).then_some(input));
    while let Some(act) = acts.pop() {
        subjects.extend(word(act, "kind").map(of_act));
        subjects.extend(also_does(act).iter().map(|kind| of_act(kind.into())));
        // `wait` runs its `fn` in the page, as `evaluate` does.
        subjects.extend(word(act, "fn").filter(|script| !script.is_empty()).map(|_| of_act(ActKind::Evaluate.into())));
        let entries = act.get("actions").and_then(Value::as_array).into_iter().flatten();
        acts.extend(entries.chain(act.get("request")).filter_map(Value::as_object));
    }
    subjects
}

/// The action that gives the same as a `read` or a `waitforevent`.
fn also_reads(what: &str) -> Option<Action> {
    match what {
        "snapshot" => Some(Action::Snapshot),
        "request" | "response" | "body" => Some(Action::Requests),
        "download" => Some(Action::WaitForDownload),
        "content" | "markdown" | "table" | "textContent" | "innerText" | "innerHTML" => Some(Action::Text),
        _ => None,
    }
}

/// The other acts that this one has the effect of, so that a denied act is denied by every route.
fn also_does(act: &Map<String, Value>) -> &'static [ActKind] {
    use ActKind::*;
    let is_dragging = act.get("heldButtons").and_then(Value::as_array).is_some_and(|held| !held.is_empty());
    let event = word(act, "event").unwrap_or_default();
    match (word(act, "kind").and_then(|kind| kind.parse().ok()), word(act, "mode")) {
        (Some(Check), _) => &[Click, Fill],
        (Some(Type), Some("keys")) => &[Press],
        (Some(Type), None) if act.contains_key("api") => &[Fill],
        (Some(Mouse), Some("move")) | (Some(Hover), _) if is_dragging => &[Hover, Drag],
        (Some(Mouse), Some("move")) => &[Hover],
        (Some(Mouse), Some("wheel")) => &[],
        (Some(Mouse), _) => &[Click, ClickCoords],
        (Some(Evaluate), _) if ["click", "mouse", "pointer"].iter().any(|part| event.contains(part)) => &[Click],
        (Some(Evaluate), _) if event.starts_with("key") => &[Press],
        _ => &[],
    }
}

/// Every subject that a valid call could have.
pub fn possible_subjects() -> Vec<String> {
    Action::VARIANTS.iter().copied().map(of_action).chain(ActKind::VARIANTS.iter().copied().map(of_act)).collect()
}

fn of_action(action: &str) -> String {
    format!("browser:{action}")
}

fn of_act(kind: &str) -> String {
    format!("browser:act:{kind}")
}

fn word<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    Some(fields.get(key)?.as_str()?.trim())
}
