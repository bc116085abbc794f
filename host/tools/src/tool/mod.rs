//! The one trait behind which every tool stands.

mod link;
mod reply;
mod state;

use std::{any::Any, collections::BTreeMap, sync::Arc};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use uuid::Uuid;

pub use self::{
    link::{Notice, RunEnd, RunLink},
    reply::{CallError, CallErrorCode, CallStatus, Effect, Outcome, Reply},
    state::{Expected, Intent, IssuedIds, Kind, Location, Observation, Target, Visit},
};

/// JSON text, passed on without being parsed again.
pub type Json = Box<RawValue>;

pub type Input = Map<String, Value>;

pub trait Tool: Send + Sync {
    /// Runs one call. Calls start in the order in which their futures are first polled.
    /// Dropping the future cancels the call, and tells whoever is running it to stop.
    fn call(&self, context: CallContext, input: Input) -> BoxFuture<'_, Reply>;

    /// Follows a call that an earlier process made, and that gave this [`Notice::Task`]. The call is not sent again.
    fn resume(&self, _context: CallContext, _task: String) -> BoxFuture<'_, Reply> {
        let error = CallError::effect_unknown("The call was sent, but its tool cannot say what became of it.");
        Box::pin(async { Reply::new(Err(error), Effect::Unknown) })
    }

    /// What the policy rules on besides the tool's name, such as `browser:act:click`.
    fn subjects(&self, _input: &Input) -> Vec<String> {
        Vec::new()
    }

    /// Whether its own settings ask for a person's approval of each call, whatever the policy says.
    fn needs_approval(&self) -> bool {
        false
    }

    /// Every subject that a call could have.
    fn possible_subjects(&self) -> Vec<String> {
        Vec::new()
    }

    /// The call in a few words, from its input alone. By default the host words it from the name and the arguments.
    fn summary(&self, _input: &Input) -> Option<String> {
        None
    }

    /// What the call would do to the tool's state. It is absent for a call that neither reads nor changes any.
    fn intent(&self, _input: &Input) -> Option<Intent> {
        None
    }

    /// What a retry compares in place of the input, if some of the input makes no difference.
    fn reuse_key(&self, _input: &Input) -> Option<String> {
        None
    }

    /// A digest of where calls go. An approval holds only while this stays the same.
    fn destination(&self) -> Option<String> {
        None
    }

    /// Where a call whose intent has a [`Target::Handle`] would run now. Nothing is sent to that scope.
    /// The observation has no visit if the scope that `context` expects is gone.
    fn locate(&self, _context: CallContext, _input: Input) -> BoxFuture<'_, Result<Observation, CallError>> {
        Box::pin(async { Ok(Observation::default()) })
    }

    /// An [`Observation::picture`] of the scope that `context` expects, in which an earlier call had this input.
    fn picture(&self, _context: CallContext, _input: Input) -> BoxFuture<'_, Option<String>> {
        Box::pin(async { None })
    }

    /// State for one client among many, which the tool gets back in that client's [`CallContext`].
    fn isolated_state(&self) -> Option<ClientState> {
        None
    }
}

/// What a tool keeps apart for one client, such as its tabs and cookies.
pub type ClientState = Arc<dyn Any + Send + Sync>;

/// Who makes a call, and what the run counts on.
#[derive(Clone, Default)]
pub struct CallContext {
    /// Set if the client is one among many.
    pub client: Option<ClientState>,
    pub run: Uuid,
    /// The ids that the run may have been given, by each instance that it has met.
    pub issued_ids: Vec<IssuedIds>,
    pub expected: Option<Expected>,
    /// The name of the client's token, which is empty if it has none.
    pub token: String,
    /// Lives as long as the run does in this process.
    pub life: std::sync::Weak<()>,
    pub link: RunLink,
    /// Whether an [`Observation::picture`] is of use.
    pub wants_picture: bool,
}

/// What a callable name stands for. It holds across restarts, whichever servers are up.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolId {
    /// As the configuration names it. A built-in tool has none.
    pub server: Option<String>,
    /// As the server names it.
    pub tool: String,
    /// Set for `resources.list` and its like, which a tool of the same name must not be taken for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_operation: bool,
}

/// Each callable name of a catalog.
pub type Bindings = BTreeMap<String, ToolId>;

pub fn to_json(value: &impl Serialize) -> Json {
    serde_json::value::to_raw_value(value).expect("the host's own types serialise to JSON")
}
