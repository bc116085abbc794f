mod http;
mod session;

use futures::{future::BoxFuture, poll};
use serde_json::{Value, json};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, TcpStream},
};

use super::*;
use crate::{
    catalog::Catalog,
    tool::{CallContext, Effect, Reply},
    upstream::settings::{Endpoint, Exposure, Program},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/upstream/test-server.mjs");

fn program(mode: &str) -> Program {
    let env = [("TOKEN".into(), "correct-horse".into())].into();
    Program {
        command: "node".into(),
        args: vec![SCRIPT.into(), mode.into()],
        env,
        unset: vec![],
        cwd: Some("/".into()),
    }
}

fn server(name: &str, exposure: Exposure, program: Program) -> ServerConfig {
    let endpoint = Endpoint::Stdio(program);
    ServerConfig {
        name: name.into(),
        endpoint,
        timeout: None,
        exposure,
        supports_parallel_calls: false,
        tool_rules: Default::default(),
        is_lazy: true,
        idle_limit: None,
        protocol_version: None,
    }
}

struct Rig {
    upstreams: Upstreams,
    catalog: Catalog,
}

impl Rig {
    async fn start(configs: &[ServerConfig]) -> Self {
        let upstreams = Upstreams::start(configs, Path::new("unused"), false);
        // Not `ready`, whose limit a loaded machine could reach.
        join_all(upstreams.servers.iter().map(|server| server.started())).await;
        Self { catalog: Catalog::new(upstreams.sources()), upstreams }
    }

    async fn one(exposure: Exposure) -> Self {
        Self::start(&[server("s", exposure, program(""))]).await
    }

    fn call(&self, name: &str, input: Value) -> BoxFuture<'static, Reply> {
        self.catalog.prepare(name, &input.to_string()).unwrap().send(CallContext::default())
    }

    /// The JSON text of the value, or the message of the error.
    async fn text(&self, name: &str, input: Value) -> String {
        self.text_and_effect(name, input).await.0
    }

    async fn text_and_effect(&self, name: &str, input: Value) -> (String, Effect) {
        let Reply { outcome, effect, .. } = self.call(name, input).await;
        (outcome.map_or_else(|error| format!("error: {error}"), |json| json.get().to_owned()), effect)
    }

    async fn answered_with(&self, name: &str, result: &str) -> String {
        self.text(name, json!({ "text": reply(result) })).await
    }

    /// A connection that closes when the server's own child process ends.
    async fn grandchild(&self) -> TcpStream {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        self.call("child", json!({ "port": listener.local_addr().unwrap().port() })).await.outcome.unwrap();
        listener.accept().await.unwrap().0
    }
}

fn reply(result: &str) -> String {
    format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":ID}}\r\n")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}

#[track_caller]
fn assert_reply((text, effect): (String, Effect), expected: Effect, parts: &[&str]) {
    assert_has(&text, parts);
    assert_eq!(effect, expected, "{text}");
}

#[tokio::test]
async fn a_result_is_done_and_a_tools_own_error_is_refused() {
    for (exposure, name) in [(Exposure::Global, "raw"), (Exposure::Namespace, "MCP.s.raw")] {
        let rig = Rig::one(exposure).await;
        let error = "{\"jsonrpc\":\"2.0\",\"id\":ID,\"error\":{\"code\":-32603,\"message\":\"no\"}}\n";
        for (line, resolves, effect) in [
            (reply(r#"{"content":[]}"#), true, Effect::Done),
            (reply(r#"{"isError":true,"content":[]}"#), exposure == Exposure::Namespace, Effect::Refused),
            (error.into(), false, Effect::Refused),
        ] {
            let reply = rig.call(name, json!({ "text": line })).await;
            assert_eq!((reply.outcome.is_ok(), reply.effect), (resolves, effect), "{line}");
        }
    }
}

#[tokio::test]
async fn an_error_that_names_no_call_refuses_none() {
    let rig = Rig::one(Exposure::Global).await;
    let line = "{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":-32700,\"message\":\"Parse error\"}}\n";
    assert_reply(rig.text_and_effect("raw", json!({ "text": line })).await, Effect::Unknown, &["Parse error"]);
}

#[tokio::test]
async fn a_global_result_follows_the_first_rule_that_fits() {
    let rig = Rig::one(Exposure::Global).await;
    let mixed =
        r#"{"content":[{"type":"text","text":"a"},{"type":"hologram","n":1.50,"big":12345678901234567890123}]}"#;
    for (result, expected) in [
        (r#"{"content":[{"type":"text","text":"no"}],"structuredContent":{},"isError":true}"#, "error: no"),
        (r#"{"structuredContent":{"why":1},"isError":true}"#, r#"error: raw failed: {"why":1}"#),
        (r#"{"content":null,"structuredContent":{"b":1,"a":2}}"#, r#"{"b":1,"a":2}"#),
        (r#"{"content":[{"type":"text","text":"{}"},{"type":"text","text":"\ud83d"}]}"#, "\"{}\\n\u{fffd}\""),
        (mixed, mixed),
    ] {
        assert_eq!(rig.answered_with("raw", result).await, expected);
    }
    assert_eq!(rig.text("where", json!({})).await, r#"["/","correct-horse"]"#);
    assert_eq!(rig.text("ping", json!({})).await, "{}");
}

#[tokio::test]
async fn a_namespaced_result_loses_only_its_metadata() {
    let rig = Rig::one(Exposure::Namespace).await;
    let result = rig.answered_with("MCP.s.raw", r#"{"_meta":{},"content":[{"x":1}],"isError":true}"#).await;
    assert_eq!(result, r#"{"content":[{"x":1}],"isError":true}"#);
    assert_eq!(rig.text("MCP.s.resources.list", json!({})).await, r#"{"resources":[{"uri":"a"},{"uri":"b"}]}"#);
    assert!(rig.catalog.describe("MCP.s.prompts.list").is_err());
    assert!(rig.catalog.describe("MCP.s.deep").is_ok() && rig.catalog.describe("MCP.s.raw2").is_err());
}

#[tokio::test]
async fn an_unreadable_reply_fails_only_its_call() {
    let rig = Rig::one(Exposure::Global).await;
    let mut bystander = rig.call("hang", json!({}));
    assert!(poll!(&mut bystander).is_pending());
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    for (line, expected, effect) in [
        (reply(r#"{"structuredContent":{"id":0,"s":"\"}","n":NaN}}"#), "not valid JSON", Effect::Unknown),
        (reply(r#"{"content":"prose"}"#), "form that MCP requires", Effect::Unknown),
        (reply(r#""prose""#), "form that MCP requires", Effect::Unknown),
        (reply("null"), "neither a result nor an error", Effect::Unknown),
        ("{\"jsonrpc\":\"2.0\",\"id\":\"ID\",\"result\":{\"a\":\"cut\n".into(), "not valid JSON", Effect::Unknown),
        ("{\"jsonrpc\":\"2.0\",\"id\":ID,\"error\":\"just text\"}\n".into(), "just text", Effect::Refused),
        (reply(r#""","error":{"message":"the real cause"}"#), "the real cause", Effect::Unknown),
        (format!("{{\"jsonrpc\":\"2.0\",\"id\":ID,\"error\":{deep}}}\n"), "recursion limit", Effect::Unknown),
    ] {
        let reply = rig.text_and_effect("raw", json!({ "text": line })).await;
        assert_reply(reply, effect, &["error: raw failed on MCP server \"s\"", expected]);
    }
    let huge = rig.text_and_effect("huge", json!({ "bytes": message::MAX_MESSAGE_BYTES })).await;
    assert_reply(huge, Effect::Unknown, &["larger than 128 MiB"]);
    assert_eq!(rig.answered_with("raw", &format!("{{\"structuredContent\":{deep}}}")).await, deep);
    assert!(poll!(&mut bystander).is_pending());
}

#[tokio::test]
async fn a_reply_with_no_id_fails_the_call_that_is_left_over() {
    let rig = Rig::one(Exposure::Global).await;
    let lost = rig.text_and_effect("raw", json!({ "text": "{\"jsonrpc\":\"2.0\",\"result\":{\"cut\n" }));
    let (lost, other) = futures::join!(lost, rig.text("events", json!({})));
    assert_reply(lost, Effect::Unknown, &["error: raw failed"]);
    assert_eq!(other, "[]");
}

#[tokio::test]
async fn a_parse_error_with_a_made_up_id_fails_the_call_that_is_left_over() {
    let text = "{\"jsonrpc\":\"2.0\",\"id\":\"\",\"error\":{\"code\":-32700,\"message\":\"unreadable\"}}\n";
    let reply = Rig::one(Exposure::Global).await.text_and_effect("raw", json!({ "text": text })).await;
    assert_reply(reply, Effect::Unknown, &["unreadable"]);
}

#[tokio::test]
async fn a_server_of_an_unknown_version_is_not_used() {
    let rig = Rig::start(&[server("s", Exposure::Global, program("ancient"))]).await;
    assert!(rig.catalog.prepare("raw", "{}").is_err());
}

#[tokio::test]
async fn stray_output_is_skipped() {
    let rig = Rig::one(Exposure::Global).await;
    let noise = "\n{\"id\":ID,\"result\":\"a log line\"}\n{ a: \"b\n\
                 {\"jsonrpc\":\"2.0\",\"id\":null,\"result\":[]}\n\
                 {\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":-32601}}\nworking... ";
    let text = format!("{noise}{}", reply(r#"{"structuredContent":1}"#));
    assert_eq!(rig.text("raw", json!({ "text": text })).await, "1");
}

#[tokio::test]
async fn serial_calls_wait_their_turn_and_a_dropped_call_is_cancelled() {
    let rig = Rig::one(Exposure::Namespace).await;
    let mut calls = ["hang", "hang", "events"].map(|name| rig.call(&format!("MCP.s.{name}"), json!({})));
    for call in &mut calls {
        assert!(poll!(call).is_pending());
    }
    let [running, queued, events] = calls;
    drop((queued, running));
    assert_has(events.await.outcome.unwrap().get(), &[r#"["hang","cancelled"]"#]);
}

#[tokio::test]
async fn a_timeout_names_the_tool_and_the_limit() {
    let config =
        ServerConfig { timeout: Some(Duration::from_millis(20)), ..server("s", Exposure::Global, program("")) };
    let rig = Rig::start(&[config]).await;
    assert_reply(rig.text_and_effect("hang", json!({})).await, Effect::Unknown, &["hang failed", "timeoutMs of 20 ms"]);
}

#[tokio::test]
async fn a_death_fails_every_call_even_if_a_child_holds_the_pipes() {
    let rig = Rig::one(Exposure::Global).await;
    let mut grandchild = rig.grandchild().await;
    let changes = rig.upstreams.changes();
    let call = |name| rig.text_and_effect(name, json!({}));
    let (pending, fatal) = futures::join!(call("hang"), call("die"));
    let later = call("events").await;
    assert_eq!([pending.1, fatal.1, later.1], [Effect::Unknown, Effect::Unknown, Effect::NotSent]);
    for message in [pending.0, fatal.0, later.0, rig.upstreams.warnings().concat()] {
        assert_has(&message, &["\"s\" has stopped", "exit status: 3", "cannot sign in with $TOKEN"]);
    }
    assert!(changes.has_changed().unwrap());
    assert_eq!(rig.upstreams.sources().len(), 1);
    assert_eq!(grandchild.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn shutdown_ends_processes_that_ignore_requests_to_stop() {
    let rig = Rig::one(Exposure::Global).await;
    let mut grandchild = rig.grandchild().await;
    rig.upstreams.shutdown().await;
    assert_eq!(grandchild.read(&mut [0]).await.unwrap(), 0);
}

#[tokio::test]
async fn servers_that_cannot_start_are_named_and_the_others_work() {
    let named = |name, program| server(name, Exposure::Namespace, program);
    let rig = Rig::start(&[
        named("missing", Program { command: "no-such-program".into(), ..program("") }),
        named("one-string", Program { command: "node server.mjs".into(), ..program("") }),
        named("lost", Program { cwd: Some("/no/such/folder".into()), ..program("") }),
        named("crash", program("crash")),
        named("endless", program("endless")),
        ServerConfig { endpoint: Endpoint::Unusable("not supported".into()), ..named("remote", program("")) },
        named("toolless", program("toolless")),
    ])
    .await;
    let warnings = rig.upstreams.warnings();
    let expected = [
        ["\"missing\" failed to start", "not found"],
        ["\"one-string\"", "\"args\""],
        ["\"lost\"", "/no/such/folder, is not a folder"],
        ["\"crash\"", "cannot sign in"],
        ["\"endless\"", "does not end"],
        ["\"remote\"", "not supported"],
    ];
    assert_eq!(warnings.len(), expected.len(), "{warnings:?}");
    warnings.iter().zip(expected).for_each(|(warning, parts)| assert_has(warning, &parts));
    assert_has(&rig.text("MCP.toolless.resources.list", json!({})).await, &["\"uri\""]);
}

#[tokio::test]
async fn a_late_server_is_not_waited_for_and_joins_later() {
    let gate = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let env = [("PORT".into(), gate.local_addr().unwrap().port().to_string())].into();
    let mut upstreams = Upstreams::start(
        &[server("late", Exposure::Global, Program { env, ..program("gated") })],
        Path::new("unused"),
        false,
    );
    let mut changes = upstreams.changes();
    let held = gate.accept().await.unwrap();
    assert!(poll!(Box::pin(upstreams.ready())).is_pending());
    upstreams.start_deadline = Instant::now() + Duration::from_millis(1);
    upstreams.ready().await;
    assert_has(&upstreams.warnings().concat(), &["\"late\" is still starting"]);
    assert!(upstreams.sources().is_empty());
    drop(held);
    changes.changed().await.unwrap();
    assert_eq!((upstreams.sources().len(), upstreams.warnings().len()), (1, 0));
}
