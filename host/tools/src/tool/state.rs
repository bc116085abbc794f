//! How a tool with state describes its calls, so that a run can tell what is safe to reuse or to send.
//!
//! The examples are the browser's. Runs compare the strings and never look inside them. These types are stored in the
//! run database, so they only grow.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// Changes nothing.
    Read,
    /// Takes what an earlier act caused, such as a download. It cannot be read a second time.
    Event,
    /// Puts the scope in a state that does not depend on its last one. It is safe to send again.
    Navigation,
    /// Anything else. A script is an act.
    Act,
}

impl Kind {
    pub fn changes_state(self) -> bool {
        matches!(self, Self::Navigation | Self::Act)
    }
}

/// What a call would do, as far as its input tells.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub kind: Kind,
    pub target: Target,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    /// The scope that this word means: a tab's id or label, or the word for a profile's current tab.
    Handle(String),
    /// A scope that the call makes.
    New,
    /// No one scope, as when the tabs are listed.
    All,
}

/// What a tool saw as it made or located a call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    /// Better words than the input alone gives: `click "Pay"` for `click e12`.
    pub summary: Option<String>,
    pub issued_ids: Option<IssuedIds>,
    /// Absent unless the call got as far as a scope.
    pub visit: Option<Visit>,
    /// For the run's next result. They are not stored.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The reply may hold what a web page says, with no wrapper around it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unwrapped: bool,
    /// A small JPEG of the scope, as base64. A journal holds one only for a call that awaits approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<String>,
}

/// One call in one scope.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Visit {
    /// It never comes to mean another scope, in any process.
    pub scope: String,
    /// Every [`Target::Handle`] that means the scope after the call. A scope that has ended has none.
    pub handles: Vec<String>,
    /// The scope's address as the call went out.
    pub location: String,
    /// One for each act in the call. Two acts that do the same have the same, whatever ids they use.
    pub signatures: Vec<String>,
    /// Rises with each act or navigation that reaches the scope, from any run, this call included.
    pub revision: u64,
    /// Whether the last of those came from the calling run.
    pub is_own_revision: bool,
}

/// How far one instance of a tool has counted its ids. A later instance refuses the run those, and gives it higher ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuedIds {
    /// What the instances succeed each other in: a profile.
    pub source: String,
    /// One launch of a browser.
    pub instance: String,
    /// For each kind of id, the highest so far.
    pub counts: Vec<u64>,
}

/// What a run counts on for a call. The tool checks it just before it sends anything, and otherwise sends nothing.
#[derive(Debug, Clone, PartialEq)]
pub enum Expected {
    /// The handle last meant this scope. Unless the call is a navigation, the scope's instance must still be running.
    Instance { scope: String },
    /// The call runs in this scope, whichever is current now. If it is gone, a navigation may make a new one.
    Scope { scope: String },
    /// As `Scope`. The scope is also still at `location`, and no other run has changed it since `revision`.
    Unchanged { scope: String, location: Location, revision: u64 },
}

/// Where a scope may be when the call is sent.
#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    At(String),
    /// Anywhere else. An act may wait for its element while the page redirects.
    NotAt(Vec<String>),
}
