use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

const ATTACHMENT: &str = "200 OK\r\nContent-Disposition: attachment; filename=\"report.csv\"";

pub async fn ref_of(h: &Harness, name: &str) -> String {
    let found = h.call(json!({ "action": "snapshot", "query": format!("\"{name}\"") })).await;
    found["text"].as_str().unwrap().split("[ref=").nth(1).unwrap().split(']').next().unwrap().into()
}

/// The name and the content of a saved download.
fn saved(download: &Value) -> (String, String) {
    let path = Path::new(download["path"].as_str().unwrap_or_else(|| panic!("no path in {download}")));
    (path.file_name().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap())
}

#[tokio::test]
async fn uploads_reach_a_cross_origin_frame_and_come_only_from_their_folder() {
    let outer = TempDir::new().unwrap();
    let folder = outer.path().join("uploads");
    fs::create_dir(&folder).unwrap();
    for name in ["uploads/a.txt", "uploads/b.txt", "outside.txt"] {
        fs::write(outer.path().join(name), name).unwrap();
    }
    symlink(outer.path(), folder.join("up")).unwrap();
    fs::hard_link(outer.path().join("outside.txt"), folder.join("hard.txt")).unwrap();
    let h = Harness::with_settings(json!({ "uploadDir": folder })).await;
    h.serve(
        "/form",
        "<input type=file aria-label=One onchange='files[0].text().then((t) => parent.postMessage(t, `*`))'>
        <button onclick='$(`input`).click()'>Pick</button>",
    );
    h.visit(&format!(
        "<iframe src='{}'></iframe><script>onmessage = (e) => seen.push(e.data)</script>",
        h.other_url("/form")
    ))
    .await;
    let (input, button) = (ref_of(&h, "One").await, ref_of(&h, "Pick").await);
    let received = async |count: usize| h.call(act("wait", json!({ "fn": format!("seen.length == {count}") }))).await;
    assert_eq!(
        h.call(json!({ "action": "upload", "inputRef": input, "paths": ["a.txt"] })).await,
        json!({ "ok": true })
    );
    received(1).await;
    h.call(json!({ "action": "upload", "ref": button, "paths": [folder.join("b.txt")] })).await;
    received(2).await;
    h.call(json!({ "action": "upload", "paths": ["a.txt"] })).await;
    h.call(act("click", json!({ "ref": button }))).await;
    received(3).await;
    assert_eq!(read(&h, "seen").await, json!(["uploads/a.txt", "uploads/b.txt", "uploads/a.txt"]));

    for (paths, problem) in [
        (json!(["../outside.txt"]), "outside the folder"),
        (json!([outer.path().join("outside.txt")]), "outside the folder"),
        (json!(["up/outside.txt"]), "through a link"),
        (json!(["hard.txt"]), "hard link"),
        (json!(["."]), "not a file"),
        (json!(["none.txt"]), "cannot be read"),
        (json!([]), "needs `paths`"),
        (json!(["a.txt", "b.txt"]), "takes one file"),
    ] {
        assert_contains(&h.error(json!({ "action": "upload", "inputRef": input, "paths": paths })).await, problem);
    }
    assert_contains(
        &h.error(json!({ "action": "upload", "inputRef": button, "paths": ["a.txt"] })).await,
        "not a file input",
    );
    h.call(json!({ "action": "upload", "paths": ["a.txt", "b.txt"] })).await;
    assert_contains(&h.error(act("click", json!({ "ref": button }))).await, "takes one file");
    h.finish().await;
}

#[tokio::test]
async fn an_act_reports_its_downloads_and_none_replaces_another() {
    let h = Harness::new().await;
    h.respond("/file", ATTACHMENT, "1,2");
    h.respond("/plain.txt", "200 OK\r\nContent-Type: text/plain", "plain");
    h.visit(
        "<a id=file href=/file>File</a> <a id=plain href=/plain.txt download>Plain</a> <a id=gone href=/gone download>Gone</a>
        <button onclick='Object.assign(document.createElement(`a`),
          { href: window.URL.createObjectURL(new Blob([`made`])), download: `../made.txt` }).click()'>Make</button>",
    )
    .await;
    let mut last = Value::Null;
    for (selector, name, content) in [
        ("#file", "report.csv", "1,2"),
        ("#file", "report (1).csv", "1,2"),
        ("#plain", "plain.txt", "plain"),
        ("button", "_made.txt", "made"),
    ] {
        last = h.call(act("click", json!({ "selector": selector }))).await["downloads"][0].take();
        assert_eq!(saved(&last), (name.into(), content.into()));
    }
    let failed = h.call(act("click", json!({ "selector": "#gone" }))).await;
    assert_contains(&failed["downloads"][0]["error"].to_string(), "download failed");
    h.finish().await;
    let folder = Path::new(last["path"].as_str().unwrap()).parent().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fs::remove_dir_all(folder).unwrap();
}

#[tokio::test]
async fn downloads_of_popups_frames_and_navigations_stay_in_their_folder() {
    let (folder, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    symlink(elsewhere.path(), folder.path().join("out")).unwrap();
    let h = Harness::with_settings(json!({ "downloadDir": folder.path() })).await;
    let url = h.respond("/file", ATTACHMENT, "1,2");
    h.serve("/frame", "<a href=/file>Framed</a>");
    h.visit(&format!("<a href=/file target=_blank>Popup</a><iframe src='{}'></iframe>", h.other_url("/frame"))).await;
    let (framed, popup) = (ref_of(&h, "Framed").await, ref_of(&h, "Popup").await);
    for (path, problem) in [("../x", "outside the folder"), ("out/x", "through a link"), (".", "not a file")] {
        assert_contains(&h.error(json!({ "action": "download", "ref": framed, "path": path })).await, problem);
    }
    let (waited, clicked) = tokio::join!(
        biased;
        h.call(json!({ "action": "waitfordownload", "path": "new/waited.csv" })),
        h.call(act("click", json!({ "ref": framed })))
    );
    assert_eq!(saved(&waited["download"]), ("waited.csv".into(), "1,2".into()));
    assert_eq!(clicked["downloads"][0], waited["download"]);
    let opened = h.call(json!({ "action": "download", "ref": popup, "path": "popup.csv", "timeoutMs": 20_000 })).await;
    assert_eq!(saved(&opened["download"]).0, "popup.csv");
    assert_eq!(saved(&h.call(json!({ "action": "navigate", "url": url })).await["download"]).0, "report.csv");
    assert_contains(&h.error(json!({ "action": "waitfordownload", "timeoutMs": 500 })).await, "No download began");
    h.finish().await;
}

#[tokio::test]
async fn downloads_are_reported_before_and_behind_a_dialog() {
    let h = Harness::new().await;
    h.respond("/file", ATTACHMENT, "1,2");
    h.visit("<a id=now href=/file>Now</a> <a id=ask href=/file onclick='return confirm(1)'>Ask</a>").await;
    let actions = ["#now", "#ask"].map(|selector| json!({ "kind": "click", "selector": selector }));
    let blocked = h.call(act("batch", json!({ "actions": actions }))).await;
    assert_eq!(blocked["blockedByDialog"], true);
    assert_eq!(saved(&blocked["downloads"][0]).0, "report.csv");
    let answered = h.call(json!({ "action": "dialog", "accept": true })).await;
    assert_eq!(saved(&answered["downloads"][0]), ("report (1).csv".into(), "1,2".into()));
    h.finish().await;
}
