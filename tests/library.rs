//! The public API, as a program that embeds codecell uses it.

use codecell::{Host, HostBuilder, Status};
use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Division {
    dividend: i32,
    divisor: i32,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Quotient {
    whole: i32,
}

/// Panics on overflow.
async fn divide(Division { dividend, divisor }: Division) -> Result<Quotient, &'static str> {
    if divisor == 0 { Err("Cannot divide by zero.") } else { Ok(Quotient { whole: dividend / divisor }) }
}

async fn start(builder: HostBuilder, state: &TempDir) -> Host {
    let builder = builder.without_browser().state_dir(state.path()).engine(env!("CARGO_BIN_EXE_codecell"));
    builder.tool("divide", "Divides two integers.", divide).start().await.unwrap()
}

async fn value(host: &Host, cell: &str) -> Value {
    match host.exec(cell).await.status {
        Status::Completed { value, .. } => value,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn a_function_is_found_described_and_called_across_a_wait() {
    let state = TempDir::new().unwrap();
    let host = start(Host::builder(), &state).await;
    let described = value(&host, "return (await catalog.search('divide integers'))[0].describe()").await.to_string();
    assert!(described.contains("divisor") && described.contains("whole"), "{described}");

    let first = host.exec("text('hi'); await yield_control(); return divide({ dividend: 7, divisor: 2 })").await;
    assert_eq!(first.json["output"][0]["text"], "hi");
    let Status::Waiting { run_id, .. } = first.status else { panic!("{first:?}") };
    assert_eq!(host.wait(&run_id).await.json["value"], json!({ "whole": 3 }));
    assert!(matches!(host.exec("").await.status, Status::Failed { code, .. } if code == "invalid_input"));
    host.shutdown().await;
}

#[tokio::test]
async fn bad_input_an_error_and_a_panic_each_reject_one_call() {
    let state = TempDir::new().unwrap();
    let host = start(Host::builder(), &state).await;
    let cell = "return Promise.all([['x', 1], [2 ** 40, 1], [1, 0], [-(2 ** 31), -1], [4, 2]].map(
        ([dividend, divisor]) => divide({ dividend, divisor }).catch((error) => error.code)))";
    let expected = json!(["input_contract", "input_contract", "tool_error", "effect_unknown", { "whole": 2 }]);
    assert_eq!(value(&host, cell).await, expected);
    host.shutdown().await;
}

#[tokio::test]
async fn a_configuration_file_sets_the_limits() {
    let state = TempDir::new().unwrap();
    let path = state.path().join("codecell.json");
    assert!(Host::from_config_file(&path).unwrap_err().to_string().contains("codecell.json"));
    std::fs::write(&path, "{ codeMode: { timeoutMs: 200 } }").unwrap();
    let host = start(Host::from_config_file(&path).unwrap(), &state).await;
    let answer = host.exec("for (const end = Date.now() + 5000; Date.now() < end; );").await;
    assert_eq!(answer.json["code"], "timeout");
    host.shutdown().await;
}

#[tokio::test]
async fn tools_that_no_cell_could_call_are_refused_at_the_start() {
    let twice = Host::builder().tool("divide", "", divide).tool("divide", "", divide);
    assert!(twice.start().await.unwrap_err().to_string().contains("two tools"));
    let bare = Host::builder().tool("echo", "", |text: String| async { Ok::<_, String>(text) });
    assert!(bare.start().await.unwrap_err().to_string().contains("not an object"));
}
