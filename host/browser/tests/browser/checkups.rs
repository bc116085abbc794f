//! `doctor` and `profiles`.

use serde_json::{Value, json};

use crate::support::{Harness, assert_contains};

fn check<'a>(report: &'a Value, id: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).unwrap()
}

#[tokio::test]
async fn doctor_gives_a_fix_for_each_failed_check() {
    for (settings, id, fix) in [
        (json!({ "executablePath": "/no/such/browser" }), "executable", "browser.executablePath"),
        (json!({ "enabled": false }), "settings", "browser.enabled"),
        (json!({ "extraArgs": ["--proxy-server=127.0.0.1:1"] }), "settings", "dangerouslyAllowPrivateNetwork"),
    ] {
        let report = Harness::with_settings(settings).await.call(json!({ "action": "doctor" })).await;
        assert_eq!((&report["ok"], &check(&report, id)["status"]), (&json!(false), &json!("fail")));
        assert_contains(check(&report, id)["fixHint"].as_str().unwrap(), fix);
    }
}

#[tokio::test]
async fn doctor_and_profiles_launch_nothing_and_see_a_running_browser() {
    let harness = Harness::with_settings(json!({ "profiles": { "work": {} }, "defaultProfile": "work" })).await;
    let look = async || {
        let report = harness.call(json!({ "action": "doctor" })).await;
        let profiles = harness.call(json!({ "action": "profiles" })).await["profiles"].take();
        let default = profiles.as_array().unwrap().iter().find(|profile| profile["isDefault"] == true).unwrap();
        json!([
            report["ok"],
            check(&report, "connection")["status"],
            default["name"],
            default["running"],
            default["tabCount"]
        ])
    };
    assert_eq!(look().await, json!([true, "info", "work", false, 0]));
    harness.visit("Hello").await;
    assert_eq!(look().await, json!([true, "pass", "work", true, 1]));
    harness.finish().await;
}
