//! The caller's side: finds a profile's owner, or starts one, and has it run a call.

use std::{
    fs::{self, File},
    io,
    path::Path,
    process::Stdio,
    time::Duration,
};

use serde_json::json;
use tokio::process::{Child, Command};

use super::{
    Answer, Input, SharedBrowser, action_of,
    address::Address,
    wire::{Connection, Greeting, MAX_MESSAGE_BYTES, Rules},
};

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// As many as the browser keeps on disk.
const MAX_PICTURES: usize = 200;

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
    pub(super) async fn call_owner(&self, owner: Owner, profile: &str, input: Input) -> Answer {
        let Owner { greeting: Greeting { pid, background, rules }, mut connection } = owner;
        let action = action_of(&input);
        let conflict = Rules::new(&self.settings, profile).conflict_with(&rules).map(|key| {
            format!(
                "The browser of profile {profile:?} belongs to process {pid}, which has another `browser.{key}`. \
                 Use the same configuration file, or `stop` that browser first, or set another `stateDir`."
            )
        });
        if let Some(conflict) = &conflict
            && !matches!(action, "status" | "doctor" | "profiles" | "stop")
        {
            return Err(conflict.clone());
        }
        let exchange = async {
            connection.send(&input).await?;
            connection.receive::<Answer>().await
        };
        let mut details = exchange.await.ok_or_else(|| {
            format!(
                "Process {pid}, which owned the browser, ended during this call, or the call was over {} MiB. \
                 It may have taken effect. Look at `tabs`; the next action starts a browser if there is none.",
                MAX_MESSAGE_BYTES >> 20
            )
        })??;
        match action {
            "status" | "start" => {
                details["owner"] = json!({ "pid": pid, "background": background });
                if let Some(conflict) = conflict {
                    details["settingsConflict"] = conflict.into();
                }
            }
            "doctor" => {
                if let (Some(conflict), Some(checks)) = (conflict, details["checks"].as_array_mut()) {
                    let summary = "The running browser has other settings.";
                    checks.push(json!({
                        "id": "owner", "label": "Owner", "status": "fail", "summary": summary, "fixHint": conflict,
                    }));
                    details["ok"] = false.into();
                }
            }
            "screenshot" | "snapshot" => {
                if let Some(path) = details["path"].as_str().or(details["imagePath"].as_str()) {
                    let mut pictures = self.owners_pictures.lock().expect("no panic under this lock");
                    pictures.truncate(MAX_PICTURES - 1);
                    pictures.push_front(path.into());
                }
            }
            _ => {}
        }
        Ok(details)
    }

    /// Starts a background owner, unless the one in `started` still runs. Of several that race, one gets the lock.
    pub(super) fn start_owner(
        &self,
        config: Option<&Path>,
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
            let mut command = Command::new(std::env::current_exe()?);
            if let Some(config) = config {
                command.arg("--config").arg(config);
            }
            command.args(["browser", &format!("--browser-profile={profile}"), "own"]);
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()
        };
        *started = Some(spawn().map_err(|error| self.unusable_folder(&error))?);
        Ok(())
    }
}
