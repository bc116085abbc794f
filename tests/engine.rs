//! The runtime crate with the real engine behind it. It is tested here because the engine is the `codecell` binary.

use codecell_runtime::{
    Launch, Pool,
    protocol::{CellLimits, ClockReading, Ending, FromWorker, Setup, Start, ToWorker},
};

fn pool(time_zone: &str, locale: &str) -> Pool {
    let manifest = r#"{ "tools": [], "servers": [] }"#.to_owned();
    let setup = Setup { manifest, memory_bytes: 64 << 20, time_zone: time_zone.into(), locale: locale.into() };
    Pool::new(Launch { program: Some(env!("CARGO_BIN_EXE_codecell").into()), ..Launch::default() }, &setup)
}

/// Runs a cell whose requests are answered newest first. Gives its value and its clock readings.
async fn run(pool: &Pool, source: &str, seed: u32, clock: Vec<ClockReading>) -> (String, Vec<ClockReading>) {
    let limits = CellLimits { max_in_flight: 16, output_bytes: 65536, data_bytes: 65536 };
    let mut worker = pool.take().await.unwrap();
    worker.send(&ToWorker::Start(Start {
        source: source.into(),
        seed: [seed, 1, 2, 3],
        clock,
        limits,
        locates_requests: false,
        recorded_manifest: None,
    }));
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
