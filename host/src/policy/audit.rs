//! One line for each call: who made it, what was decided and what came of it. Never its arguments or result.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use uuid::Uuid;

use crate::{client::Client, tool::CallStatus};

pub(crate) struct AuditLog(File);

impl AuditLog {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options().append(true).create(true).mode(0o600).open(path).map(Self).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open {}: {error}. Correct `policy.auditLog`.", path.display()))
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Decision {
    Allowed,
    /// Answered from the run that this one retries.
    Reused,
    /// Its input was at fault.
    Invalid,
    Denied,
    /// It awaited approval when its run ended.
    Undecided,
    Approved,
    /// A person said no.
    Refused,
}

/// Written when it is dropped, so that a call which is cut off has its line too.
pub(crate) struct AuditLine {
    pub client: Arc<Client>,
    pub run: Uuid,
    pub tool: String,
    pub decision: Decision,
    /// Absent unless the call was sent.
    pub outcome: Option<CallStatus>,
}

impl Drop for AuditLine {
    fn drop(&mut self) {
        let Self { client, run, tool, .. } = &*self;
        let decision = match self.decision {
            Decision::Allowed => "allowed",
            Decision::Reused => "reused",
            Decision::Invalid => "invalid",
            Decision::Denied => "denied",
            Decision::Undecided => "undecided",
            Decision::Approved => "approved",
            Decision::Refused => "refused",
        };
        let outcome = match self.outcome {
            None => "not_sent",
            Some(CallStatus::Done) => "done",
            Some(CallStatus::Failed) => "failed",
            Some(CallStatus::Unknown) => "unknown",
        };
        client.host.metrics.call_ended(tool, outcome);
        let name = &client.identity.name;
        tracing::info!(target: "audit", parent: None, client = name, %run, tool, decision, outcome);
        let Some(AuditLog(file)) = &client.host.audit_log else { return };
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let line = serde_json::json!({
            "time": time, "client": name, "run": run.to_string(), "tool": tool, "decision": decision, "outcome": outcome
        });
        if let Err(error) = (&*file).write_all(format!("{line}\n").as_bytes()) {
            tracing::error!("the audit log cannot be written ({error}), and lacks this line: {line}");
        }
    }
}
