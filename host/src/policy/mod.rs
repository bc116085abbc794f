//! Which calls are denied, and which need a person's approval.

mod audit;

use std::{path::PathBuf, sync::Mutex};

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use self::audit::{AuditLine, AuditLog, Decision};

/// A pattern is a callable name with `*` wildcards, or `browser:ACTION`, or `browser:act:KIND`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "an object with `deny` and `approve`")]
#[schemars(rename = "Policy")]
pub(crate) struct Settings {
    /// Patterns of calls that are never sent.
    deny: Vec<String>,
    /// Patterns of calls that wait for a person's approval.
    approve: Vec<String>,
    /// A file that gets a line of JSON for each call. A relative path starts from this file's folder.
    pub audit_log: Option<PathBuf>,
}

struct Pattern {
    text: String,
    regex: Regex,
}

impl Pattern {
    fn new(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let parts: Vec<_> = text.split('*').map(regex::escape).collect();
        let regex = Regex::new(&format!("^{}$", parts.join(".*")));
        Ok(Self { text: text.to_owned(), regex: regex.map_err(|_| "a pattern in `policy` is too long. Shorten it.")? })
    }

    /// `*close*` is about tools, and not about the browser's action of that name.
    fn matches(&self, subject: &str) -> bool {
        self.text.contains(':') == subject.contains(':') && self.regex.is_match(subject)
    }
}

pub(crate) enum Ruling {
    Allow,
    Approve,
    /// With what was denied.
    Deny(String),
}

pub(crate) struct Policy {
    deny: Vec<Pattern>,
    approve: Vec<Pattern>,
    reported_idle: Mutex<Vec<String>>,
}

impl Policy {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let compile = |texts: &[String]| texts.iter().map(|text| Pattern::new(text)).collect::<Result<_, _>>();
        Ok(Self {
            deny: compile(&settings.deny)?,
            approve: compile(&settings.approve)?,
            reported_idle: Mutex::default(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.deny.is_empty() && self.approve.is_empty()
    }

    pub fn denies(&self, callable_name: &str) -> bool {
        self.deny.iter().any(|pattern| pattern.matches(callable_name))
    }

    /// `browser_input` is given for a call of the built-in browser.
    pub fn rule(&self, callable_name: &str, browser_input: Option<&Map<String, Value>>) -> Ruling {
        if self.is_empty() {
            return Ruling::Allow;
        }
        let mut subjects = vec![callable_name.to_owned()];
        subjects.extend(browser_input.into_iter().flat_map(browser_subjects));
        let first = |patterns: &[Pattern]| subjects.iter().find(|subject| patterns.iter().any(|p| p.matches(subject)));
        match first(&self.deny) {
            Some(subject) => Ruling::Deny(subject.clone()),
            None if first(&self.approve).is_some() => Ruling::Approve,
            None => Ruling::Allow,
        }
    }

    /// Logs each pattern that has come to match none of these tools, and none of the browser's actions.
    pub fn warn_of_idle_patterns<'a>(&self, callable_names: impl Iterator<Item = &'a str>) {
        let actions = codecell_browser::ACTIONS.iter().map(|action| format!("browser:{action}"));
        let acts = codecell_browser::ACT_KINDS.split(", ").map(|kind| format!("browser:act:{kind}"));
        let subjects: Vec<String> = callable_names.map(str::to_owned).chain(actions).chain(acts).collect();
        let patterns = self.deny.iter().chain(&self.approve);
        let idle = patterns.filter(|pattern| !subjects.iter().any(|subject| pattern.matches(subject)));
        let idle: Vec<String> = idle.map(|pattern| pattern.text.clone()).collect();
        let reported =
            std::mem::replace(&mut *self.reported_idle.lock().expect("no panic under this lock"), idle.clone());
        for pattern in idle.iter().filter(|pattern| !reported.contains(pattern)) {
            tracing::warn!("the policy pattern {pattern:?} matches no tool. `codecell tools` lists the callable names");
        }
    }
}

fn word<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    Some(fields.get(key)?.as_str()?.trim())
}

/// The action, and every act that the call could be read as holding, however it is nested.
fn browser_subjects(input: &Map<String, Value>) -> Vec<String> {
    let action = word(input, "action").unwrap_or_default();
    let mut subjects = vec![format!("browser:{action}")];
    let mut acts = Vec::from_iter((action == "act").then_some(input));
    while let Some(act) = acts.pop() {
        subjects.extend(word(act, "kind").map(|kind| format!("browser:act:{kind}")));
        // `wait` runs its `fn` in the page, as `evaluate` does.
        subjects.extend(word(act, "fn").filter(|script| !script.is_empty()).map(|_| "browser:act:evaluate".into()));
        let entries = act.get("actions").and_then(Value::as_array).into_iter().flatten();
        acts.extend(entries.chain(act.get("request")).filter_map(Value::as_object));
    }
    subjects
}
