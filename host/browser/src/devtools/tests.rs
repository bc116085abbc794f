use chromiumoxide::cdp::browser_protocol::browser::GetVersionParams;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};

use super::*;

#[derive(Default)]
struct Events(Mutex<Vec<String>>);

impl Listener for Events {
    fn event(&self, event: &Event<'_>) {
        self.0.lock().push(format!("{} on {}", event.method, event.session.unwrap_or("the browser")));
    }

    fn disconnected(&self, _: &Error) {}
}

/// The far end of the pipe.
struct FakeBrowser {
    pipe: BufReader<DuplexStream>,
    events: Arc<Events>,
}

impl FakeBrowser {
    fn connect() -> (Session, Self) {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (reader, writer) = tokio::io::split(near);
        let events = Arc::<Events>::default();
        let session = Session::connect(pipe::messages(reader, 200), pipe::sink(writer), Arc::downgrade(&events));
        (session, Self { pipe: BufReader::new(far), events })
    }

    async fn say(&mut self, message: &str) {
        self.pipe.write_all(format!("{message}\0").as_bytes()).await.unwrap();
    }

    async fn hear(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.pipe.read_until(0, &mut bytes).await.unwrap();
        serde_json::from_slice(&bytes[..bytes.len() - 1]).unwrap()
    }
}

fn ask(session: &Session) -> Reply<Value> {
    session.send(GetVersionParams {})
}

#[tokio::test]
async fn commands_go_out_unpolled_and_replies_find_them_in_any_order() {
    let (session, mut browser) = FakeBrowser::connect();
    let (first, second) = (ask(&session), ask(&session.sibling("S")));
    assert_eq!(browser.hear().await, json!({ "id": 1, "method": "Browser.getVersion", "params": {} }));
    assert_eq!(browser.hear().await["sessionId"], "S");
    browser.say(r#"{"method":"Future.event","params":{"a":1},"sessionId":"S","novel":true}"#).await;
    browser.say(r#"{"id":2,"result":{"n":2},"novel":true}"#).await;
    browser.say(r#"{"id":1,"error":{"code":-32000,"message":"No such node"}}"#).await;
    assert_eq!(second.await.unwrap(), json!({ "n": 2 }));
    assert_eq!(*browser.events.0.lock(), ["Future.event on S"]);
    let refusal = first.await.unwrap_err();
    assert!(refusal.is_refusal() && refusal.to_string().contains("No such node"), "{refusal}");
}

#[tokio::test]
async fn lone_surrogates_are_repaired_and_pairs_are_kept() {
    let (session, mut browser) = FakeBrowser::connect();
    let reply = ask(&session);
    browser.say(r#"{"id":1,"result":["\ud83d","\ude00\ud83d\ud83d\ude00","\\ud83d"]}"#).await;
    assert_eq!(reply.await.unwrap(), json!(["\u{fffd}", "\u{fffd}\u{fffd}😀", "\\ud83d"]));
}

#[tokio::test]
async fn an_oversized_or_unreadable_reply_fails_only_its_own_command() {
    let (session, mut browser) = FakeBrowser::connect();
    let (large, broken) = (ask(&session), ask(&session));
    let (mistyped, sound) = (session.send::<u32>(GetVersionParams {}), ask(&session));
    browser.say(&format!(r#"{{"id":1,"result":"{}"}}"#, "x".repeat(1000))).await;
    browser.say(r#"{"id":2,"result":{"#).await;
    browser.say(r#"{"id":3,"result":{}}"#).await;
    browser.say(r#"{"id":4,"result":4}"#).await;
    assert!(large.await.unwrap_err().to_string().contains("too large"));
    assert!(broken.await.unwrap_err().to_string().contains("not valid JSON"));
    assert!(mistyped.await.unwrap_err().to_string().contains("could not be read"));
    assert_eq!(sound.await.unwrap(), 4);
}

#[tokio::test]
async fn a_closed_pipe_fails_waiting_and_later_commands() {
    let (session, browser) = FakeBrowser::connect();
    let waiting = ask(&session);
    drop(browser);
    assert!(waiting.await.unwrap_err().to_string().contains("has exited"));
    assert!(ask(&session).await.unwrap_err().to_string().contains("has exited"));
    assert!(!session.is_connected());
}

#[tokio::test]
async fn abandoning_a_session_leaves_the_others_waiting() {
    let (session, mut browser) = FakeBrowser::connect();
    let (gone, kept) = (ask(&session.sibling("A")), ask(&session.sibling("B")));
    session.sibling("A").abandon(&Error::tab_closed());
    assert!(gone.await.unwrap_err().is_tab_closed());
    browser.say(r#"{"id":2,"result":2}"#).await;
    assert_eq!(kept.await.unwrap(), 2);
}

#[tokio::test]
async fn unanswered_commands_are_bounded_and_dropping_them_makes_room() {
    let (session, _browser) = FakeBrowser::connect();
    let waiting: Vec<_> = (0..MAX_COMMANDS).map(|_| ask(&session)).collect();
    assert!(ask(&session).await.unwrap_err().to_string().contains("not keeping up"));
    drop(waiting);
    assert!(session.router.pending.lock().as_ref().unwrap().is_empty());
}
