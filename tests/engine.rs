//! The runtime crate with the real engine behind it. It is tested here because the engine is the `codecell` binary.

use codecell_runtime::{
    Launch, Pool, Worker, WorkerMode,
    protocol::{CellLimits, ClockReading, Ending, FromWorker, Setup, Start, StartMode, ToWorker, Turn},
};

fn pool(time_zone: &str, locale: &str) -> Pool {
    pool_of(WorkerMode::Fork, time_zone, locale)
}

fn pool_of(workers: WorkerMode, time_zone: &str, locale: &str) -> Pool {
    let manifest = r#"{ "tools": [], "servers": [] }"#.to_owned();
    let setup = Setup { manifest, memory_bytes: 64 << 20, time_zone: time_zone.into(), locale: locale.into() };
    Pool::new(Launch { program: Some(env!("CARGO_BIN_EXE_codecell").into()), workers }, &setup)
}

async fn start(pool: &Pool, source: &str, seed: u32, clock: Vec<ClockReading>) -> Worker {
    let limits = CellLimits { max_in_flight: 16, output_bytes: 65536, data_bytes: 65536 };
    let mut worker = pool.take().await.unwrap();
    worker.send(&ToWorker::Start(Start {
        source: source.into(),
        seed: [seed, 1, 2, 3],
        clock,
        limits,
        mode: StartMode::Live,
    }));
    worker
}

/// The end of the worker's turn, or why it is dying.
async fn next_word(worker: &mut Worker) -> FromWorker {
    loop {
        match worker.receive().await.unwrap() {
            FromWorker::Clock(_) | FromWorker::Unconfined(_) => {}
            other => return other,
        }
    }
}

/// Runs a cell whose requests are answered newest first. Gives its value and its clock readings.
async fn run(pool: &Pool, source: &str, seed: u32, clock: Vec<ClockReading>) -> (String, Vec<ClockReading>) {
    let mut worker = start(pool, source, seed, clock).await;
    let (mut readings, mut pending) = (Vec::new(), Vec::new());
    loop {
        match worker.receive().await.unwrap() {
            FromWorker::Clock(more) => readings.extend(more),
            FromWorker::Unconfined(_) => {}
            FromWorker::Turn(turn) => match turn.ending {
                Some(Ending::Completed(value)) => return (value.text, readings),
                Some(failure) => panic!("{failure:?}"),
                None => {
                    pending.extend(turn.requests);
                    worker.send(&ToWorker::Resolve { id: pending.pop().unwrap().id, json: "null".into() });
                }
            },
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn a_cell_is_a_function_of_its_seed_clock_and_replies() {
    let source = "
        const seen = [];
        for (const name of ['a', 'b', 'c']) setTimeout(() => seen.push([name, Date.now(), Math.random()]), 60000);
        let spins = 0;
        for (const end = Date.now() + 20; Date.now() < end; ) spins++;
        return [spins, seen];";
    let pool = pool("UTC", "en-US");
    let (live, readings) = run(&pool, source, 7, Vec::new()).await;
    assert!(live.find("\"c\"") < live.find("\"a\""), "timers ring when the host says: {live}");
    assert_eq!(run(&pool, source, 7, readings.clone()).await, (live.clone(), readings.clone()));
    assert_ne!(run(&pool, source, 8, readings).await.0, live);
}

#[tokio::test]
async fn every_way_to_read_the_time_uses_the_recorded_clock() {
    let source = "
        const format = new Intl.DateTimeFormat('en', { year: 'numeric' });
        class Moment extends Date {}
        return [
            Date.now(), +new Date(), +new Moment(), +new (new Date(0).constructor)(), Date().slice(11, 15),
            format.format(), format.formatToParts()[0].value, Date.now() > 1e12,
        ];";
    let (value, _) = run(&pool("UTC", "en-US"), source, 1, vec![ClockReading { millis: 5, times: 7 }]).await;
    assert_eq!(value, r#"[5,5,5,5,"1970","1970","1970",true]"#);
}

#[tokio::test]
async fn a_cell_has_the_time_zone_and_locale_of_its_setup() {
    let source = "
        const { timeZone, locale } = Intl.DateTimeFormat().resolvedOptions();
        return [timeZone, locale, new Date(0).getHours(), (1234.5).toLocaleString()];";
    let (value, _) = run(&pool("Asia/Seoul", "de-DE"), source, 1, Vec::new()).await;
    assert_eq!(value, r#"["Asia/Seoul","de-DE",9,"1.234,5"]"#);
}

#[tokio::test]
async fn a_failure_names_its_reason() {
    let pool = pool("UTC", "en-US");
    let reason = |word| match word {
        FromWorker::Turn(Turn { ending: Some(Ending::Failed(failure)), .. }) => failure.reason.name(),
        other => panic!("{other:?}"),
    };
    for (source, expected) in [
        ("return (;", "syntax_error"),
        ("```js\n1\n```\nand\n```js\n2\n```", "syntax_error"),
        ("enum Colour { Red }", "unsupported_syntax"),
        ("class A { @sealed b() {} }", "unsupported_syntax"),
        (&"[".repeat(100_000), "source_too_complex"),
        ("ls -la", "shell_command"),
        ("import fs from 'fs';", "module_access"),
        ("require('fs');", "module_access"),
        ("process.exit();", "module_access"),
        ("for (;;) setTimeout(() => {});", "too_many_requests"),
        ("await new Promise(() => {});", "never_settles"),
        ("throw 1;", "exception"),
        ("throw Object.assign(new Error(), { code: 'denied' });", "exception"),
        ("queueMicrotask(() => null.a); await 0;", "exception"),
        // Only Linux bounds a buffer.
        #[cfg(target_os = "linux")]
        ("new ArrayBuffer(2 ** 29);", "out_of_memory"),
        ("await results.load(1);", "invalid_request"),
    ] {
        let word = next_word(&mut start(&pool, source, 1, Vec::new()).await).await;
        assert_eq!(reason(word), expected, "{source:.60}");
    }
    let codes = "input_contract output_contract invalid_contract tool_error denied effect_unknown retry_conflict";
    for code in codes.split(' ') {
        let mut worker = start(&pool, "await API.read('a');", 1, Vec::new()).await;
        next_word(&mut worker).await;
        worker.send(&ToWorker::Reject { id: 1, code: code.into(), message: "no".into() });
        assert_eq!(reason(next_word(&mut worker).await), code);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_refused_allocation_is_out_of_memory_whoever_aborts() {
    let pool = pool("UTC", "en-US");
    for source in [
        "const all = []; for (;;) all.push({ at: all.length });",
        "'x'.repeat(4e8).split('');",
        "new Array(1e8).fill(1.5);",
        // These two are Rust's, and ask for much more than is left.
        "new TextDecoder().decode(new Uint8Array(45 << 20));",
        "new URL('http://a/' + 'é'.repeat(15e6));",
    ] {
        let word = next_word(&mut start(&pool, source, 1, Vec::new()).await).await;
        assert_eq!(word, FromWorker::OutOfMemory, "{source}");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_fatal_signal_is_named_and_a_kill_is_not() {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTRAP};
    let pool = pool_of(WorkerMode::Spawn, "UTC", "en-US");
    let children = || -> Vec<i32> {
        let list = std::fs::read_to_string("/proc/thread-self/children").unwrap();
        list.split_whitespace().map(|id| id.parse().unwrap()).collect()
    };
    let signals = [(SIGABRT, "SIGABRT"), (SIGTRAP, "SIGTRAP"), (SIGILL, "SIGILL"), (SIGSEGV, "SIGSEGV")];
    for (signal, name) in signals.into_iter().chain([(SIGBUS, "SIGBUS"), (SIGFPE, "SIGFPE"), (SIGKILL, "")]) {
        let earlier = children();
        // A refused allocation that the cell survived must not be blamed.
        let source = "try { new ArrayBuffer(2 ** 29); } catch {} await yield_control();";
        let mut worker = start(&pool, source, 1, Vec::new()).await;
        assert!(matches!(next_word(&mut worker).await, FromWorker::Turn(_)));
        let id = children().into_iter().find(|id| !earlier.contains(id)).unwrap();
        // SAFETY: `kill` takes plain integers, and the id is that of a child which has not been reaped.
        assert_eq!(unsafe { libc::kill(id, signal) }, 0);
        match worker.receive().await {
            Ok(FromWorker::Crashed(cause)) if signal != SIGKILL => assert!(cause.contains(name), "{cause}"),
            Err(codecell_runtime::WorkerError::Gone) if signal == SIGKILL => {}
            other => panic!("{signal}: {other:?}"),
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_heap_of_a_template_lies_in_one_place() {
    /// How many different gibibytes of its address space the pool's own process can write to.
    async fn regions(workers: WorkerMode) -> usize {
        let children = || std::fs::read_to_string("/proc/thread-self/children").unwrap();
        let (earlier, pool) = (children(), pool_of(workers, "UTC", "en-US"));
        let _worker = pool.take().await.unwrap();
        let now = children();
        let id = now.split_whitespace().find(|id| !earlier.split_whitespace().any(|other| other == *id)).unwrap();
        let maps = std::fs::read_to_string(format!("/proc/{id}/maps")).unwrap();
        let gibibyte = |line: &str| u64::from_str_radix(line.split_once('-').unwrap().0, 16).unwrap() >> 30;
        maps.lines().filter(|line| line.contains(" rw")).map(gibibyte).collect::<std::collections::HashSet<_>>().len()
    }
    // The program, its `brk` heap, the libraries with V8's heap, and the stack may each cross a boundary.
    const COMPACT: usize = 8;
    let (template, spawned) = (regions(WorkerMode::Fork).await, regions(WorkerMode::Spawn).await);
    assert!(template <= COMPACT, "the template's memory is in {template} places");
    assert!(spawned > COMPACT, "V8 uses only {spawned} places by itself, so `with_compact_heap` may be needless");
}

#[tokio::test]
async fn an_engine_of_another_version_is_refused_with_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("engine");
    let script = format!("#!/bin/sh\nexec '{}' \"$1\" \"$2\" 0.0.0+other\n", env!("CARGO_BIN_EXE_codecell"));
    // Written by another process: a fork in another test could hold it open for writing, and so keep it from running.
    let write = ["-c", r#"printf %s "$1" >"$0" && chmod +x "$0""#];
    assert!(std::process::Command::new("sh").args(write).arg(&program).arg(script).status().unwrap().success());
    let setup = Setup { manifest: "{}".into(), memory_bytes: 64 << 20, time_zone: "UTC".into(), locale: "en".into() };
    for workers in [WorkerMode::Fork, WorkerMode::Spawn] {
        let pool = Pool::new(Launch { program: Some(program.clone()), workers }, &setup);
        let error = pool.take().await.err().expect("it gives no worker").to_string();
        assert!(error.contains("the host's is 0.0.0+other") && error.contains("codecell::init()"), "{error}");
        assert!(!error.contains("ulimit"), "{error}");
    }
}

/// The real program on a kernel that lacks something, which a seccomp filter around all of codecell stands in for.
#[cfg(target_os = "linux")]
mod on_a_lesser_kernel {
    use std::{os::unix::process::CommandExt, process::Command};

    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    /// The exit status, stdout and stderr of `codecell doctor`.
    fn doctor_without(call: libc::c_long) -> (Option<i32>, String, String) {
        let (absent, processor) =
            (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
        let filter = SeccompFilter::new([(call, Vec::new())].into(), SeccompAction::Allow, absent, processor);
        let program = BpfProgram::try_from(filter.unwrap()).unwrap();
        let home = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_codecell"));
        command.arg("doctor").env_clear().env("HOME", home.path());
        // SAFETY: the closure makes two system calls, and allocates nothing.
        unsafe {
            command.pre_exec(move || seccompiler::apply_filter(&program).map_err(|_| std::io::Error::last_os_error()))
        };
        let output = command.output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[test]
    fn a_missing_layer_is_named_and_cells_still_run() {
        for (call, name) in [(libc::SYS_landlock_create_ruleset, "Landlock (files)"), (libc::SYS_seccomp, "seccomp")] {
            let (status, report, log) = doctor_without(call);
            assert_eq!(status, Some(1), "{report}");
            assert!(report.contains("pass  engine") && report.contains(&format!("FAIL  {name}: missing")), "{report}");
            assert_eq!(log.matches(name).count(), 1, "{log}");
        }
    }

    #[test]
    fn no_cell_runs_if_a_step_fails() {
        let (status, report, _) = doctor_without(libc::SYS_close_range);
        assert_eq!(status, Some(1));
        assert!(report.contains("FAIL  engine") && report.contains("closing descriptors failed"), "{report}");
        assert!(report.contains("warn  seccomp: unknown"), "{report}");
    }
}
