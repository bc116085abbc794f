use codecell_tools::upstream::{Endpoint, Exposure, Program};
use std::time::Duration;

use super::*;

const SAMPLE: &str = r#"{
  // Not in alphabetical order.
  mcpServers: {
    zebra: { command: "node", args: ["z.mjs"], env: { TOKEN: "hunter2" }, cwd: "/srv", timeoutMs: 1500, expose: "global" },
    off: { disabled: true },
    remote: { type: "http", url: "http://127.0.0.1:1/mcp", headers: { Authorization: "x" } },
    apple: { command: "apple", supportsParallelToolCalls: true, colour: "red" },
  },
  stateDir: "/var/lib/cells",
}"#;

fn load(contents: impl AsRef<[u8]>) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.json");
    std::fs::write(&path, contents).unwrap();
    let mut config = Config::load(Some(&path)).map_err(|error| error.to_string())?;
    for server in &mut config.servers {
        if let Endpoint::Stdio(program) = &mut server.endpoint {
            program.env.remove(nesting::VARIABLE);
        }
    }
    Ok(config)
}

fn limits(section: &str) -> Limits {
    load(format!("{{ codeMode: {{ {section} }} }}")).unwrap().limits
}

#[test]
fn servers_keep_their_order_and_settings() {
    let config = load(SAMPLE).unwrap();
    let [zebra, remote, apple] = &config.servers[..] else { panic!("{config:?}") };
    let env = [("TOKEN".into(), "hunter2".into())].into();
    let program =
        Program { command: "node".into(), args: vec!["z.mjs".into()], env, unset: vec![], cwd: Some("/srv".into()) };
    assert_eq!(zebra.endpoint, Endpoint::Stdio(program));
    assert_eq!((zebra.exposure, zebra.timeout), (Exposure::Global, Some(Duration::from_millis(1500))));
    assert!(matches!(&remote.endpoint, Endpoint::Http(remote) if remote.headers["Authorization"] == "x"));
    assert_eq!((apple.exposure, apple.timeout, apple.supports_parallel_calls), (Exposure::Namespace, None, true));
    assert_eq!(config.state_dir, Path::new("/var/lib/cells"));
    assert!(!format!("{config:?}").contains("hunter2"));
}

#[test]
fn the_life_of_an_approval_is_checked() {
    let life = |value: &str| load(format!("{{ policy: {{ approvalTtlSeconds: {value} }} }}"));
    assert_eq!(load("{}").unwrap().policy.approval_ttl(), Duration::from_secs(86_400));
    for (value, seconds) in [("null", 86_400), ("1", 1), ("6e1", 60), ("2592000", 2_592_000)] {
        assert_eq!(life(value).unwrap().policy.approval_ttl(), Duration::from_secs(seconds));
    }
    for value in ["0", "-1", "1.5", "2592001", "'1h'"] {
        let error = life(value).unwrap_err();
        assert!(error.contains("policy.approvalTtlSeconds") && error.contains("from 1 to 2592000"), "{error}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved_on_windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    assert_eq!(load(saved_on_windows).unwrap().servers, load(SAMPLE).unwrap().servers);
}

#[test]
fn limits_have_defaults() {
    let expected = Limits {
        workers: codecell_runtime::WorkerMode::Fork,
        timeout: Duration::from_secs(10),
        memory_bytes: 64 << 20,
        max_output_bytes: 65_536,
        max_snapshot_bytes: 10 << 20,
        max_pending_calls: 16,
        waiting_ttl: Duration::from_secs(900),
        resident: Duration::from_secs(60),
        max_waiting_runs: 64,
        max_running_cells: 256,
        durable: true,
        search_default_limit: 8,
        max_search_limit: 50,
    };
    assert_eq!(load("{}").unwrap().limits, expected);
    for wrong in ["0", "-5", "250.5", "'500'", "null", "true", "[500]", "NaN"] {
        assert_eq!(limits(&format!("timeoutMs: {wrong}")), expected, "{wrong}");
    }
}

#[test]
fn workers_are_forked_or_spawned() {
    assert_eq!(limits("workers: 'spawn'").workers, codecell_runtime::WorkerMode::Spawn);
    let error = load("{ codeMode: { workers: 'thread' } }").unwrap_err().to_string();
    assert!(error.contains("codeMode.workers") && error.contains("`fork` or `spawn`"), "{error}");
}

#[test]
fn limits_are_clamped() {
    assert_eq!(limits("timeoutMs: 1").timeout, Duration::from_millis(100));
    assert_eq!(limits("timeoutMs: 2e3").timeout, Duration::from_secs(2));
    for huge in ["60001", "1e30", "100000000000000000000"] {
        assert_eq!(limits(&format!("timeoutMs: {huge}")).timeout, Duration::from_secs(60), "{huge}");
    }
    assert_eq!(limits("maxSearchLimit: 3").search_default_limit, 3);
    assert_eq!(limits("memoryLimitBytes: 5").data_allowance(), 1 << 20);
    assert_eq!(limits("maxSnapshotBytes: 5").data_allowance(), 1024);
}

#[test]
fn errors_name_the_file_and_the_place() {
    let cases: [(&[u8], &str); 10] = [
        (b"{\n  \"a\": 1\n  \"b\": 2 }", "line 3 column 3"),
        (b"", "`{}` at the least"),
        (b"[]", "not an object"),
        (b"\xff\xfe{\0}\0", "Save it as UTF-8"),
        (&[b'['; 100_000], "nested more than"),
        (b"{ mcpServers: [] }", "mcpServers: invalid type"),
        (b"{ codeMode: 5 }", "codeMode: invalid type"),
        (b"{ policy: { denny: ['*'] } }", "policy.denny: unknown field `denny`, expected one of `deny`"),
        (b"{ Policies: { deny: ['*'] } }", "\"Policies\" protects nothing"),
        (b"{ 'policy.deny': ['*'] }", "\"policy.deny\" protects nothing"),
    ];
    for (contents, expected) in cases {
        let message = load(contents).unwrap_err();
        assert!(message.contains("mine.json") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_named_file_must_exist() {
    let message = Config::load(Some(Path::new("no/such.json"))).unwrap_err().to_string();
    assert!(message.contains("no/such.json") && message.contains("--config"), "{message}");
}

#[test]
fn unknown_keys_are_warnings_with_their_path() {
    let text = "{ colour: 1, codeMode: { timeout: 5 }, mcpServers: { a: { command: 'x', type: 'stdio', arg: [] } } }";
    let log = load(text).unwrap().warnings.join("\n");
    let keys: Vec<_> = log.lines().filter_map(|line| line.split_once("unknown key ")?.1.split(' ').next()).collect();
    assert_eq!(keys, ["colour", "codeMode.timeout", "mcpServers.a.arg"], "{log}");
}

#[test]
fn a_bad_entry_costs_only_itself_and_its_message_quotes_no_value() {
    for (entry, expected) in [
        ("'hunter2'", "mcpServers.a is not valid. Write an object such as"),
        ("{ command: 'x', args: '--key hunter2' }", "mcpServers.a.args is not valid. Write a sequence there"),
        ("{ comand: 'x' }", "it has no \"command\""),
        ("{ command: 'x', toolFilter: { exlude: ['wipe'] } }", "`include` or `exclude`"),
        ("{ command: 'x', toolfiltr: { exclude: ['wipe'] } }", "looks like a restriction"),
        ("{ command: 'x', disabledTools: 'wipe' }", "looks like a restriction"),
        ("{ command: 'x', deniedTools: ['wipe'] }", "looks like a restriction"),
        ("{ command: 'x', sandboxEnabled: true }", "sandbox"),
        ("{ command: 'x', envFile: 'absent.env' }", "absent.env: cannot read it"),
    ] {
        let config = load(format!("{{ mcpServers: {{ a: {entry}, b: {{ command: 'y' }} }} }}")).unwrap();
        let Endpoint::Unusable(problem) = &config.servers[0].endpoint else { panic!("{entry} is used") };
        assert!(problem.contains(expected) && !problem.contains("hunter2"), "{problem}");
        assert!(matches!(config.servers[1].endpoint, Endpoint::Stdio(_)));
    }
}

#[test]
fn brackets_in_strings_are_not_nesting() {
    assert!(load(format!(r#"{{ "projects": {{ "/a": {{ "history": "\"{}" }} }} }}"#, "[".repeat(500))).is_ok());
}
