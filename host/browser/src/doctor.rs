//! The `doctor` action: what a profile needs, and the fix for whatever it lacks. It launches nothing.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::attach::Attachment;
use crate::launch::{self, Plan, executable};
use crate::profile::Profile;
use crate::settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Pass,
    Info,
    Warn,
    Fail,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Check {
    id: &'static str,
    label: &'static str,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    status: Status,
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix_hint: Option<String>,
}

impl Status {
    fn because(self, summary: impl Into<String>) -> Finding {
        Finding { status: self, summary: summary.into(), fix_hint: None }
    }

    fn with_fix(self, summary: impl Into<String>, fix: impl ToString) -> Finding {
        Finding { fix_hint: Some(fix.to_string()), ..self.because(summary) }
    }
}

pub(crate) async fn doctor(profile: &Profile, settings: &Settings) -> Value {
    let attached = match &profile.attachment {
        Some(attachment) => Some(reach(profile, attachment, settings).await),
        None => None,
    };
    let status = profile.status(settings.enabled).await;
    let if_launched = |finding| match profile.attachment {
        Some(_) => Status::Info.because("Not needed: this profile attaches to a running browser."),
        None => finding,
    };
    let checks = [
        ("settings", "Settings", configuration(profile, settings)),
        ("executable", "Executable", if_launched(program(&profile.plan))),
        ("display", "Display", if_launched(display(&profile.plan))),
        ("sandbox", "Sandbox", if_launched(sandbox(&profile.plan, settings))),
        ("connection", "Connection", attached.unwrap_or_else(|| connection(&status))),
    ]
    .map(|(id, label, finding)| Check { id, label, finding });
    let ok = checks.iter().all(|check| check.finding.status != Status::Fail);
    json!({ "ok": ok, "profile": status["profile"], "transport": status["transport"], "checks": checks, "status": status })
}

fn configuration(profile: &Profile, settings: &Settings) -> Finding {
    let would_launch = profile.attachment.is_none() && profile.ready_tabs().is_none();
    match profile.check_settings().and_then(|()| if would_launch { profile.plan.check_cookies() } else { Ok(()) }) {
        _ if !settings.enabled => Status::Fail.with_fix("The browser tool is off.", "Set `browser.enabled` to true."),
        Err(fix) => Status::Fail.with_fix("This profile cannot be used as it is configured.", fix),
        Ok(()) => Status::Pass.because("The browser tool is on."),
    }
}

fn program(plan: &Plan) -> Finding {
    match executable::choose(plan.executable.as_deref()) {
        Ok(path) => Status::Pass.because(path.to_string_lossy()),
        Err(fix) => Status::Fail.with_fix("There is no browser to launch.", fix),
    }
}

fn display(plan: &Plan) -> Finding {
    match (plan.headless, launch::has_display()) {
        (true, _) => Status::Pass.because("The browser is headless, and needs none."),
        (false, true) => Status::Pass.because("The browser has a visible window."),
        (false, false) => Status::Fail.with_fix(
            "A visible window is asked for, but neither DISPLAY nor WAYLAND_DISPLAY is set.",
            "Set `browser.headless` to true, or run codecell in a desktop session.",
        ),
    }
}

fn sandbox(plan: &Plan, settings: &Settings) -> Finding {
    match (plan.no_sandbox, settings.no_sandbox) {
        (false, _) => Status::Pass.because("Chromium's sandbox is on."),
        (true, true) => Status::Warn.with_fix("Chromium's sandbox is off.", "Remove `browser.noSandbox`."),
        (true, false) => Status::Warn
            .with_fix("Chromium's sandbox is off, because it cannot start as root.", "Run codecell as another user."),
    }
}

/// Connects to an attached browser, unless that would put a prompt before a person.
async fn reach(profile: &Profile, attachment: &Attachment, settings: &Settings) -> Finding {
    if !settings.enabled || profile.check_settings().is_err() {
        return Status::Info.because("Not tried until the settings are right.");
    }
    let reached = if attachment.needs_approval && profile.ready_tabs().is_none() {
        let waiting = "Remote debugging is on. The first action connects, which the person may have to allow.";
        attachment.look().await.map(|_| Status::Info.because(waiting))
    } else {
        profile.start(CONNECT_TIMEOUT).await.map(|_| Status::Pass.because("The browser is running and connected."))
    };
    reached.unwrap_or_else(|fix| Status::Fail.with_fix("The browser cannot be reached.", fix))
}

fn connection(status: &Value) -> Finding {
    match status["note"].as_str() {
        Some(note) => Status::Warn.with_fix(note, "End the other process, or give this one its own `stateDir`."),
        None if status["cdpReady"] == true => Status::Pass.because("The browser is running and connected."),
        None => Status::Info.because("The browser is not running. The first action that needs it starts it."),
    }
}
