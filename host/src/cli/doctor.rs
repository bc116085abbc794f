//! `codecell doctor`: one line for each thing that must work.

use std::{
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use super::{Problem, with_host};
use crate::{
    client::Client,
    config::{Config, ConfigError},
    host::Host,
    result::Status,
    run::CallOptions,
    sandbox::{LAYERS, Layer},
};

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Pass,
    Warn,
    Fail,
}

struct Check {
    subject: &'static str,
    verdict: Verdict,
    /// What was found and, unless it passed, what to do.
    finding: String,
}

pub(super) fn run(config: Result<Config, ConfigError>) -> Result<ExitCode, Problem> {
    let mut checks = vec![configuration(&config)];
    // The other checks are worth having even if the file is at fault. None of them needs a server.
    let config = Config { servers: Vec::new(), ..config.unwrap_or_default() };
    with_host(config, async |host| {
        checks.extend(engine(host).await);
        Ok(report(&checks)?)
    })
}

fn report(checks: &[Check]) -> io::Result<ExitCode> {
    for Check { subject, verdict, finding } in checks {
        let verdict = match verdict {
            Verdict::Pass => "pass",
            Verdict::Warn => "warn",
            Verdict::Fail => "FAIL",
        };
        writeln!(io::stdout(), "{verdict}  {subject}: {}", finding.replace('\n', " "))?;
    }
    Ok(ExitCode::from(u8::from(checks.iter().any(|check| check.verdict == Verdict::Fail))))
}

fn configuration(config: &Result<Config, ConfigError>) -> Check {
    let (verdict, finding) = match config {
        Ok(config) => (Verdict::Pass, format!("valid; servers: {}", config.servers.len())),
        Err(error) => (Verdict::Fail, error.to_string()),
    };
    Check { subject: "configuration", verdict, finding }
}

/// Runs a cell, whose worker tells the host of any layer that it lacks.
async fn engine(host: Arc<Host>) -> Vec<Check> {
    let (verdict, finding) =
        match Client::new(host.clone()).exec("return 6 * 7;".into(), CallOptions::default()).await.status {
            Status::Completed { value } if value == 42 => (Verdict::Pass, "a cell ran".into()),
            Status::Failed(failure) => (Verdict::Fail, failure.error),
            other => (Verdict::Fail, format!("`return 6 * 7;` gave {}", serde_json::json!(other))),
        };
    let layers = LAYERS.iter().map(|layer| sandbox(layer, &host, verdict == Verdict::Pass));
    std::iter::once(Check { subject: "engine", verdict, finding }).chain(layers).collect()
}

fn sandbox(layer: &Layer, host: &Host, a_cell_ran: bool) -> Check {
    let (verdict, finding) = if host.missing_layers.contains(layer) {
        let verdict = if layer.is_essential { Verdict::Fail } else { Verdict::Warn };
        (verdict, format!("missing. It needs {}; a container must let its system calls through.", layer.needs))
    } else if a_cell_ran {
        (Verdict::Pass, format!("forbids {}", layer.forbids))
    } else {
        (Verdict::Warn, "unknown, because no cell ran".into())
    };
    Check { subject: layer.name, verdict, finding }
}
