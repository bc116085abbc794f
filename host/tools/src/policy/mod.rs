//! Which calls are denied, and which need a person's approval.

mod audit;

use std::{path::PathBuf, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;
use wildmatch::WildMatchPattern;

pub use self::audit::{Audit, AuditLine, Decision};

const DAY_SECONDS: u64 = 24 * 60 * 60;
const MAX_APPROVAL_SECONDS: u64 = 30 * DAY_SECONDS;

/// A pattern is a callable name with `*` wildcards, or `browser:ACTION`, or `browser:act:KIND`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object with `deny` and `approve`")]
#[schemars(rename = "Policy")]
pub struct Settings {
    /// Patterns of calls that are never sent.
    deny: Vec<String>,
    /// Patterns of calls that wait for a person's approval.
    approve: Vec<String>,
    /// A file that gets a line of JSON for each call. A relative path starts from this file's folder.
    pub audit_log: Option<PathBuf>,
    /// How long a run that awaits a person's approval is kept. The default is a day.
    #[serde(deserialize_with = "approval_seconds")]
    #[schemars(range(min = 1, max = MAX_APPROVAL_SECONDS))]
    approval_ttl_seconds: Option<u64>,
}

impl Settings {
    pub fn approval_ttl(&self) -> Duration {
        Duration::from_secs(self.approval_ttl_seconds.unwrap_or(DAY_SECONDS))
    }
}

fn approval_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let Some(written) = Option::<Value>::deserialize(deserializer)? else { return Ok(None) };
    let is_valid = |seconds: &f64| seconds.fract() == 0.0 && (1.0..=MAX_APPROVAL_SECONDS as f64).contains(seconds);
    written.as_f64().filter(is_valid).map(|seconds| Some(seconds as u64)).ok_or_else(|| {
        D::Error::custom(format!("expected a whole number of seconds from 1 to {MAX_APPROVAL_SECONDS} (30 days)"))
    })
}

/// What a pattern is matched against: a name of a tool, or `TOOL:ACTION` for what a call of it does.
#[derive(Clone)]
pub struct Subject {
    text: String,
    required_part: String,
}

impl Subject {
    pub fn new(text: String) -> Self {
        Self { text, required_part: String::new() }
    }

    /// Matched only by a pattern that holds `part` itself, and not a wildcard in its place.
    pub fn if_spelled_out(text: String, part: String) -> Self {
        Self { text, required_part: part }
    }
}

/// Only `*` is special. NUL stands in for the one-character wildcard, so that `?` means itself.
pub type Glob = WildMatchPattern<'*', '\0'>;

struct Pattern {
    text: String,
    glob: Glob,
}

impl Pattern {
    fn new(text: &str) -> Self {
        let text = text.trim();
        Self { text: text.to_owned(), glob: Glob::new(text) }
    }

    /// `*close*` is about tools, and not about a tool's action of that name.
    fn matches(&self, Subject { text, required_part }: &Subject) -> bool {
        self.text.contains(':') == text.contains(':') && self.text.contains(required_part) && self.glob.matches(text)
    }
}

pub enum Ruling {
    Allow,
    Approve,
    /// With what was denied.
    Deny(String),
}

pub struct Policy {
    deny: Vec<Pattern>,
    approve: Vec<Pattern>,
    reported_idle: Mutex<Vec<String>>,
}

impl Policy {
    pub fn new(settings: &Settings) -> Self {
        let compile = |texts: &[String]| texts.iter().map(|text| Pattern::new(text)).collect();
        Self { deny: compile(&settings.deny), approve: compile(&settings.approve), reported_idle: Mutex::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.deny.is_empty() && self.approve.is_empty()
    }

    /// A call is covered by a pattern that matches any of its subjects.
    pub fn rule<'a>(&self, subjects: impl IntoIterator<Item = &'a Subject, IntoIter: Clone>) -> Ruling {
        let subjects = subjects.into_iter();
        let first = |patterns: &[Pattern]| subjects.clone().find(|subject| patterns.iter().any(|p| p.matches(subject)));
        match first(&self.deny) {
            Some(subject) => Ruling::Deny(subject.text.clone()),
            None if first(&self.approve).is_some() => Ruling::Approve,
            None => Ruling::Allow,
        }
    }

    /// Logs each pattern that has come to match none of the subjects that a call could have.
    pub fn warn_of_idle_patterns(&self, subjects: &[Subject]) {
        let patterns = self.deny.iter().chain(&self.approve);
        let idle = patterns.filter(|pattern| !subjects.iter().any(|subject| pattern.matches(subject)));
        let idle: Vec<String> = idle.map(|pattern| pattern.text.clone()).collect();
        let reported = std::mem::replace(&mut *self.reported_idle.lock(), idle.clone());
        for pattern in idle.iter().filter(|pattern| !reported.contains(pattern)) {
            tracing::warn!("the policy pattern {pattern:?} matches no tool. `codecell tools` lists the callable names");
        }
    }
}
