use std::path::Path;

use codecell_browser::Browser;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::acts::act;
use crate::support::{Harness, assert_contains};

async fn attempt(client: &Browser, input: Value) -> Result<Value, String> {
    client.call(serde_json::from_value(input).unwrap()).await.map_err(|error| error.to_string())
}

async fn call(client: &Browser, input: Value) -> Value {
    attempt(client, input.clone()).await.unwrap_or_else(|error| panic!("{input} failed: {error}"))
}

async fn evaluate(client: &Browser, source: &str) -> Value {
    call(client, act("evaluate", json!({ "fn": source }))).await["result"].take()
}

async fn tab_ids(client: &Browser) -> Vec<Value> {
    let listed = call(client, json!({ "action": "tabs" })).await;
    listed["tabs"].as_array().unwrap().iter().map(|tab| tab["tabId"].clone()).collect()
}

#[tokio::test]
async fn each_client_has_its_own_tabs_and_cookies() {
    let h = Harness::new().await;
    let (ann, bob) = (h.browser.isolated(), h.browser.isolated());
    let open = json!({ "action": "open", "label": "work", "url": h.serve("/", "<a href=/ target=_blank>More</a>") });
    let (anns, _) = tokio::join!(call(&ann, open.clone()), call(&bob, open.clone()));
    evaluate(&ann, "() => { document.cookie = localStorage.who = 'ann' }").await;
    let stored = "() => [document.cookie, localStorage.who ?? null]";
    assert_eq!(evaluate(&bob, stored).await, json!(["", null]));
    for action in ["close", "focus", "text"] {
        let refusal = attempt(&bob, json!({ "action": action, "targetId": anns["targetId"] })).await.unwrap_err();
        assert_contains(&refusal, "No tab matches");
    }
    call(&ann, act("click", json!({ "selector": "a" }))).await;
    assert_eq!(tab_ids(&ann).await, ["t1", "t2"]);
    assert_eq!(tab_ids(&bob).await, ["t1"]);
    for _ in 0..8 {
        call(&bob, open.clone()).await;
    }
    assert_eq!(tab_ids(&bob).await.len(), 8);
    assert_eq!(call(&bob, json!({ "action": "stop" })).await["running"], false);
    assert_eq!(tab_ids(&ann).await, ["t1", "t2"]);
    assert_eq!(evaluate(&ann, stored).await, json!(["ann", "ann"]));

    call(&ann, json!({ "action": "stop" })).await;
    call(&ann, open).await;
    assert_eq!(evaluate(&ann, stored).await, json!(["", null]));
    assert_eq!(h.call(json!({ "action": "status" })).await["running"], false);
    h.finish().await;
}

#[tokio::test]
async fn each_client_has_its_own_files() {
    let folder = TempDir::new().unwrap();
    let h = Harness::with_settings(json!({ "downloadDir": folder.path() })).await;
    let (ann, bob) = (h.browser.isolated(), h.browser.isolated());
    let mut saved = Vec::new();
    for (client, name) in [(&ann, "ann"), (&bob, "bob")] {
        let url = h.respond(&format!("/{name}"), "200 OK\r\nContent-Disposition: attachment; filename=a.csv", name);
        let details = call(client, json!({ "action": "navigate", "url": url })).await;
        saved.push(details["download"]["path"].as_str().unwrap().to_owned());
    }
    for (path, content) in saved.iter().zip(["ann", "bob"]) {
        assert!(path.ends_with("/a.csv") && Path::new(path).starts_with(folder.path()), "{path}");
        assert_eq!(std::fs::read_to_string(path).unwrap(), content);
    }
    let overwrite = attempt(&bob, json!({ "action": "waitfordownload", "path": saved[0] })).await;
    assert_contains(&overwrite.unwrap_err(), "outside the folder");

    let picture = call(&ann, json!({ "action": "screenshot" })).await;
    let picture = picture["path"].as_str().unwrap();
    assert!(ann.read_picture(picture).is_ok());
    assert_contains(&bob.read_picture(picture).unwrap_err().to_string(), "not one of this client's");
    drop(ann);
    assert!(!Path::new(picture).exists());
    h.finish().await;
}

#[tokio::test]
async fn the_settings_hold_for_a_client_and_nobodys_sign_ins_are_offered() {
    let h = Harness::new().await;
    let settings = json!({
        "ssrfPolicy": { "allowedHostnames": ["127.0.0.1"] },
        "permissions": { "camera": [h.url("")] },
        "profiles": { "lab": { "cdpUrl": h.url("") }, "user": { "driver": "existing-session", "userDataDir": h.state_dir.path() } },
    });
    let server = crate::support::browser(settings, &h.state_dir);
    let ann = server.isolated();
    for profile in ["user", "lab"] {
        let refusal = attempt(&ann, json!({ "action": "tabs", "profile": profile })).await.unwrap_err();
        assert_contains(&refusal, "every client of this server");
    }
    assert_contains(&attempt(&ann, json!({ "action": "importprofile" })).await.unwrap_err(), "one of its clients");
    assert_eq!(call(&ann, json!({ "action": "profiles" })).await["profiles"].as_array().unwrap().len(), 1);
    assert!(h.requests().is_empty());

    call(&ann, json!({ "action": "open", "url": h.serve("/", "") })).await;
    assert_eq!(
        evaluate(&ann, "async () => (await navigator.permissions.query({ name: 'camera' })).state").await,
        "granted"
    );
    let away = h.respond("/away", &format!("302 Found\r\nLocation: {}", h.other_url("/refused")), "");
    assert_contains(&attempt(&ann, json!({ "action": "navigate", "url": away })).await.unwrap_err(), "not loaded");
    assert!(!h.requests().contains(&"/refused".into()));
    server.shutdown().await;
}

#[tokio::test]
async fn contexts_are_limited_and_a_dropped_client_frees_its_own() {
    let h = Harness::new().await;
    let start = json!({ "action": "start" });
    let mut clients: Vec<_> = (0..128).map(|_| h.browser.isolated()).collect();
    for client in &clients {
        call(client, start.clone()).await;
    }
    let late = h.browser.isolated();
    assert_contains(&attempt(&late, start.clone()).await.unwrap_err(), "128 clients");
    clients.pop();
    assert_eq!(call(&late, start).await["running"], true);
    h.finish().await;
}
