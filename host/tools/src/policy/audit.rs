//! One line for each call: who made it, what was decided and what came of it. Never its arguments or result.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
    time::SystemTime,
};

use serde_json::{Value, json};
use uuid::Uuid;

use crate::tool::CallStatus;

/// Is told the tool and the outcome of each call.
pub type CallCounter = Box<dyn Fn(&str, &str) + Send + Sync>;

/// Where the lines go: the log, a counter, and a file if one is set.
pub struct Audit {
    file: Option<File>,
    count: CallCounter,
}

impl Audit {
    pub fn open(path: Option<&Path>, count: CallCounter) -> io::Result<Self> {
        let open = |path: &Path| {
            File::options().append(true).create(true).mode(0o600).open(path).map_err(|error| {
                let message = format!("cannot open {}: {error}. Correct `policy.auditLog`.", path.display());
                io::Error::new(error.kind(), message)
            })
        };
        Ok(Self { file: path.map(open).transpose()?, count })
    }

    /// For what a person does to a run, other than deciding on a call.
    pub fn note(&self, run: Uuid, decision: &str, by: &str) {
        tracing::info!(target: "audit", parent: None, %run, decision, by);
        self.write(json!({ "time": now(), "run": run.to_string(), "decision": decision, "by": by }));
    }

    fn write(&self, line: Value) {
        if let Some(Err(error)) = self.file.as_ref().map(|mut file| file.write_all(format!("{line}\n").as_bytes())) {
            tracing::error!("the audit log cannot be written ({error}), and lacks this line: {line}");
        }
    }
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Allowed,
    /// Answered from the run that this one retries.
    Reused,
    /// Its input was at fault, or a retry could not safely send it.
    Invalid,
    Denied,
    /// It awaited approval when its run ended.
    Undecided,
    Approved,
    /// A person said no.
    Refused,
}

/// Written when it is dropped, so that a call which is cut off has its line too.
pub struct AuditLine {
    pub audit: Arc<Audit>,
    pub client: Arc<str>,
    pub run: Uuid,
    pub tool: String,
    pub decision: Decision,
    /// Who approved or refused the call.
    pub by: Option<String>,
    /// Absent unless the call was sent.
    pub outcome: Option<CallStatus>,
    /// The call has not ended, and a later line will tell of it.
    pub is_put_off: bool,
}

impl Drop for AuditLine {
    fn drop(&mut self) {
        if self.is_put_off {
            return;
        }
        let Self { audit, client, run, tool, by, .. } = &*self;
        let decision: &str = self.decision.into();
        let outcome = match self.outcome {
            None => "not_sent",
            Some(CallStatus::Done) => "done",
            Some(CallStatus::Failed) => "failed",
            Some(CallStatus::Unknown) => "unknown",
        };
        (audit.count)(tool, outcome);
        let name = &**client;
        tracing::info!(target: "audit", parent: None, client = name, %run, tool, decision, outcome, by);
        if audit.file.is_none() {
            return;
        }
        let mut line = json!({
            "time": now(), "client": name, "run": run.to_string(), "tool": tool, "decision": decision, "outcome": outcome
        });
        if let Some(by) = by {
            line["by"] = by.as_str().into();
        }
        audit.write(line);
    }
}
