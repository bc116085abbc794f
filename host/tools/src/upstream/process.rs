//! A server's process, and all the processes that it starts.

use std::{
    io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::Signal;
use tokio::{
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    time::timeout,
};

use crate::upstream::settings::Program;

/// How long a server gets to exit after its input closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(250);

/// Dropping it kills the whole process group.
pub(super) struct Process {
    child: Child,
    group: group::Group,
}

pub(super) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Process {
    pub fn spawn(program: &Program) -> Result<(Self, Pipes), String> {
        let mut command = Command::new(&program.command);
        command.args(&program.args).envs(&program.env).kill_on_drop(true);
        for name in &program.unset {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &program.cwd {
            command.current_dir(folder);
        }
        let group = group::Group::create(&mut command)
            .map_err(|error| format!("/bin/sh, which ends servers when codecell dies, cannot be run: {error}"))?;
        let mut child = command.spawn().map_err(|error| explain(program, &error))?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };
        let process = Self { child, group };
        Ok((process, Pipes { stdin, stdout, stderr }))
    }

    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Ends the group. Gives the server's exit status if it went by itself; close its input first, so that it can.
    pub async fn stop(mut self) -> Option<ExitStatus> {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        if status.is_none() {
            self.group.signal(Signal::TERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        status
    }
}

fn explain(program: &Program, error: &io::Error) -> String {
    let command = &program.command;
    match &program.cwd {
        Some(folder) if !folder.is_dir() => format!("its \"cwd\", {}, is not a folder", folder.display()),
        _ if error.kind() != io::ErrorKind::NotFound => format!("the command {command:?} cannot be run: {error}"),
        _ if command.contains('=') => {
            "its \"command\" was not found (it is the program alone; variables go in \"env\")".into()
        }
        _ if command.contains(' ') => {
            format!(
                "the command {command:?} was not found (\"command\" is the program alone; the rest goes in \"args\")"
            )
        }
        _ => format!("the command {command:?} was not found (install it, or give its full path)"),
    }
}

mod group {
    use rustix::process::{Pid, Signal, kill_process_group};

    use super::{Child, Command, Stdio, io};

    /// Waits for its input to close, which happens however codecell ends, and then ends its own process group.
    /// A parent-death signal would reach only the server, not the children of a wrapper such as `npx`, and would also
    /// fire when the thread that spawned the server ends.
    const WATCHDOG: &str = "trap '' TERM; read -r line; kill -s TERM 0; sleep 0.2; kill -s KILL 0";

    pub struct Group {
        id: Pid,
        /// Leads the group. It is not reaped before this is dropped, so `id` cannot come to mean another group.
        _watchdog: Child,
    }

    impl Group {
        /// Makes a new group, which `member` will join.
        pub fn create(member: &mut Command) -> io::Result<Self> {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", WATCHDOG]).env_clear().process_group(0);
            let watchdog = shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
            let id =
                watchdog.id().and_then(|id| Pid::from_raw(id as i32)).expect("a child has an id until it is awaited");
            member.process_group(id.as_raw_nonzero().get());
            Ok(Self { id, _watchdog: watchdog })
        }

        pub fn signal(&self, signal: Signal) {
            let _ = kill_process_group(self.id, signal);
        }
    }

    impl Drop for Group {
        fn drop(&mut self) {
            self.signal(Signal::KILL);
        }
    }
}
