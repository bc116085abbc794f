//! The `doctor` action: what a profile needs, and the fix for whatever it lacks. It launches nothing.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::attach::Attachment;
use crate::executable;
use crate::folders::expand_home;
use crate::launch::{self, Plan};
use crate::profile::{Profile, Source};
use crate::settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum CheckStatus {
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
    status: CheckStatus,
    summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix_hint: Option<String>,
}

impl CheckStatus {
    fn because(self, summary: impl Into<String>) -> Finding {
        Finding { status: self, summary: summary.into(), fix_hint: None }
    }

    fn with_fix(self, summary: impl Into<String>, fix: impl ToString) -> Finding {
        Finding { fix_hint: Some(fix.to_string()), ..self.because(summary) }
    }
}

pub(crate) async fn doctor(profile: &Profile, settings: &Settings) -> Value {
    let attached = match profile.source() {
        Source::Attach(attachment) => Some(reach(profile, attachment, settings).await),
        Source::Launch(_) => None,
    };
    let status = profile.status().await;
    let if_launched = |check: &dyn Fn(&Plan) -> Finding| match profile.source() {
        Source::Attach(_) => CheckStatus::Info.because("Not needed: this profile attaches to a running browser."),
        Source::Launch(plan) => check(plan),
    };
    let checks = [
        ("settings", "Settings", configuration(profile, settings)),
        ("executable", "Executable", if_launched(&program)),
        ("display", "Display", if_launched(&display)),
        ("sandbox", "Sandbox", if_launched(&|plan| sandbox(plan, settings))),
        ("connection", "Connection", attached.unwrap_or_else(|| connection(&status))),
    ];
    let snap = if let Source::Launch(plan) = profile.source() { snap(plan, settings) } else { None };
    let checks = checks.into_iter().chain(snap.map(|finding| ("snap", "Snap", finding)));
    let checks: Vec<_> = checks.map(|(id, label, finding)| Check { id, label, finding }).collect();
    let ok = checks.iter().all(|check| check.finding.status != CheckStatus::Fail);
    json!({ "ok": ok, "profile": status["profile"], "transport": status["transport"], "checks": checks, "status": status })
}

fn configuration(profile: &Profile, settings: &Settings) -> Finding {
    let check_cookies = |()| match profile.source() {
        Source::Launch(plan) if profile.ready_tabs().is_none() => plan.check_cookies(),
        _ => Ok(()),
    };
    match profile.check_settings().and_then(check_cookies) {
        _ if !settings.enabled => {
            CheckStatus::Fail.with_fix("The browser tool is off.", "Set `browser.enabled` to true.")
        }
        Err(fix) => CheckStatus::Fail.with_fix("This profile cannot be used as it is configured.", fix),
        Ok(()) => CheckStatus::Pass.because("The browser tool is on."),
    }
}

fn program(plan: &Plan) -> Finding {
    match executable::choose(plan.executable.as_deref()) {
        Ok(path) => CheckStatus::Pass.because(path.to_string_lossy()),
        Err(fix) => CheckStatus::Fail.with_fix("There is no browser to launch.", fix),
    }
}

fn snap(plan: &Plan, settings: &Settings) -> Option<Finding> {
    let snap = plan.snap.as_ref()?;
    let folders = [
        ("userDataDir", Some(plan.data_dir.as_path())),
        ("uploadDir", settings.upload_dir.as_deref()),
        ("downloadDir", settings.download_dir.as_deref()),
    ];
    let barred = folders.into_iter().find_map(|(key, folder)| {
        Some((key, std::path::absolute(expand_home(folder?)).ok().filter(|folder| !snap.can_write(folder))?))
    });
    Some(match barred {
        None => CheckStatus::Pass.because(format!(
            "The browser is the snap {}, with its profile in {}.",
            snap.name,
            plan.data_dir.display()
        )),
        Some((key, folder)) => CheckStatus::Fail.with_fix(
            format!("The browser is the snap {}, which cannot reach {}.", snap.name, folder.display()),
            format!("Remove `{key}`, or set it to a folder in your home that is not hidden."),
        ),
    })
}

fn display(plan: &Plan) -> Finding {
    match (plan.headless, launch::has_display()) {
        (true, _) => CheckStatus::Pass.because("The browser is headless, and needs none."),
        (false, true) => CheckStatus::Pass.because("The browser has a visible window."),
        (false, false) => CheckStatus::Fail.with_fix(
            "A visible window is asked for, but neither DISPLAY nor WAYLAND_DISPLAY is set.",
            "Set `browser.headless` to true, or run codecell in a desktop session.",
        ),
    }
}

fn sandbox(plan: &Plan, settings: &Settings) -> Finding {
    match (plan.no_sandbox, settings.no_sandbox) {
        (false, _) => CheckStatus::Pass.because("Chromium's sandbox is on."),
        (true, true) => CheckStatus::Warn.with_fix("Chromium's sandbox is off.", "Remove `browser.noSandbox`."),
        (true, false) => CheckStatus::Warn
            .with_fix("Chromium's sandbox is off, because it cannot start as root.", "Run codecell as another user."),
    }
}

/// Connects to an attached browser, unless that would put a prompt before a person.
async fn reach(profile: &Profile, attachment: &Attachment, settings: &Settings) -> Finding {
    if !settings.enabled || profile.check_settings().is_err() {
        return CheckStatus::Info.because("Not tried until the settings are right.");
    }
    let reached = if attachment.needs_approval && profile.ready_tabs().is_none() {
        let waiting = "Remote debugging is on. The first action connects, which the person may have to allow.";
        attachment.look().await.map(|_| CheckStatus::Info.because(waiting))
    } else {
        profile.start(CONNECT_TIMEOUT).await.map(|_| CheckStatus::Pass.because("The browser is running and connected."))
    };
    reached.unwrap_or_else(|fix| CheckStatus::Fail.with_fix("The browser cannot be reached.", fix))
}

fn connection(status: &Value) -> Finding {
    match status["note"].as_str() {
        Some(note) => CheckStatus::Warn.with_fix(note, "End the other process, or give this one its own `stateDir`."),
        None if status["cdpReady"] == true => CheckStatus::Pass.because("The browser is running and connected."),
        None => CheckStatus::Info.because("The browser is not running. The first action that needs it starts it."),
    }
}
