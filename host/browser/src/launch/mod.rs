//! Starts Chromium on a private pipe, and sees to it that it ends.

mod cookies;
mod data_dir;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::error::{Code, Error, Result};
use crate::executable;
use crate::folders::expand_home;
use crate::settings::{ProfileSettings, Settings};
use crate::snap::{Snap, temporary_folder};
use data_dir::DataDir;

/// How long a browser that should exit has to save its cookies before it is killed.
const EXIT_GRACE: Duration = Duration::from_secs(5);
const STDERR_TAIL_BYTES: usize = 1500;

const FLAGS: &[&str] = &[
    // No port is opened, and Chromium exits when the pipe closes, as it does when codecell is killed.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--hide-crash-restore-bubble",
    "--disable-search-engine-choice-screen",
    "--window-size=1280,860",
    // Nobody would see that a popup was blocked, or could allow it.
    "--disable-popup-blocking",
    // No traffic but that of the pages.
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-client-side-phishing-detection",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-quic",
    "--disable-sync",
    "--metrics-recording-only",
    "--no-pings",
    // An agent works in tabs that nobody looks at, and faster than a person.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-back-forward-cache",
    // A keyring would prompt, and a container's /dev/shm is too small.
    "--password-store=basic",
    "--use-mock-keychain",
    "--disable-dev-shm-usage",
];

/// Services that call home; DeferRendererTasksAfterInput, which lets the next act overtake the timers that the last one
/// set; PaintHolding, which drops input that arrives just after a navigation; Prerender2, which swaps a tab's target
/// for another; RenderDocument, which rebuilds a frame for each page of a site; and the address bar's popups, which are
/// pages that load at every launch.
const DISABLED_FEATURES: &str = "AutofillServerCommunication,DeferRendererTasksAfterInput,MediaRouter,\
                                 NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,Prerender2,RenderDocument,\
                                 Translate,WebUIOmniboxAimPopup,WebUIOmniboxPopup";

/// How a profile's browser is launched.
pub(crate) struct Plan {
    pub executable: Option<PathBuf>,
    pub snap: Option<Snap>,
    pub headless: bool,
    pub no_sandbox: bool,
    pub data_dir: PathBuf,
    data_dir_is_private: bool,
    resolver_flag: Option<String>,
    extra_args: Vec<String>,
}

impl Plan {
    pub fn new(settings: &Settings, profile: &ProfileSettings, private_data_dir: PathBuf) -> Self {
        let is_root = cfg!(target_os = "linux") && geteuid().is_root();
        let executable = profile.executable_path.as_deref().or(settings.executable_path.as_deref()).map(expand_home);
        let snap = Snap::of(executable.as_deref());
        let private_data_dir = match &snap {
            Some(snap) => snap.writable(private_data_dir),
            None => private_data_dir,
        };
        Self {
            executable,
            snap,
            headless: profile.headless.or(settings.headless).unwrap_or_else(|| !has_display()),
            no_sandbox: settings.no_sandbox || is_root,
            data_dir: profile.user_data_dir.as_deref().map_or(private_data_dir, expand_home),
            data_dir_is_private: profile.user_data_dir.is_none(),
            resolver_flag: settings.ssrf_policy.resolver_flag(),
            extra_args: settings.extra_args.clone(),
        }
    }

    pub fn uses_proxy(&self) -> bool {
        let flags = ["proxy-server", "proxy-pac-url", "proxy-auto-detect"];
        // Chromium takes a flag with one dash too.
        self.extra_args.iter().any(|arg| flags.iter().any(|flag| arg.trim().trim_start_matches('-').starts_with(flag)))
    }

    /// The value that `extraArgs` gives a flag. Chromium takes the last, so it replaces ours.
    fn extra_value(&self, flag: &str) -> Option<&str> {
        self.extra_args
            .iter()
            .rev()
            .find_map(|arg| arg.trim().trim_start_matches('-').strip_prefix(flag)?.strip_prefix('='))
    }

    /// Refuses a folder of the user's choice if a launch would erase cookies in it.
    pub fn check_cookies(&self) -> Result<()> {
        let chosen = self.extra_value("user-data-dir").map(Path::new);
        let Some(folder) = chosen.or((!self.data_dir_is_private).then_some(&self.data_dir)) else { return Ok(()) };
        let has_keyring = self.extra_value("password-store").is_some_and(|store| store != "basic");
        cookies::check(folder, has_keyring && cfg!(target_os = "linux"))
    }

    /// Starts the process, and returns our end of its DevTools pipe.
    pub fn launch(&self) -> Result<(Process, UnixStream)> {
        if !self.headless && !has_display() {
            return Err(Code::NoDisplay.error(
                "A visible window was asked for, but neither DISPLAY nor WAYLAND_DISPLAY is set. \
                 Set `browser.headless` to true, or run codecell in a desktop session.",
            ));
        }
        let executable = executable::choose(self.executable.as_deref())?;
        let data_dir = DataDir::claim(&self.data_dir, &temporary_folder(self.snap.as_ref())).map_err(|error| {
            let path = self.data_dir.display();
            Error::new(format!(
                "The browser profile {path} cannot be used: {error}. Set `stateDir` to a writable folder."
            ))
        })?;
        if matches!(data_dir, DataDir::Owned { .. }) {
            self.check_cookies()?;
        }
        if self.data_dir_is_private {
            data_dir.clear_stale_lock();
        }
        let mut command = self.command(&executable, data_dir.path());
        command.stdout(data_dir.removal_trigger().map_or_else(Stdio::null, Stdio::from));
        let (child, pipe) = spawn_on_pipe(command).map_err(|error| {
            Error::new(format!("{} could not be run: {error}. Check `browser.executablePath`.", executable.display()))
        })?;
        Ok((Process::supervise(child, executable, data_dir), pipe))
    }

    fn command(&self, executable: &Path, data_dir: &Path) -> Command {
        // Chromium reads only the last flag of each kind, so the user's features are merged with ours.
        let merged = |flag: &str, ours: &'static str| {
            let features: Vec<_> =
                self.extra_args.iter().filter_map(|arg| arg.strip_prefix(flag)).chain([ours]).collect();
            format!("{flag}{}", features.join(","))
        };
        let mut data_dir_flag = std::ffi::OsString::from("--user-data-dir=");
        data_dir_flag.push(data_dir);
        let mut command = Command::new(executable);
        command
            .args(FLAGS)
            .arg(data_dir_flag)
            .args(self.headless.then_some(["--headless=new", "--mute-audio"]).into_iter().flatten())
            .args(self.no_sandbox.then_some("--no-sandbox"))
            .args((!self.uses_proxy()).then_some("--no-proxy-server"))
            .args(&self.resolver_flag)
            .args(&self.extra_args)
            .args([merged("--enable-features=", "WebMCP"), merged("--disable-features=", DISABLED_FEATURES)]);
        command
    }
}

pub(crate) fn has_display() -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    !cfg!(target_os = "linux") || is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
}

/// Chromium reads commands from descriptor 3 and writes to descriptor 4. One socket serves as both.
fn spawn_on_pipe(mut command: Command) -> io::Result<(Child, UnixStream)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let theirs = OwnedFd::from(theirs);
    let hand_over = move || {
        for target in [3, 4] {
            // rustix duplicates only onto a descriptor that is already open and owned.
            // SAFETY: both calls take plain integers. `theirs` is open, and what they replace is the child's own copy.
            if unsafe { libc::dup2(theirs.as_raw_fd(), target) < 0 || libc::fcntl(target, libc::F_SETFD, 0) < 0 } {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: between fork and exec the closure makes only async-signal-safe calls, and allocates nothing.
    unsafe { command.pre_exec(hand_over) };
    command.stdin(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    Ok((command.spawn()?, UnixStream::from_std(ours)?))
}

/// A launched browser. Dropping this ends it.
pub(crate) struct Process {
    pub pid: Option<u32>,
    pub executable: PathBuf,
    pub data_dir: PathBuf,
    pub data_dir_is_temporary: bool,
    should_exit: CancellationToken,
    /// The exit status and the end of stderr, once the process is gone and its profile is free.
    exit_report: watch::Receiver<Option<String>>,
}

impl Process {
    fn supervise(mut child: Child, executable: PathBuf, data_dir: DataDir) -> Self {
        let (report, exit_report) = watch::channel(None);
        let should_exit = CancellationToken::new();
        let process = Self {
            pid: child.id(),
            executable,
            data_dir: data_dir.path().to_owned(),
            data_dir_is_temporary: matches!(data_dir, DataDir::Temporary { .. }),
            should_exit: should_exit.clone(),
            exit_report,
        };
        let group = child.id().and_then(|pid| Pid::from_raw(pid as i32));
        tokio::spawn(async move {
            let (stderr, mut tail) = (child.stderr.take(), Vec::new());
            let overdue = async {
                should_exit.cancelled().await;
                tokio::time::sleep(EXIT_GRACE).await;
            };
            let drain = async {
                keep_tail(stderr, &mut tail).await;
                std::future::pending::<()>().await;
            };
            tokio::select! { biased; () = drain => {}, _ = child.wait() => {}, () = overdue => {} }
            if let Some(group) = group {
                // The child leads this group, so it holds only its descendants.
                let _ = kill_process_group(group, Signal::KILL);
            }
            let status = child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            let _ = tokio::task::spawn_blocking(|| drop(data_dir)).await;
            report.send_replace(Some(format!("{status}\n{}", String::from_utf8_lossy(&tail).trim())));
        });
        process
    }

    /// Waits for the browser to exit, kills it if it does not, and returns what it said last.
    pub async fn end(&self) -> String {
        self.should_exit.cancel();
        let mut exit_report = self.exit_report.clone();
        exit_report.wait_for(Option::is_some).await.ok().and_then(|report| report.clone()).unwrap_or_default()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.should_exit.cancel();
    }
}

async fn keep_tail(stderr: Option<ChildStderr>, tail: &mut Vec<u8>) {
    let Some(mut stderr) = stderr else { return };
    while stderr.read_buf(tail).await.is_ok_and(|count| count > 0) {
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
    }
}
