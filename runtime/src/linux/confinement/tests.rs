//! Each attempt is made by a fork of the test, against a file, a port and a process of the test's own.

use std::{
    fs::File,
    net::{TcpListener, TcpStream, UdpSocket},
    os::unix::{net::UnixStream, process::CommandExt},
    panic::{AssertUnwindSafe, catch_unwind},
    process::{Child, Command, Stdio},
    ptr::null_mut,
};

use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};

use super::*;

const BUDGET: usize = 16 << 20;

#[derive(Debug, Clone, Copy)]
enum Under {
    Nothing,
    Landlock,
    Seccomp,
    Everything,
}

/// The error number that `attempt` meets in a new process, or 0.
fn errno(under: Under, attempt: impl FnOnce() -> io::Result<()>) -> i32 {
    let Prepared { ruleset, filter, .. } = prepared().unwrap();
    let confined = || {
        match under {
            Under::Nothing => {}
            Under::Landlock => ruleset.as_ref().unwrap().enforce().unwrap(),
            Under::Seccomp => filter.as_ref().unwrap().install().unwrap(),
            Under::Everything => drop(confine(BUDGET).unwrap()),
        }
        attempt().map_or_else(|error| error.raw_os_error().unwrap(), |()| 0)
    };
    // SAFETY: glibc's allocator survives a fork, and no test writes the environment or holds another lock.
    let Some(child) = Pid::from_raw(unsafe { libc::fork() }) else {
        let status = catch_unwind(AssertUnwindSafe(confined)).unwrap_or(255);
        // SAFETY: `_exit` has no preconditions.
        unsafe { libc::_exit(status) }
    };
    waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap().1.exit_status().expect("no signal ended it")
}

fn kernel_has(layer: SandboxLayer) -> bool {
    let has = !prepared().unwrap().missing.contains(&layer);
    if !has {
        eprintln!("not tested: this kernel lacks {layer:?}");
    }
    has
}

/// Checks that seccomp alone, the given part of Landlock alone, and the whole confinement each refuse the attempt.
#[track_caller]
fn assert_stopped(landlock: Option<SandboxLayer>, attempt: impl Fn() -> io::Result<()>) {
    let seccomp = kernel_has(SandboxLayer::Seccomp).then_some(Under::Seccomp);
    let landlock = landlock.is_some_and(kernel_has).then_some(Under::Landlock);
    for under in [seccomp, landlock, seccomp.or(landlock).and(Some(Under::Everything))].into_iter().flatten() {
        let errno = errno(under, &attempt);
        assert!([libc::EPERM, libc::EACCES].contains(&errno), "under {under:?} the outcome was {errno}");
    }
}

/// As [`assert_stopped`], for an attempt that must succeed in a free process.
#[track_caller]
fn assert_refused(landlock: Option<SandboxLayer>, attempt: impl Fn() -> io::Result<()>) {
    assert_eq!(errno(Under::Nothing, &attempt), 0, "it fails without confinement too");
    assert_stopped(landlock, attempt);
}

/// Only for calls whose arguments are all numbers or null.
fn call(number: libc::c_long, [a, b, c, d]: [i64; 4]) -> io::Result<()> {
    // SAFETY: no caller passes an address, so the kernel touches no memory of ours.
    succeeded(unsafe { libc::syscall(number, a, b, c, d, 0_i64, 0_i64) })
}

fn map(bytes: usize, flags: i32) -> io::Result<()> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: a new anonymous mapping at an address of the kernel's choice overlaps nothing.
    succeeded(unsafe { libc::mmap(null_mut(), bytes, access, flags | libc::MAP_ANONYMOUS, -1, 0) } as i64)
}

struct Bystander(Child);

impl Bystander {
    fn start() -> Self {
        Self(Command::new("cat").stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn it_cannot_open_a_file() {
    let files = Some(SandboxLayer::LandlockFiles);
    let program = std::env::current_exe().unwrap();
    let new = program.with_extension(format!("{}.scratch", std::process::id()));
    assert_refused(files, || File::open(&program).map(drop));
    assert_refused(files, || fs::read_dir(program.parent().unwrap()).map(drop));
    assert_refused(files, || File::create(&new).and_then(|_| fs::remove_file(&new)));
}

#[test]
fn it_cannot_make_a_socket() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    assert_refused(Some(SandboxLayer::LandlockTcp), || TcpStream::connect(address).map(drop));
    assert_refused(Some(SandboxLayer::LandlockTcp), || TcpListener::bind("127.0.0.1:0").map(drop));
    assert_refused(None, || UdpSocket::bind("127.0.0.1:0").map(drop));
    assert_refused(None, || UnixStream::pair().map(drop));
}

#[test]
fn it_cannot_start_a_program() {
    assert_refused(Some(SandboxLayer::LandlockFiles), || Err(Command::new("/bin/sh").args(["-c", ":"]).exec()));
}

#[test]
fn it_cannot_fork() {
    // Both processes go on to exit.
    assert_refused(None, || call(libc::SYS_clone, [libc::SIGCHLD.into(), 0, 0, 0]));
}

#[test]
fn it_can_signal_only_itself() {
    let bystander = Bystander::start();
    let (pid, signal) = (bystander.0.id().into(), libc::SIGCONT.into());
    let scopes = Some(SandboxLayer::LandlockScopes);
    assert_refused(scopes, || call(libc::SYS_kill, [pid, signal, 0, 0]));
    assert_refused(scopes, || call(libc::SYS_tgkill, [pid, pid, signal, 0]));
    assert_refused(None, || Ok(pidfd_open(Pid::from_child(&bystander.0), PidfdFlags::empty()).map(drop)?));
    let itself = || call(libc::SYS_tgkill, [std::process::id().into(), std::process::id().into(), signal, 0]);
    assert_eq!(errno(Under::Everything, itself), 0);
}

#[test]
fn it_cannot_trace_another_process() {
    let bystander = Bystander::start();
    // Yama may refuse this to a free process as well. Every version of Landlock does.
    assert_stopped(Some(SandboxLayer::LandlockFiles), || {
        call(libc::SYS_ptrace, [libc::PTRACE_SEIZE.into(), bystander.0.id().into(), 0, 0])
    });
}

#[test]
fn it_cannot_map_memory_beyond_its_budget() {
    assert_eq!(errno(Under::Everything, || map(BUDGET / 2, libc::MAP_PRIVATE)), 0);
    assert_eq!(errno(Under::Everything, || map(BUDGET * 2, libc::MAP_PRIVATE)), libc::ENOMEM);
    for flags in [libc::MAP_SHARED, libc::MAP_PRIVATE | libc::MAP_GROWSDOWN] {
        assert_refused(None, || map(4096, flags));
    }
    assert_ne!(errno(Under::Everything, || limit(Resource::Data, u64::MAX)), 0);
}

#[test]
fn it_has_no_environment_and_one_descriptor() {
    let variables = || std::env::vars_os().count();
    let open = || (0..1024).filter(|&descriptor| call(libc::SYS_close, [descriptor, 0, 0, 0]).is_ok());
    let bare = || if variables() == 0 && open().eq([0]) { Ok(()) } else { Err(rustix::io::Errno::EXIST.into()) };
    assert_eq!([errno(Under::Nothing, bare), errno(Under::Everything, bare)], [libc::EEXIST, 0]);
}
