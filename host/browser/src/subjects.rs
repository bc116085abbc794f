//! The names by which a policy rules on calls, such as `browser:navigate` and `browser:act:click`.

use serde_json::{Map, Value};
use strum::VariantNames;

use crate::action::{ActKind, Action};

/// The action, and every act that the call could be read as holding, however it is nested.
pub fn subjects(input: &Map<String, Value>) -> Vec<String> {
    let action = word(input, "action").unwrap_or_default();
    let mut subjects = vec![of_action(action)];
    let mut acts = Vec::from_iter((Action::of(input) == Some(Action::Act)).then_some(input));
    while let Some(act) = acts.pop() {
        subjects.extend(word(act, "kind").map(of_act));
        // `wait` runs its `fn` in the page, as `evaluate` does.
        subjects.extend(word(act, "fn").filter(|script| !script.is_empty()).map(|_| of_act(ActKind::Evaluate.into())));
        let entries = act.get("actions").and_then(Value::as_array).into_iter().flatten();
        acts.extend(entries.chain(act.get("request")).filter_map(Value::as_object));
    }
    subjects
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
