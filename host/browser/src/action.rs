//! The actions of the tool, and the kinds of act. Their names are spelled only here.

use serde_json::{Map, Value};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::args::Args;
use crate::error::{Code, Error, Result};

/// The `action` of a call, in the order in which the schema lists them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    Status,
    Start,
    Stop,
    Doctor,
    Profiles,
    ImportProfile,
    Tabs,
    Open,
    Focus,
    Close,
    Navigate,
    Text,
    Snapshot,
    Act,
    Dialog,
    Screenshot,
    Pdf,
    Upload,
    Download,
    WaitForDownload,
    Console,
    Requests,
    Errors,
    Emulate,
    Judge,
    Read,
    WaitForEvent,
}

impl Action {
    /// The action that an input names, if it is one.
    pub fn of(input: &Map<String, Value>) -> Option<Self> {
        Self::named_in(Args::new(input))
    }

    pub(crate) fn named_in(args: Args<'_>) -> Option<Self> {
        args.word("action")?.parse().ok()
    }

    pub(crate) fn unknown(name: &str) -> Error {
        Error::new(format!("Unknown action {name:?}. Set `action` to one of: {}.", Self::VARIANTS.join(", ")))
    }

    pub(crate) fn may_launch(self) -> bool {
        use Action::*;
        match self {
            Status | Doctor | Profiles | Tabs | Stop => false,
            Start | ImportProfile | Open | Focus | Close | Navigate | Text | Snapshot | Act | Dialog | Screenshot
            | Pdf | Upload | Download | WaitForDownload | Console | Requests | Errors | Emulate | Judge | Read
            | WaitForEvent => true,
        }
    }
}

/// The `kind` of an act.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantNames)]
#[strum(serialize_all = "camelCase")]
pub(crate) enum ActKind {
    Click,
    ClickCoords,
    Type,
    Press,
    Hover,
    ScrollIntoView,
    Drag,
    Select,
    Fill,
    Resize,
    Wait,
    Evaluate,
    Close,
    Batch,
    Check,
    Focus,
    Mouse,
    CallTool,
}

impl ActKind {
    pub fn named_in(act: Args<'_>) -> Option<Self> {
        act.word("kind")?.parse().ok()
    }

    pub fn parse(act: Args<'_>) -> Result<Self> {
        Self::named_in(act).ok_or_else(|| {
            let kinds = Self::VARIANTS.join(", ");
            Code::KindRequired.error(match act.word("kind") {
                None => format!("`kind` is missing. Set it to one of: {kinds}."),
                Some(kind) => format!("There is no act {kind:?}. Use one of: {kinds}."),
            })
        })
    }
}
