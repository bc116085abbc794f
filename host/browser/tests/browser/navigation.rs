use serde_json::json;

use crate::support::{Harness, assert_contains};

#[tokio::test]
async fn navigate_reports_where_the_tab_ended_up() {
    let h = Harness::new().await;
    h.serve("/end", "<title>End</title>");
    let end = h.other_url("/end");
    let redirect = h.respond("/redirect", &format!("302 Found\r\nLocation: {end}"), "");
    let scripted = h.serve("/scripted", &format!("<script>location.replace('{end}')</script>"));
    let fragment = format!("{end}#part");
    let empty_error = h.respond("/broken", "500 Oops\r\nContent-Length: 0", "");
    for (url, arrival) in [
        (&redirect, &end),
        (&scripted, &end),
        (&fragment, &fragment),
        (&fragment, &fragment),
        (&h.url("/missing"), &h.url("/missing")),
        (&empty_error, &empty_error),
        (&"about:blank".into(), &"about:blank".into()),
    ] {
        assert_eq!(h.call(json!({ "action": "navigate", "url": url })).await["url"], *arrival, "from {url}");
    }
    h.finish().await;
}

#[tokio::test]
async fn a_server_that_fails_or_never_answers_is_an_error_and_the_tab_goes_on() {
    let h = Harness::new().await;
    let looping = h.respond("/loop", "302 Found\r\nLocation: /loop", "");
    assert_contains(&h.error(json!({ "action": "open", "url": looping })).await, "ERR_TOO_MANY_REDIRECTS");
    assert_eq!(h.call(json!({ "action": "tabs" })).await["tabCount"], 0);
    assert_contains(&h.error(json!({ "action": "navigate", "url": looping })).await, "ERR_TOO_MANY_REDIRECTS");
    let held = json!({ "action": "navigate", "url": h.url("/held"), "timeoutMs": 1000 });
    assert_contains(&h.error(held).await, "did not load within 1000 ms");
    assert_eq!(h.visit("Back").await["url"], h.url("/page1"));
    h.finish().await;
}

#[tokio::test]
async fn an_image_holds_up_a_navigation_but_a_frame_does_not() {
    let h = Harness::new().await;
    h.visit("<iframe src=/held-frame></iframe>").await;
    let url = h.serve("/image", "<img src=/held-image>");
    assert_contains(&h.error(json!({ "action": "navigate", "url": url, "timeoutMs": 3000 })).await, "still loading");
    h.finish().await;
}

#[tokio::test]
async fn the_policy_governs_open_and_navigate() {
    let h = Harness::with_settings(json!({ "ssrfPolicy": { "allowedHostnames": ["127.0.0.1"] } })).await;
    let refused = h.other_url("/secret");
    h.serve("/secret", "Secret");
    let redirect = h.respond("/redirect", &format!("302 Found\r\nLocation: {refused}"), "");
    for action in ["open", "navigate"] {
        for url in [&refused, "data:text/html,hi", &redirect] {
            assert_contains(&h.error(json!({ "action": action, "url": url })).await, "navigation_blocked");
        }
    }
    let tabs = h.call(json!({ "action": "tabs" })).await;
    assert_eq!((&tabs["tabCount"], &tabs["tabs"][0]["url"]), (&json!(1), &json!("about:blank")));
    h.finish().await;
}

#[tokio::test]
async fn a_refused_address_gets_no_request_and_starts_no_browser() {
    for (policy, setting) in [
        (json!({}), "allowedHostnames"),
        (json!({ "dangerouslyAllowPrivateNetwork": false }), "allowedHostnames"),
        (json!({ "allowPrivateNetwork": true, "blockedHostnames": ["localhost", "127.0.0.1"] }), "blockedHostnames"),
    ] {
        let h = Harness::with_settings(json!({ "ssrfPolicy": policy })).await;
        for action in ["open", "navigate"] {
            for url in [h.url("/"), h.other_url("/"), h.url("/").replace("127.0.0.1", "0x7f.1")] {
                let error = h.error(json!({ "action": action, "url": url })).await;
                assert_contains(&error, "navigation_blocked");
                assert_contains(&error, setting);
            }
        }
        assert_eq!((h.requests(), &h.call(json!({ "action": "status" })).await["running"]), (vec![], &json!(false)));
    }
}

#[tokio::test]
async fn allowing_the_private_network_opens_loopback() {
    let h = Harness::with_settings(json!({ "ssrfPolicy": { "dangerouslyAllowPrivateNetwork": true } })).await;
    assert_eq!(h.visit("").await["url"], h.url("/page1"));
    h.finish().await;
}
