//! What a caller says of itself, and what it learns of a call besides the result.
//!
//! These types pass between processes that may be of different versions, so they only grow.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Who makes a call, and what it counts on. The default is a caller with no past, such as a shell command.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Caller {
    pub run: Option<String>,
    /// From the replies that the run has had.
    pub issued_ids: Vec<IssuedIds>,
    pub expected: Option<Expected>,
    /// The name of its token, if it is one client among many.
    #[serde(default)]
    pub token: Option<String>,
    /// Whether an act, a navigation, a failure or a call that is located gives a picture.
    #[serde(default)]
    pub wants_picture: bool,
    /// Lives as long as the run does. It cannot pass to another process.
    #[serde(skip)]
    pub life: Option<std::sync::Weak<()>>,
}

/// How far one browser has counted its ids. A later browser refuses the caller those, and gives it higher ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IssuedIds {
    /// The profile. It is empty, with no counts, for a run that was stored before ids were counted.
    pub source: String,
    /// One launch, connection or context.
    pub instance: String,
    /// The highest tab number, and the highest ref number in any tab.
    pub counts: Vec<u64>,
}

/// What must hold when the call is sent. A scope is that of an earlier [`Visit`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expected {
    /// The scope's browser still runs, unless this run stopped it or the call loads a page.
    Instance { scope: String },
    /// The call runs in this tab. If it is gone, a `navigate` that names no tab opens a new one.
    Scope { scope: String },
    /// As `Scope`. The tab is also still at `location`, and no other run has used it since `revision`.
    Unchanged { scope: String, location: Location, revision: u64 },
}

/// Where a tab may be when the call is sent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    At(String),
    /// Anywhere else. An act may wait for its element while the page redirects.
    NotAt(Vec<String>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    pub outcome: Result<Value, String>,
    pub effect: Effect,
    pub observation: Observation,
}

impl Reply {
    pub fn new(outcome: Result<Value, String>, effect: Effect) -> Self {
        Self { outcome, effect, observation: Observation::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    NotSent,
    /// A load failed for a known reason, or the result reports a failure and no input went out.
    Refused,
    Done,
    /// Something went out, and then the call failed.
    Unknown,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Observation {
    /// The call in a few words, with names in place of its refs.
    pub summary: Option<String>,
    /// Absent if no browser ran.
    pub issued_ids: Option<IssuedIds>,
    /// Absent unless the call got as far as a tab.
    pub visit: Option<Visit>,
    /// What the model should hear of, even if its cell does not look at the result.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The reply may hold what a page says, with no wrapper around it.
    #[serde(default)]
    pub is_unwrapped: bool,
    /// A small JPEG of the tab, as base64.
    #[serde(default)]
    pub picture: Option<String>,
}

/// One call in one tab.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Visit {
    /// The browser's instance and the tab's target id.
    pub scope: String,
    /// Every [`Target::Handle`] that means the tab after the call.
    pub handles: Vec<String>,
    /// The tab's address as the call's first input went out, or else as it began.
    pub location: String,
    /// One for each act in the call. Two acts that do the same have the same, whatever ids they use.
    pub signatures: Vec<String>,
    /// Rises with each act or navigation that may have reached the tab, this call included.
    pub revision: u64,
    /// Whether the last of those came from the calling run.
    pub is_own_revision: bool,
}

/// What a call would do, as far as its input tells.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Intent {
    pub kind: Kind,
    pub target: Target,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// Takes what an earlier act caused, so it cannot be read a second time.
    Event,
    /// Leaves the tab in a state that does not depend on its last one.
    Navigation,
    Act,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// `PROFILE/TARGETID`, or `PROFILE/` for the current tab.
    Handle(String),
    New,
    All,
}
