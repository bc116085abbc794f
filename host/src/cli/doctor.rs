//! `codecell doctor`: one line for each thing that must work.

use std::{
    io::{self, Write},
    path::Path,
    process::ExitCode,
    sync::Arc,
};

use super::{Problem, with_host};
use crate::{
    client::Client,
    config::{Config, ConfigError},
    host::Host,
};
use codecell_runs::{
    result::{Failure, Reason, Status},
    run::CallOptions,
    sandbox::{LAYERS, Layer},
};
use codecell_tools::{catalog::Source, text::printable};

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Pass,
    Warn,
    Fail,
}

struct Check {
    subject: String,
    verdict: Verdict,
    /// What was found and, unless it passed, what to do.
    finding: String,
}

pub(super) fn run(config: Result<Config, ConfigError>) -> Result<ExitCode, Problem> {
    let mut checks = configuration(&config);
    // The other checks are worth having even if the file is at fault.
    let mut config = config.unwrap_or_default();
    config.servers.iter_mut().for_each(|server| server.is_lazy = false);
    // Its cells are not the user's.
    config.history = None;
    let names: Vec<_> = config.servers.iter().map(|server| server.name.clone()).collect();
    let state = state_folder(&config.state_dir);
    with_host(config, None, async |host| {
        checks.extend(engine(host.clone()).await);
        checks.push(state);
        checks.extend(storage(&host).await);
        checks.extend(names.iter().map(|name| server(name, &host)));
        checks.extend(embeddings(&host).await);
        checks.extend(browser(&host).await);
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
        writeln!(io::stdout(), "{verdict}  {}", printable(&format!("{subject}: {finding}")).replace('\n', " "))?;
    }
    Ok(ExitCode::from(u8::from(checks.iter().any(|check| check.verdict == Verdict::Fail))))
}

fn configuration(config: &Result<Config, ConfigError>) -> Vec<Check> {
    let check = |verdict, finding| Check { subject: "configuration".into(), verdict, finding };
    match config {
        Ok(Config { file: Some(file), servers, warnings, .. }) => {
            let valid = check(Verdict::Pass, format!("{} is valid; servers: {}", file.display(), servers.len()));
            std::iter::once(valid).chain(warnings.iter().map(|text| check(Verdict::Warn, text.clone()))).collect()
        }
        Ok(_) => vec![check(Verdict::Pass, "no file, so the browser is the only tool".into())],
        Err(error) => vec![check(Verdict::Fail, error.to_string())],
    }
}

fn state_folder(folder: &Path) -> Check {
    use std::os::unix::fs::DirBuilderExt;
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let (verdict, finding) = match made.and_then(|()| tempfile::tempfile_in(folder)?.write_all(b"test")) {
        Ok(()) => (Verdict::Pass, "can be written".into()),
        Err(error) => (Verdict::Fail, format!("cannot be written: {error}. Fix that, or set `stateDir`.")),
    };
    Check { subject: "state folder".into(), verdict, finding: format!("{} {finding}", folder.display()) }
}

/// The servers have had their time to start, since a cell has run.
fn server(name: &str, host: &Host) -> Check {
    let opening = format!("MCP server {name:?} ");
    let trouble =
        host.tools.upstreams.warnings().iter().find_map(|text| text.strip_prefix(&opening).map(str::to_owned));
    let tools = host.tools.upstreams.sources().into_iter().find_map(|source| match source {
        Source::Global { server, tools, .. } | Source::Namespace { server, tools, .. } if server == name => {
            Some(tools.len())
        }
        _ => None,
    });
    let (verdict, finding) = match (trouble, tools) {
        (None, Some(tools)) => (Verdict::Pass, format!("started; tools: {tools}")),
        (trouble, _) => (Verdict::Fail, trouble.unwrap_or_else(|| "is not up. RUST_LOG=debug shows why.".into())),
    };
    Check { subject: format!("server {name}"), verdict, finding }
}

async fn storage(host: &Host) -> Option<Check> {
    let (verdict, finding) = match host.records.shared.as_ref()?.describe().await {
        Ok(finding) => (Verdict::Pass, finding),
        Err(error) => (Verdict::Fail, format!("{error}.")),
    };
    Some(Check { subject: "storage".into(), verdict, finding })
}

async fn embeddings(host: &Host) -> Option<Check> {
    let (model, generation) = (host.tools.embeddings.as_ref()?, host.tools.latest());
    let (_, warning) = generation.catalog.search_with(model, "which tools are there", 1).await;
    let (verdict, finding) =
        warning.map_or((Verdict::Pass, "its embeddings answer".into()), |text| (Verdict::Warn, text));
    Some(Check { subject: "search".into(), verdict, finding })
}

/// The browser's own checks, which launch nothing.
async fn browser(host: &Host) -> Vec<Check> {
    let whole = |verdict, finding| vec![Check { subject: "browser".into(), verdict, finding }];
    let Some(browser) = &host.browser else { return whole(Verdict::Pass, "off, by `browser.enabled`".into()) };
    let report = match browser.doctor().await {
        Ok(report) => report,
        Err(problem) => return whole(Verdict::Fail, problem),
    };
    let checks = report["checks"].as_array().into_iter().flatten().map(|check| {
        let [status, id, summary, fix] =
            ["status", "id", "summary", "fixHint"].map(|key| check[key].as_str().unwrap_or_default());
        let verdict = match status {
            "fail" => Verdict::Fail,
            "warn" => Verdict::Warn,
            _ => Verdict::Pass,
        };
        Check { subject: format!("browser ({id})"), verdict, finding: format!("{summary} {fix}").trim_end().into() }
    });
    checks.collect()
}

/// Runs a cell, whose worker tells the host of any layer that it lacks.
async fn engine(host: Arc<Host>) -> Vec<Check> {
    let (verdict, finding) =
        match Client::local(&host).exec("return 6 * 7;".into(), None, CallOptions::default()).await.status {
            Status::Completed { value } if value == 42 => (Verdict::Pass, "a cell ran".into()),
            Status::Failed(failure) => (Verdict::Fail, failure.error),
            other => (Verdict::Fail, format!("`return 6 * 7;` gave {}", serde_json::json!(other))),
        };
    let mut checks = vec![Check { subject: "engine".into(), verdict, finding }];
    if cfg!(target_os = "linux") {
        checks.extend(LAYERS.iter().map(|layer| sandbox(layer, &host, verdict == Verdict::Pass)));
    } else {
        // Not a failure, since nothing on this machine can mend it.
        let finding = "only V8 confines a cell on this system. For seccomp and Landlock, run codecell on Linux.";
        checks.push(Check { subject: "sandbox".into(), verdict: Verdict::Warn, finding: finding.into() });
    }
    checks.push(memory(&host).await);
    checks
}

/// Only the kernel bounds a buffer, and some accept the limit without enforcing it. This one is never written, so it
/// takes no memory even there.
async fn memory(host: &Host) -> Check {
    let limit = host.limits.memory_bytes >> 20;
    let tried = limit + 64;
    let cell = format!("try {{ return new Uint8Array({tried} * 2 ** 20).length > 0; }} catch {{ return false; }}");
    let refused = (Verdict::Pass, format!("a cell is held to {limit} MiB: a buffer of {tried} MiB was refused"));
    let (verdict, finding) = match Client::local(host).exec(cell, None, CallOptions::default()).await.status {
        Status::Completed { value } if value == false => refused,
        Status::Failed(failure) if failure.reason == Failure::new(Reason::OutOfMemory, "").reason => refused,
        Status::Completed { .. } if !cfg!(target_os = "linux") => (
            Verdict::Warn,
            format!(
                "on this system the limit of {limit} MiB bounds a cell's heap, but not its buffers. To bound both, \
                 run codecell on Linux."
            ),
        ),
        Status::Completed { .. } => (
            Verdict::Fail,
            format!(
                "a cell got a buffer of {tried} MiB, although its limit is {limit} MiB. This kernel does not enforce \
                 RLIMIT_DATA, as under gVisor. Limit the memory of codecell's container instead."
            ),
        ),
        _ => (Verdict::Warn, "unknown, because the cell that tries it did not run".into()),
    };
    Check { subject: "memory".into(), verdict, finding }
}

fn sandbox(layer: &Layer, host: &Host, a_cell_ran: bool) -> Check {
    let (verdict, finding) = if host.runs.missing_layers.contains(layer) {
        let verdict = if layer.is_essential { Verdict::Fail } else { Verdict::Warn };
        (verdict, format!("missing. It needs {}; a container must let its system calls through.", layer.needs))
    } else if a_cell_ran {
        (Verdict::Pass, format!("forbids {}", layer.forbids))
    } else {
        (Verdict::Warn, "unknown, because no cell ran".into())
    };
    Check { subject: layer.name.into(), verdict, finding }
}
