//! The policy at work. The test's own site stands for the forbidden host when it is called `localhost`.

use serde_json::{Value, json};

use crate::acts::{act, read};
use crate::support::{Harness, assert_contains};

/// The harness, a refused URL, and an allowed one that redirects to it.
async fn guarded(extra_args: Value) -> (Harness, String, String) {
    let settings = json!({ "ssrfPolicy": { "allowedHostnames": ["127.0.0.1"] }, "extraArgs": extra_args });
    let h = Harness::with_settings(settings).await;
    let refused = h.other_url("/secret");
    let redirect = h.respond("/redirect", &format!("302 Found\r\nLocation: {refused}"), "");
    (h, refused, redirect)
}

/// Replaces the resolver's rules, so that the gate alone is tested.
async fn gated() -> (Harness, String, String) {
    guarded(json!(["--host-resolver-rules=EXCLUDE localhost"])).await
}

async fn finish_unasked(h: Harness) {
    assert!(!h.requests().contains(&"/secret".into()), "{:?}", h.requests());
    h.finish().await;
}

fn click(selector: &str) -> Value {
    act("click", json!({ "selector": selector }))
}

#[tokio::test]
async fn a_navigation_that_leads_to_a_refused_page_rejects() {
    let (h, refused, redirect) = gated().await;
    let scripted = h.serve("/scripted", &format!("<script>location.replace('{refused}')</script>"));
    assert_contains(&h.error(json!({ "action": "open", "url": redirect })).await, "navigation_blocked");
    for url in [redirect, scripted] {
        assert_contains(&h.error(json!({ "action": "navigate", "url": url })).await, "navigation_blocked");
    }
    finish_unasked(h).await;
}

#[tokio::test]
async fn an_act_that_leads_to_a_refused_page_or_frame_rejects_and_the_page_stays() {
    let (h, refused, redirect) = gated().await;
    for url in [refused, redirect] {
        let page = format!(
            "<a id=page href={url}>a</a> <a id=frame href={url} target=inner>b</a> <iframe name=inner></iframe>
            <form method=post action={url}><button id=form>c</button></form>
            <button id=new onclick='document.body.append(Object.assign(document.createElement(`iframe`), {{ src: `{url}` }}))'>d</button>"
        );
        let here = h.visit(&page).await["url"].take();
        let script = act("evaluate", json!({ "fn": format!("location.href = '{url}'") }));
        for cause in [click("#page"), click("#frame"), click("#form"), click("#new"), script] {
            assert_contains(&h.error(cause).await, "navigation_blocked");
            assert_eq!(read(&h, "location.href").await, here);
        }
        let batch = h.call(act("batch", json!({ "actions": [{ "kind": "click", "selector": "#page" }] }))).await;
        assert_contains(batch["results"][0]["error"].as_str().unwrap(), "navigation_blocked");
    }
    finish_unasked(h).await;
}

#[tokio::test]
async fn a_refused_popup_rejects_its_act_and_is_listed_without_an_address() {
    let (h, refused, redirect) = gated().await;
    for url in [refused, redirect] {
        for opener in [format!("<a href={url} target=_blank>a</a>"), format!("<a onclick='window.open(`{url}`)'>a</a>")]
        {
            h.visit(&opener).await;
            assert_contains(&h.error(click("a")).await, "navigation_blocked");
            let popup = loop {
                let popup = h.call(json!({ "action": "tabs" })).await["tabs"][1].take();
                let text = h.try_call(json!({ "action": "text", "targetId": popup["tabId"] })).await;
                if popup["urlUnavailableReason"] == "navigation_blocked"
                    && text.is_err_and(|error| error.to_string().contains("refused address"))
                {
                    break popup;
                }
            };
            assert_eq!((&popup["url"], &popup["title"]), (&json!(""), &json!("")));
            assert_contains(&h.error(click("body")).await, "navigation_blocked");
            assert_eq!(h.visit("Usable again").await["targetId"], popup["targetId"]);
            h.call(json!({ "action": "close" })).await;
        }
    }
    finish_unasked(h).await;
}

#[tokio::test]
async fn a_page_loads_without_what_it_and_its_workers_ask_of_a_refused_host() {
    let (h, refused, redirect) = gated().await;
    let attempt = format!(
        "Promise.allSettled(['{refused}', '{redirect}', '/fine'].map((url) => fetch(url, {{ mode: 'no-cors' }}))).then((all) => all.map((one) => one.status).join())"
    );
    let worker = format!("{attempt}.then((outcome) => new BroadcastChannel('out').postMessage(outcome))");
    h.respond("/worker.js", "200 OK\r\nContent-Type: text/javascript", &worker);
    h.visit(&format!(
        "<img src={refused}><script src={redirect}></script><iframe src={refused}></iframe><link rel=prefetch href={refused}>
        <a download href={redirect}>a</a>
        <script>new BroadcastChannel('out').onmessage = (event) => seen.push(event.data); navigator.sendBeacon('{refused}');
        {worker}; new Worker('/worker.js'); new SharedWorker('/worker.js'); navigator.serviceWorker.register('/worker.js')</script>"
    ))
    .await;
    h.call(act("wait", json!({ "fn": "seen.length === 4" }))).await;
    assert_eq!(read(&h, "seen").await, json!(vec!["rejected,rejected,fulfilled"; 4]));
    finish_unasked(h).await;
}

#[tokio::test]
async fn a_web_socket_does_not_reach_a_local_name() {
    let (h, refused, _) = guarded(json!([])).await;
    h.visit("").await;
    for url in [refused, h.url("/fine")] {
        read(&h, &format!("new Promise((done) => new WebSocket('{url}').onclose = () => done(1))")).await;
    }
    assert!(h.requests().contains(&"/fine".into()));
    finish_unasked(h).await;
}

#[tokio::test]
async fn a_refusal_is_charged_only_to_the_call_whose_input_caused_it() {
    let (h, refused, redirect) = gated().await;
    for url in [refused, redirect] {
        h.visit(&format!("<a id=ask href={url} onclick='return confirm(1)'>a</a> <a id=go href={url}>b</a> <p>c</p>"))
            .await;
        assert_eq!(h.call(click("#ask")).await["blockedByDialog"], true);
        assert_contains(&h.error(json!({ "action": "dialog", "accept": true })).await, "navigation_blocked");
        h.call(click("p")).await;
        let cause = async {
            assert_contains(&h.error(click("#go")).await, "navigation_blocked");
            read(&h, "document.body.append(document.createElement('hr'))").await;
        };
        tokio::join!(h.call(act("wait", json!({ "selector": "hr" }))), h.call(click("hr")), cause);
    }
    finish_unasked(h).await;
}

#[tokio::test]
async fn a_download_that_is_redirected_to_a_refused_host_rejects() {
    let (h, _, redirect) = gated().await;
    for attribute in ["", "download"] {
        h.visit(&format!("<a href={redirect} {attribute}>File</a>")).await;
        let link = crate::files::ref_of(&h, "File").await;
        let download = json!({ "action": "download", "ref": link, "timeoutMs": 8000 });
        assert_contains(&h.error(download).await, "navigation_blocked");
        assert_contains(&h.error(click("a")).await, "navigation_blocked");
    }
    finish_unasked(h).await;
}
