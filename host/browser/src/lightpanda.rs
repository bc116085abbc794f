//! What a Lightpanda profile refuses. Lightpanda runs a page's scripts, but lays nothing out and holds one page.

use crate::args::Args;
use crate::error::{Code, Error, Result};
use crate::profile::Profile;

pub(crate) const ENGINE: &str = "lightpanda";
const USE_CHROMIUM: &str = "Use a Chromium profile.";

/// Refuses a call that Lightpanda cannot carry out, before anything is sent to it.
pub(crate) fn check(action: &str, args: Args<'_>, profile: &Profile) -> Result<()> {
    match action {
        "open" if profile.ready_tabs().is_some_and(|tabs| tabs.count() > 0) => {
            Err(unsupported("a second tab", "Use `navigate` in the open one, or `close` it first."))
        }
        "screenshot" | "pdf" => {
            Err(unsupported(&format!("`{action}`"), "Read the page with `snapshot`, or use a Chromium profile."))
        }
        "upload" | "download" | "waitfordownload" | "dialog" | "emulate" | "console" | "errors" | "requests" => {
            Err(unsupported(&format!("`{action}`"), USE_CHROMIUM))
        }
        "snapshot" => check_snapshot(args),
        "act" => check_act(args.of_act()?),
        _ => Ok(()),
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
    let kind = args.string("kind").ok().flatten().unwrap_or_default();
    let instead = match kind {
        "click" | "type" | "press" | "select" | "fill" => {
            "Use `evaluate` with the `ref`, as in `el => el.click()`, or a Chromium profile for real input."
        }
        "clickCoords" | "hover" | "scrollIntoView" | "drag" | "resize" => USE_CHROMIUM,
        "batch" => "Send the acts singly.",
        _ => return Ok(()),
    };
    Err(unsupported(&format!("the act `{kind}`"), instead))
}

fn unsupported(what: &str, instead: &str) -> Error {
    Code::Unsupported.error(format!("A Lightpanda profile does not support {what}. {instead}"))
}
