//! Starts the engine as a child of the host, and explains why it failed.

use std::{io, os::fd::OwnedFd, path::PathBuf, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    process::{Child, Command},
    time::timeout,
};

use super::Unavailable;
use crate::{
    arguments::{self, ENGINE_ARGUMENT, VERSION_MISMATCH_STATUS},
    frames,
    protocol::Setup,
    system,
};

const MAX_STDERR_BYTES: u64 = 2048;
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct EngineCommand {
    program: Option<PathBuf>,
    setup: Vec<u8>,
}

impl EngineCommand {
    pub fn new(program: Option<PathBuf>, setup: &Setup) -> Self {
        Self { program, setup: frames::encoded(setup) }
    }

    /// Starts a process in `role` and sends it the setup, without waiting for V8. Dropping the child kills it.
    pub async fn start(&self, role: &str) -> Result<(UnixStream, Child), Unavailable> {
        let program = self.program.clone().map_or_else(system::own_program, Ok);
        let program = program.map_err(|error| Unavailable(format!("cannot find codecell's own file: {error}")))?;
        let spawn = || {
            let (ours, theirs) = socket_pair()?;
            let process = Command::new(&program)
                .arg0("codecell")
                .args([ENGINE_ARGUMENT, role, &arguments::version()])
                .env_clear()
                .current_dir("/")
                .stdin(theirs)
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                // Ctrl-C in a terminal is for the host to act on.
                .process_group(0)
                .kill_on_drop(true)
                .spawn()?;
            io::Result::Ok((ours, process))
        };
        let (mut socket, mut process) =
            spawn().map_err(|error| Unavailable(format!("cannot run {}: {error}", program.display())))?;
        match socket.write_all(&self.setup).await {
            Ok(()) => Ok((socket, process)),
            Err(error) => Err(explain(&mut process, error).await),
        }
    }
}

/// Why a process gave no worker: what it printed, and how it ended.
pub(crate) async fn explain(process: &mut Child, error: io::Error) -> Unavailable {
    let status = timeout(EXIT_TIMEOUT, process.wait()).await.ok().and_then(Result::ok);
    let _ = process.start_kill();
    let mut printed = Vec::new();
    if let Some(stderr) = process.stderr.take() {
        let _ = timeout(EXIT_TIMEOUT, stderr.take(MAX_STDERR_BYTES).read_to_end(&mut printed)).await;
    }
    let printed = String::from_utf8_lossy(&printed);
    if status.is_some_and(|status| status.code() == Some(VERSION_MISMATCH_STATUS)) && !printed.is_empty() {
        return Unavailable(printed.trim().to_owned());
    }
    let ending = status.map_or_else(|| error.to_string(), |status| format!("its process ended ({status})"));
    let before_backtrace = printed.split("#FailureMessage").next().unwrap_or_default();
    let words: Vec<_> = before_backtrace.split_whitespace().filter(|&word| word != "#").collect();
    Unavailable(format!(
        "{ending}. {} V8 reserves many gigabytes of address space, so check that `ulimit -v` is unlimited, \
         and that the limits on processes and open files leave room.",
        words.join(" ")
    ))
}

/// Our end does not block; the other process's does.
pub(crate) fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}
