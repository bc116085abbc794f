//! The host's hold on a template process.

use std::{io, os::fd::OwnedFd, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::UnixStream,
    process::{Child, Command},
    sync::Mutex,
    time::timeout,
};

use super::{Launch, Unavailable};
use crate::{ENGINE_ARGUMENT, linux};

const MAX_COMPLAINT_BYTES: u64 = 2048;
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// The pool and each worker share this, so that a replaced template lives until its last worker has ended.
pub(super) struct Template {
    control: UnixStream,
    process: Mutex<Child>,
}

impl Template {
    pub async fn start(launch: &Launch, setup: &[u8]) -> Result<Self, Unavailable> {
        let spawn = || {
            let (ours, theirs) = socket_pair()?;
            let process = Command::new(&launch.program)
                .arg(ENGINE_ARGUMENT)
                .env_clear()
                .current_dir("/")
                .stdin(theirs)
                .stdout(Stdio::null())
                .stderr(Stdio::piped())
                // Ctrl-C in a terminal is for the host to act on.
                .process_group(0)
                .kill_on_drop(true)
                .spawn()?;
            io::Result::Ok(Self { control: ours, process: Mutex::new(process) })
        };
        let mut template =
            spawn().map_err(|error| Unavailable(format!("cannot run {}: {error}", launch.program.display())))?;
        match template.control.write_all(setup).await {
            Ok(()) => Ok(template),
            Err(error) => Err(template.explain(error).await),
        }
    }

    /// Orders a worker, and returns its socket without waiting for it.
    pub async fn fork(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = socket_pair()?;
        self.control.async_io(Interest::WRITABLE, || linux::send_descriptor(&self.control, &theirs)).await?;
        Ok(ours)
    }

    /// Why the template gave no worker: what it printed, and how it ended.
    pub async fn explain(&self, error: io::Error) -> Unavailable {
        let mut process = self.process.lock().await;
        let ending = match timeout(EXIT_WAIT, process.wait()).await {
            Ok(Ok(status)) => format!("its process ended ({status})"),
            _ => error.to_string(),
        };
        let _ = process.start_kill();
        let mut complaint = Vec::new();
        if let Some(stderr) = process.stderr.take() {
            let _ = timeout(EXIT_WAIT, stderr.take(MAX_COMPLAINT_BYTES).read_to_end(&mut complaint)).await;
        }
        let complaint = String::from_utf8_lossy(&complaint);
        let before_backtrace = complaint.split("#FailureMessage").next().unwrap_or_default();
        let words: Vec<_> = before_backtrace.split_whitespace().filter(|&word| word != "#").collect();
        Unavailable(format!(
            "{ending}. {} V8 reserves many gigabytes of address space, so check that `ulimit -v` is unlimited, \
             and that the limits on processes and open files leave room.",
            words.join(" ")
        ))
    }
}

/// Our end does not block; the other process's does.
fn socket_pair() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs.into()))
}
