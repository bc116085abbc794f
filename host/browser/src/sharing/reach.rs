//! The caller's side: finds a profile's owner, or starts one, and has it run a call.

use std::{
    fs::{self, File},
    io,
    process::Stdio,
    time::Duration,
};

use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::{
    Input, Located, Outcome, OwnerCommand, SharedBrowser,
    address::Address,
    wire::{Connection, Greeting, MAX_MESSAGE_BYTES, Rules, Verb},
};
use crate::action::Action;
use crate::contract::{Caller, Effect, Kind, Reply, Target};
use crate::images;

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);

/// Another process, which owns a profile and waits for one call.
pub(super) struct Owner {
    pub greeting: Greeting,
    connection: Connection,
}

impl Owner {
    pub async fn find(address: &Address) -> Result<Option<Self>, String> {
        let Some(stream) = address.connect().await else { return Ok(None) };
        let pid = stream.peer_cred().ok().and_then(|peer| peer.pid()).unwrap_or_default();
        let mut connection = Connection::new(stream);
        let greeting = tokio::time::timeout(GREETING_TIMEOUT, connection.receive()).await.map_err(|_| {
            format!("Process {pid} owns this browser profile and does not answer. Resume it or end it.")
        })?;
        Ok(greeting.map(|greeting| Self { greeting, connection }))
    }
}

impl SharedBrowser {
    pub(super) async fn call_owner(&self, owner: Owner, profile: &str, caller: &Caller, input: Input) -> Reply {
        let Owner { greeting, mut connection } = owner;
        let (action, intent) = (Action::of(&input), self.intent_of(&input));
        let conflict = self.conflict(&greeting, profile);
        if let Some(conflict) = &conflict
            && !matches!(action, Some(Action::Status | Action::Doctor | Action::Profiles | Action::Stop))
        {
            return Reply::new(Err(conflict.clone()), Effect::NotSent);
        }
        let is_about_a_tab = intent.as_ref().is_some_and(|intent| intent.target != Target::All);
        if !greeting.takes_callers && caller.run.is_some() && is_about_a_tab {
            return Reply::new(Err(outdated(greeting.pid, profile)), Effect::NotSent);
        }
        let is_read = intent.is_some_and(|intent| intent.kind == Kind::Read);
        let effect_of_failure = if is_read { Effect::Refused } else { Effect::Unknown };
        let reply = match greeting.takes_callers {
            true => connection.exchange(&(Verb::Call, caller, &input)).await,
            false => connection.exchange(&input).await.map(|outcome: Outcome| {
                let effect = if outcome.is_ok() { Effect::Done } else { effect_of_failure };
                Reply::new(outcome, effect)
            }),
        };
        let mut reply = reply.unwrap_or_else(|| {
            let warning = if is_read { "" } else { " It may have taken effect." };
            Reply::new(Err(ended(greeting.pid, warning)), effect_of_failure)
        });
        if let Ok(details) = &mut reply.outcome {
            self.complete(action, details, &greeting, conflict);
        }
        reply
    }

    pub(super) async fn locate_at_owner(&self, owner: Owner, profile: &str, caller: &Caller, input: Input) -> Located {
        let Owner { greeting, mut connection } = owner;
        if let Some(conflict) = self.conflict(&greeting, profile) {
            return Err(conflict);
        }
        if !greeting.takes_callers {
            return Err(outdated(greeting.pid, profile));
        }
        connection.exchange(&(Verb::Locate, caller, &input)).await.unwrap_or_else(|| Err(ended(greeting.pid, "")))
    }

    /// Why this process may not use the owner's browser.
    fn conflict(&self, owner: &Greeting, profile: &str) -> Option<String> {
        Rules::new(&self.settings, profile).conflict_with(&owner.rules).map(|key| {
            format!(
                "The browser of profile {profile:?} belongs to process {}, which has another `browser.{key}`. \
                 Use the same configuration file, or `stop` that browser first, or set another `stateDir`.",
                owner.pid
            )
        })
    }

    /// Adds to an owner's result what only the caller knows, and notes the picture that it names.
    fn complete(&self, action: Option<Action>, details: &mut Value, owner: &Greeting, conflict: Option<String>) {
        match action {
            Some(Action::Status | Action::Start) => {
                details["owner"] = json!({ "pid": owner.pid, "background": owner.background });
                if let Some(conflict) = conflict {
                    details["settingsConflict"] = conflict.into();
                }
            }
            Some(Action::Doctor) => {
                if let (Some(conflict), Some(checks)) = (conflict, details["checks"].as_array_mut()) {
                    let summary = "The running browser has other settings.";
                    checks.push(json!({
                        "id": "owner", "label": "Owner", "status": "fail", "summary": summary, "fixHint": conflict,
                    }));
                    details["ok"] = false.into();
                }
            }
            Some(Action::Screenshot | Action::Snapshot) => {
                if let Some(path) = details["path"].as_str().or(details["imagePath"].as_str()) {
                    let mut pictures = self.owners_pictures.lock();
                    pictures.truncate(images::MAX_FILES - 1);
                    pictures.push_front(path.into());
                }
            }
            _ => {}
        }
    }

    /// Starts a background owner, unless the one in `started` still runs. Of several that race, one gets the lock.
    pub(super) fn start_owner(
        &self,
        command: &OwnerCommand,
        profile: &str,
        started: &mut Option<Child>,
    ) -> Result<(), String> {
        let address = Address::new(&self.state_dir, profile);
        let log = address.file("log");
        match started.as_mut().map(Child::try_wait) {
            Some(Ok(None)) => return Ok(()),
            Some(Ok(Some(status))) if !status.success() => {
                let said = fs::read_to_string(&log).unwrap_or_default();
                return Err(format!("The browser's background process did not start ({status}). {}", said.trim()));
            }
            _ => {}
        }
        let spawn = || -> io::Result<Child> {
            address.make_folder()?;
            let mut command = Command::from(command(profile)?);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()
        };
        *started = Some(spawn().map_err(|error| self.unusable_folder(&error))?);
        Ok(())
    }
}

fn ended(pid: u32, warning: &str) -> String {
    format!(
        "Process {pid}, which owned the browser, ended during this call, or the call was over {} MiB.{warning} \
         Look at `tabs`; the next action starts a browser if there is none.",
        MAX_MESSAGE_BYTES >> 20
    )
}

fn outdated(pid: u32, profile: &str) -> String {
    format!(
        "The browser of profile {profile:?} belongs to process {pid}, an earlier version of codecell, which cannot \
         tell a run what a call did. Nothing was sent. `stop` that browser; the next action starts a new one."
    )
}
