//! What a Lightpanda profile refuses. Lightpanda runs a page's scripts, but lays nothing out and holds one page.

use crate::action::{ActKind, Action};
use crate::args::Args;
use crate::error::{Code, Error, Result};
use crate::profile::Profile;

const USE_CHROMIUM: &str = "Use a Chromium profile.";

/// Refuses a call that Lightpanda cannot carry out, before anything is sent to it.
pub(crate) fn check(action: Action, args: Args<'_>, profile: &Profile) -> Result<()> {
    use Action::*;
    match action {
        _ if args.is_of_page() => Err(unsupported("`page`", "Use browser({ action }), or a Chromium profile.")),
        Open if profile.ready_tabs().is_some_and(|tabs| tabs.count() > 0) => {
            Err(unsupported("a second tab", "Use `navigate` in the open one, or `close` it first."))
        }
        Screenshot | Pdf => {
            Err(unsupported(&format!("`{action}`"), "Read the page with `snapshot`, or use a Chromium profile."))
        }
        Upload | Download | WaitForDownload | Dialog | Emulate | Console | Errors | Requests | Read | WaitForEvent => {
            Err(unsupported(&format!("`{action}`"), USE_CHROMIUM))
        }
        Snapshot => check_snapshot(args),
        Act => check_act(args.of_act()?),
        Status | Start | Stop | Doctor | Profiles | ImportProfile | Tabs | Open | Focus | Close | Navigate | Text
        | Judge => Ok(()),
    }
}

fn check_snapshot(args: Args<'_>) -> Result<()> {
    let refusals = [
        (args.flag("labels")?, "`labels`", "Leave it out, or use a Chromium profile."),
        (args.string("snapshotFormat")? == Some("aria"), "the \"aria\" format", "Use the \"ai\" format."),
        (args.string("refs")? == Some("role"), "role refs", "Use `refs: \"aria\"`."),
        (args.string("selector")?.is_some(), "`selector` in a snapshot", "Use `query`, or `text` with `selector`."),
        (args.string("frame")?.is_some(), "`frame` in a snapshot", "`navigate` to the frame's address."),
    ];
    refusals.into_iter().find(|(asked, ..)| *asked).map_or(Ok(()), |(_, what, instead)| Err(unsupported(what, instead)))
}

fn check_act(args: Args<'_>) -> Result<()> {
    use ActKind::*;
    let Some(kind) = ActKind::named_in(args) else { return Ok(()) };
    let instead = match kind {
        Click | Type | Press | Select | Fill => {
            "Use `evaluate` with the `ref`, as in `el => el.click()`, or a Chromium profile for real input."
        }
        ClickCoords | Hover | ScrollIntoView | Drag | Resize | Check | Focus | Mouse | CallTool => USE_CHROMIUM,
        Batch => "Send the acts singly.",
        Wait | Evaluate | Close => return Ok(()),
    };
    Err(unsupported(&format!("the act `{kind}`"), instead))
}

fn unsupported(what: &str, instead: &str) -> Error {
    Code::Unsupported.error(format!("A Lightpanda profile does not support {what}. {instead}"))
}
