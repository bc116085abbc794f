//! The `doctor` action: what a profile needs, and the fix for whatever it lacks. It launches nothing.

use serde::Serialize;
use serde_json::{Value, json};

use crate::launch::{self, Plan, executable};
use crate::profile::Profile;
use crate::settings::Settings;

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

pub(crate) fn doctor(profile: &Profile, settings: &Settings) -> Value {
    let status = profile.status(settings.enabled);
    let checks = [
        ("settings", "Settings", configuration(profile, settings)),
        ("executable", "Executable", program(&profile.plan)),
        ("display", "Display", display(&profile.plan)),
        ("sandbox", "Sandbox", sandbox(&profile.plan, settings)),
        ("connection", "Connection", connection(&status)),
    ]
    .map(|(id, label, finding)| Check { id, label, finding });
    let ok = checks.iter().all(|check| check.finding.status != Status::Fail);
    json!({ "ok": ok, "profile": status["profile"], "transport": status["transport"], "checks": checks, "status": status })
}

fn configuration(profile: &Profile, settings: &Settings) -> Finding {
    match profile.check_settings() {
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

fn connection(status: &Value) -> Finding {
    match status["note"].as_str() {
        Some(note) => Status::Warn.with_fix(note, "End the other process, or give this one its own `stateDir`."),
        None if status["cdpReady"] == true => Status::Pass.because("The browser is running and connected."),
        None => Status::Info.because("The browser is not running. The first action that needs it starts it."),
    }
}
