//! `codecell browser`: the browser tool from a shell.

mod arguments;
mod plan;
mod readable;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use codecell_browser::{Action, OwnerCommand, Role, SharedBrowser};
use serde_json::{Map, Value, json};

use super::{Problem, until_signalled};
use crate::config::Config;
pub(super) use arguments::{Arguments, EXAMPLES};
use arguments::{Command, Tab};

pub(super) fn run(arguments: Arguments, config: Config, config_path: Option<PathBuf>) -> Result<ExitCode, Problem> {
    let Arguments { browser_profile: profile, json, command } = arguments;
    let role = match command {
        Command::Own { .. } => {
            // Leaves the terminal, so that closing it or pressing Ctrl-C there does not end the browser.
            let _ = rustix::process::setsid();
            Role::Background
        }
        _ => Role::Command(owner_command(config_path)),
    };
    // A plan is read before signals are caught, so that Ctrl-C ends a read from the terminal.
    let command = match command {
        Command::Batch(batch) => Work::Call(plan::input(batch).map_err(Problem::WrongUse)?),
        Command::Action(action) => Work::Call(json!(action)),
        Command::Call { action, fields } => {
            Work::Call(fields.into_iter().chain([("action".to_owned(), action.into())]).collect())
        }
        Command::Doctor { deep: false } => Work::Call(json!({ "action": "doctor" })),
        Command::Doctor { deep: true } => Work::DeepDoctor,
        Command::Tab(Tab::Select { position }) => Work::Select(position.get()),
        Command::Own { idle_seconds } => Work::Own(Duration::from_secs(idle_seconds.into())),
    };
    let browser = SharedBrowser::new(config.browser, config.state_dir, role);
    let shell = Shell { browser: &browser, profile, json };
    super::block_on(async {
        let outcome = until_signalled(shell.run(command)).await;
        browser.shutdown().await;
        outcome
    })
}

/// This program again, as `codecell browser own` with the same configuration.
fn owner_command(config: Option<PathBuf>) -> OwnerCommand {
    Box::new(move |profile| {
        let mut command = std::process::Command::new(std::env::current_exe()?);
        if let Some(config) = &config {
            command.arg("--config").arg(config);
        }
        command.args(["browser", &format!("--browser-profile={profile}"), "own"]).env_remove(super::npx::VARIABLE);
        Ok(command)
    })
}

enum Work {
    Call(Value),
    DeepDoctor,
    Select(usize),
    Own(Duration),
}

struct Shell<'a> {
    browser: &'a SharedBrowser,
    profile: Option<String>,
    json: bool,
}

impl Shell<'_> {
    async fn run(&self, work: Work) -> Result<ExitCode, Problem> {
        let (action, outcome) = match work {
            Work::Call(input) => (input.as_object().and_then(Action::of), self.call(input).await),
            Work::DeepDoctor => (Some(Action::Doctor), self.deep_doctor().await),
            Work::Select(position) => (Some(Action::Focus), self.select(position).await),
            Work::Own(idle) => {
                self.browser.own(self.profile.as_deref(), idle).await.map_err(Problem::Failed)?;
                return Ok(ExitCode::SUCCESS);
            }
        };
        let details = outcome.map_err(|message| Problem::Failed(readable::inert(&message)))?;
        let text = if self.json { format!("{details:#}") } else { readable::lines(action, &details).join("\n") };
        match writeln!(io::stdout(), "{text}") {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            written => written?,
        }
        let failed = readable::each(&details["results"]).chain([&details]).any(|part| part["ok"] == false);
        Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    async fn call(&self, mut input: Value) -> Result<Value, String> {
        let mut input: Map<String, Value> = input.as_object_mut().map(std::mem::take).unwrap_or_default();
        if let Some(profile) = &self.profile {
            input.insert("profile".into(), profile.as_str().into());
        }
        input.retain(|_, value| !value.is_null());
        self.browser.call(input).await
    }

    async fn select(&self, position: usize) -> Result<Value, String> {
        let listed = self.call(json!({ "action": "tabs" })).await?;
        let tab = listed["tabs"].get(position - 1).ok_or_else(|| {
            format!(
                "There is no tab {position} among the {} open. `codecell browser tabs` lists them.",
                listed["tabCount"]
            )
        })?;
        self.call(json!({ "action": "focus", "targetId": tab["targetId"] })).await
    }

    async fn deep_doctor(&self) -> Result<Value, String> {
        let snapshot = self.call(json!({ "action": "snapshot" })).await;
        let mut report = self.call(json!({ "action": "doctor" })).await?;
        let mut check =
            json!({ "id": "snapshot", "label": "Snapshot", "status": "pass", "summary": "A snapshot was taken." });
        if let Err(fix) = snapshot {
            check["status"] = "fail".into();
            check["summary"] = "No snapshot could be taken.".into();
            check["fixHint"] = fix.into();
            report["ok"] = false.into();
        }
        if let Some(checks) = report["checks"].as_array_mut() {
            checks.push(check);
        }
        Ok(report)
    }
}
