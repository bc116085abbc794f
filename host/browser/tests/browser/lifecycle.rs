use serde_json::{Value, json};

use crate::acts::{act, read};
use crate::support::{self, Harness, assert_contains};

pub fn signal(pid: &Value, signal: i32) -> bool {
    // SAFETY: kill takes plain integers, and the process is the browser that this test launched.
    unsafe { libc::kill(pid.as_i64().unwrap() as i32, signal) == 0 }
}

fn action(name: &str) -> Value {
    json!({ "action": name })
}

#[tokio::test]
async fn start_and_stop_may_be_repeated_and_cookies_outlast_them() {
    let h = Harness::new().await;
    assert_eq!(h.call(action("status")).await["running"], false);
    assert_eq!(h.call(action("tabs")).await["tabs"], json!([]));
    let (first, second) = tokio::join!(h.call(action("start")), h.call(action("start")));
    assert_eq!((&first["cdpReady"], &first["pid"]), (&json!(true), &second["pid"]));
    h.visit("<script>document.cookie = 'kept=yes; max-age=600'</script>").await;
    for _ in 0..2 {
        assert_eq!(h.call(action("stop")).await["running"], false);
    }
    assert!(!signal(&first["pid"], 0), "the process is gone");
    h.visit("").await;
    assert_eq!(read(&h, "document.cookie").await, "kept=yes");
    assert_eq!(h.call(action("tabs")).await["tabs"][0]["tabId"], "t2");
    h.finish().await;
}

#[tokio::test]
async fn a_killed_browser_fails_waiting_calls_and_the_next_call_starts_another() {
    let h = Harness::new().await;
    h.visit("").await;
    let pid = h.call(action("status")).await["pid"].take();
    let kill = async {
        h.requested("/held").await;
        signal(&pid, libc::SIGKILL);
    };
    let (script, wait) =
        (act("evaluate", json!({ "fn": "fetch('/held')" })), act("wait", json!({ "url": "**/never" })));
    let (script, wait, ()) = tokio::join!(h.error(script), h.error(wait), kill);
    assert_contains(&script, "has exited");
    assert_contains(&wait, "has exited");
    assert_eq!(read(&h, "1").await, 1);
    assert_eq!(h.call(action("status")).await["temporaryProfile"], Value::Null);
    h.finish().await;
}

#[tokio::test]
async fn a_crashed_page_says_so_and_navigate_revives_it() {
    let h = Harness::with_settings(json!({ "extraArgs": ["--js-flags=--max-old-space-size=32"] })).await;
    h.visit("").await;
    let hog = act("evaluate", json!({ "fn": "for (;;) seen.push(new Array(1e4).fill({}))" }));
    assert_contains(&h.error(hog).await, "crashed");
    assert_contains(&h.error(act("click", json!({ "selector": "a" }))).await, "crashed");
    h.visit("<title>Back</title>").await;
    assert_eq!(read(&h, "document.title").await, "Back");
    h.finish().await;
}

#[tokio::test]
async fn a_held_profile_gives_way_to_a_temporary_one() {
    let h = Harness::new().await;
    h.call(action("start")).await;
    let second = support::browser(json!({}), &h.state_dir);
    let status = second.call(serde_json::from_value(action("start")).unwrap()).await.unwrap();
    assert_eq!(status["temporaryProfile"], true);
    second.shutdown().await;
    assert!(!std::fs::exists(status["userDataDir"].as_str().unwrap()).unwrap());
    h.finish().await;
}

#[tokio::test]
async fn a_browser_that_cannot_start_is_explained() {
    for (settings, reason) in [
        (json!({ "executablePath": "/no/such/browser" }), "no executable browser at /no/such/browser"),
        (json!({ "executablePath": "false" }), "did not start"),
        (json!({ "extraArgs": ["--proxy-server=127.0.0.1:1"] }), "dangerouslyAllowPrivateNetwork"),
        (json!({ "defaultProfile": "absent" }), "no browser profile \"absent\""),
        (json!({ "attachOnly": true }), "attaches"),
        (json!({ "enabled": false }), "is off"),
    ] {
        let h = Harness::with_settings(settings).await;
        assert_contains(&h.error(action("start")).await, reason);
    }
}

#[tokio::test]
async fn handles_name_tabs_and_the_least_used_tabs_give_way() {
    let h = Harness::new().await;
    let open = || json!({ "action": "open", "url": "about:blank", "label": "task" });
    let (first, second) = (h.call(open()).await, h.call(open()).await);
    let raw = second["targetId"].as_str().unwrap();
    for handle in ["task", "t2", raw, &raw[..12]] {
        assert_eq!(h.call(json!({ "action": "focus", "targetId": handle })).await["targetId"], raw);
    }
    assert_contains(&h.error(json!({ "action": "focus", "targetId": "1" })).await, "t1, task");
    h.call(json!({ "action": "focus", "targetId": "t1" })).await;
    assert_eq!(h.call(act("wait", json!({ "timeMs": 0 }))).await["targetId"], first["targetId"]);
    for _ in 0..7 {
        h.call(open()).await;
    }
    let tabs = h.call(action("tabs")).await;
    let handles: Vec<_> = tabs["tabs"].as_array().unwrap().iter().map(|tab| &tab["suggestedTargetId"]).collect();
    assert_eq!(handles, ["t1", "t3", "t4", "t5", "t6", "t7", "t8", "task"]);
    h.finish().await;
}

#[tokio::test]
async fn a_frozen_tab_holds_up_no_other_and_closing_it_ends_its_calls() {
    let h = Harness::new().await;
    let frozen = h.visit("").await["targetId"].take();
    let freeze = "const request = new XMLHttpRequest(); request.open('GET', '/held', false); request.send()";
    let others = async {
        h.requested("/held").await;
        assert_eq!(h.call(action("tabs")).await["tabCount"], 1);
        h.call(json!({ "action": "open", "url": h.other_url("/missing") })).await;
        assert_eq!(read(&h, "1").await, 1);
        h.call(json!({ "action": "close", "targetId": frozen })).await;
    };
    let (error, ()) = tokio::join!(h.error(act("evaluate", json!({ "fn": freeze }))), others);
    assert_contains(&error, "was closed");
    h.finish().await;
}

#[tokio::test]
async fn a_popup_is_a_tab_and_a_click_may_close_it() {
    let h = Harness::new().await;
    h.serve(
        "/popup",
        "<script>opener.seen.push('open')</script><button onclick='opener.seen.push(`ok`); window.close()'>OK</button>",
    );
    h.visit("<button onclick='window.open(`/popup`)'>Open</button>").await;
    h.call(act("click", json!({ "selector": "button" }))).await;
    h.call(act("wait", json!({ "fn": "seen.length" }))).await;
    h.call(act("click", json!({ "selector": "button", "targetId": "t2" }))).await;
    h.call(act("wait", json!({ "fn": "seen.includes('ok')", "targetId": "t1" }))).await;
    h.finish().await;
}

#[tokio::test]
async fn a_folder_is_refused_if_a_launch_would_erase_its_cookies() {
    let folder = tempfile::tempdir().unwrap();
    let h = Harness::with_settings(json!({ "profiles": { "codecell": { "userDataDir": folder.path() } } })).await;
    h.visit("<script>document.cookie = 'kept=yes; max-age=600'</script>").await;
    h.call(action("stop")).await;
    h.visit("").await;
    assert_eq!(read(&h, "document.cookie").await, "kept=yes");
    h.call(action("stop")).await;

    let places = ["Default/Network/Cookies", "Default/Cookies"].map(|place| folder.path().join(place));
    let path = places.iter().find(|path| path.exists()).unwrap();
    let database = rusqlite::Connection::open(path).unwrap();
    let own: Vec<u8> = database.query_row("SELECT encrypted_value FROM cookies", [], |row| row.get(0)).unwrap();
    // As a keyring leaves a value on Linux, and as the Keychain does on macOS: under the usual prefix, with another key.
    for foreign in [[b"v11", &own[3..]].concat(), [&b"v10"[..], &[7; 48]].concat()] {
        database.execute("UPDATE cookies SET encrypted_value = ?", [foreign]).unwrap();
        let before = std::fs::read(path).unwrap();
        let refusal = h.error(action("start")).await;
        assert_contains(&refusal, "would erase them");
        assert_contains(&refusal, "existing-session");
        assert_contains(&h.call(action("doctor")).await["checks"].to_string(), "would erase them");
        assert_eq!(std::fs::read(path).unwrap(), before);
    }
    h.finish().await;
}
