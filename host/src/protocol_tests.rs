//! A worker that breaks the protocol is ended, and fails its own cell.

use std::{fs, os::unix::fs::symlink, time::Duration};

use codecell_runtime::{
    Launch, WorkerMode,
    protocol::{Clipped, Ending, FromWorker, Method, Request, Turn},
};
use rustix::process::{Pid, test_kill_process};
use tokio::time::{sleep, timeout};

use crate::{client::Client, config::Config, host::Host};

const GREETING: &[u8] = &[0];

fn frame(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32).to_be_bytes(), body].concat()
}

fn message(message: FromWorker) -> Vec<u8> {
    frame(&postcard::to_stdvec(&message).unwrap())
}

fn turn(cancelled: Vec<u32>, timers: impl IntoIterator<Item = u32>, ending: Option<Ending>) -> Vec<u8> {
    let timer = |id| Request { id, method: Method::Sleep { ms: 1e9 }, payload: String::new(), position: None };
    message(FromWorker::Turn(Turn { cancelled, requests: timers.into_iter().map(timer).collect(), ending }))
}

fn text(text: &str) -> Clipped {
    text.to_owned().into()
}

async fn assert_ended(said: Vec<u8>, cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("engine");
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/host/src/fake-engine.sh"), &program).unwrap();
    fs::write(program.with_extension("bytes"), [GREETING, &said].concat()).unwrap();
    let mut config = Config::default();
    config.browser.enabled = false;
    let launch = Launch { program: Some(program.clone()), workers: WorkerMode::Spawn };
    let client = Client::local(&Host::start_with(config, launch, Vec::new(), None).unwrap());

    let result = serde_json::to_value(client.exec("return 1;".into(), None, Default::default()).await).unwrap();
    assert_eq!(result["code"], "runtime_unavailable", "{result}");
    let error = result["error"].as_str().unwrap();
    assert!(error.contains("makes no sense") && error.contains(cause), "{error}");

    let pids = fs::read_to_string(program.with_extension("pids")).unwrap();
    let worker = Pid::from_raw(pids.lines().next().unwrap().parse().unwrap()).unwrap();
    let reaped = async {
        while test_kill_process(worker).is_ok() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(Duration::from_secs(20), reaped).await.expect("the worker is killed and reaped");
}

#[tokio::test]
async fn garbage() {
    assert_ended(frame(&[0xff; 64]), "varint").await;
    assert_ended(frame(&[]), "end of buffer").await;
}

#[tokio::test]
async fn an_oversized_frame() {
    assert_ended(vec![0xff; 4], "too big").await;
}

#[tokio::test]
async fn a_message_out_of_turn() {
    assert_ended([turn(vec![], [1], None), message(FromWorker::Output(text("{}")))].concat(), "out of turn").await;
}

#[tokio::test]
async fn a_reused_id() {
    assert_ended(turn(vec![], [1, 1], None), "id again").await;
}

#[tokio::test]
async fn too_many_requests() {
    assert_ended(turn(vec![], 1..=1000, None), "too many requests").await;
}

#[tokio::test]
async fn a_timer_that_was_never_set() {
    assert_ended(turn(vec![7], [1], None), "never set").await;
}

#[tokio::test]
async fn a_wait_for_nothing() {
    assert_ended(turn(vec![], [], None), "waits for nothing").await;
}

#[tokio::test]
async fn output_or_a_value_that_is_not_json() {
    assert_ended(message(FromWorker::Output(text("{"))), "EOF").await;
    assert_ended(turn(vec![], [], Some(Ending::Completed(text("{")))), "EOF").await;
}
