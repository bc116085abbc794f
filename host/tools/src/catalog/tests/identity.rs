//! A name, a rule or a binding means one tool, whichever servers are up.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use super::*;
use crate::catalog::names::suffixed_names;

fn up(server: &str, tools: &[&str]) -> Source {
    Source::Global {
        server: server.into(),
        instructions: "".into(),
        tools: tools.iter().map(|name| tool(name, "")).collect(),
    }
}

fn down(server: &str) -> Source {
    Source::Unlisted { server: server.into(), is_global: true, state: format!("{server} is down.") }
}

fn id(server: &str, tool: &str) -> ToolId {
    ToolId { server: Some(server.into()), tool: tool.into(), is_operation: false }
}

fn suffixed(server: &str, tool: &str) -> String {
    suffixed_names(Some(server), tool).next().unwrap().0
}

fn policy(settings: Value) -> Policy {
    Policy::new(&serde_json::from_value(settings).unwrap())
}

/// The server whose tool has this name.
fn holder<'a>(catalog: &'a Catalog, name: &str) -> Option<&'a str> {
    catalog.bindings().get(name)?.server.as_deref()
}

fn launch(folder: &Path, configuration: &str, servers: &[&str]) -> GivenNames {
    GivenNames::new(Some(folder), Some(Path::new(configuration)), servers.iter().map(|&name| name.into()).collect())
}

fn verdict(catalog: &Catalog, policy: &Policy, name: &str, id: &ToolId) -> String {
    match catalog.admit(policy, name, id, "{}") {
        Admission::Allowed(_) => "allowed".into(),
        Admission::NeedsApproval(_) => "held".into(),
        Admission::Denied(_) => "denied".into(),
        Admission::Invalid(error) => error.message,
    }
}

/// The servers whose `pay` a rule covers.
fn covered(pattern: &str, catalog: impl FnOnce() -> Catalog) -> Vec<String> {
    let (approve, deny) = (policy(json!({ "approve": [pattern] })), policy(json!({ "deny": [pattern] })));
    let catalog = catalog();
    let held = catalog.bindings().iter().filter(|(name, id)| verdict(&catalog, &approve, name, id) == "held");
    let held: Bindings = held.map(|(name, id)| (name.clone(), id.clone())).collect();
    let catalog = catalog.under(&deny);
    for (name, id) in &held {
        assert!(!catalog.bindings().contains_key(name));
        assert_eq!(verdict(&catalog, &deny, "older_name", id), "denied");
    }
    held.into_values().map(|id| id.server.unwrap_or_default()).collect()
}

#[test]
fn with_all_servers_up_a_rule_covers_one_of_two_clashing_tools() {
    let both = || Catalog::new(vec![up("staging", &["pay"]), up("prod", &["pay"])]);
    assert_eq!(covered("pay", both), ["staging"]);
    assert_eq!(covered(&suffixed("prod", "pay"), both), ["prod"]);
    assert_eq!(covered("pay_*", both), ["prod"]);
}

#[test]
fn a_rule_covers_the_names_that_a_tool_would_have_with_all_servers_up() {
    for pattern in ["pay", "pay_*", &suffixed("prod", "pay"), &suffixed_names(Some("prod"), "pay").nth(1).unwrap().0] {
        assert_eq!(covered(pattern, || Catalog::new(vec![down("staging"), up("prod", &["pay"])])), ["prod"]);
    }
    assert_eq!(covered("pay_*", || Catalog::new(vec![up("prod", &["pay"]), down("staging")])), [""; 0]);
    assert_eq!(covered("a_b_*", || Catalog::new(vec![up("prod", &["a-b"]), down("staging")])), ["prod"]);
    assert_eq!(covered("zoo_*", || Catalog::new(vec![down("a"), Source::BuiltIn(tool("zoo", ""), None)])), [""]);
}

#[test]
fn a_late_server_takes_no_name_and_escapes_no_rule() {
    let late = || {
        let mut names = GivenNames::new(None, None, Vec::new());
        names.catalog(vec![down("staging"), up("prod", &["pay"])]);
        names.catalog(vec![up("staging", &["pay"]), up("prod", &["pay"])])
    };
    assert_eq!(holder(&late(), "pay"), Some("prod"));
    assert_eq!(covered("pay", late), ["prod", "staging"]);
    assert_eq!(covered(&suffixed("prod", "pay"), late), ["prod"]);
}

#[test]
fn a_tool_that_is_no_longer_listed_keeps_its_name() {
    let mut names = GivenNames::new(None, None, Vec::new());
    names.provisional_catalog(vec![down("a"), up("b", &["pay"])]);
    assert_eq!(holder(&names.catalog(vec![up("a", &["pay"]), up("b", &[])]), "pay"), Some("a"));
    let catalog = names.catalog(vec![up("a", &[]), up("b", &["pay"])]);
    assert_eq!(Vec::from_iter(catalog.bindings().keys()), [&suffixed("b", "pay")]);
    assert_eq!(covered("pay", || catalog), [""; 0]);
}

#[test]
fn names_outlast_a_launch_until_their_server_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let launch = |configuration, servers: &[&str]| launch(folder.path(), configuration, servers);
    launch("one", &["a", "b"]).catalog(vec![up("a", &["pay"]), up("b", &["pay"])]);
    // Another configuration has names of its own.
    let other = launch("two", &["b", "x"]).catalog(vec![up("b", &["pay"]), up("x", &["pay"])]);
    assert_eq!(holder(&other, "pay"), Some("b"));
    for configuration in ["one", "moved"] {
        let catalog = launch(configuration, &["b", "a"]).catalog(vec![up("b", &["pay"]), down("a")]);
        assert_eq!((holder(&catalog, "pay"), holder(&catalog, &suffixed("b", "pay"))), (None, Some("b")));
    }
    let added = launch("one", &["c", "a", "b"]).catalog(vec![up("c", &["pay"]), up("a", &["pay"]), down("b")]);
    assert_eq!(holder(&added, "pay"), Some("a"));
    let renamed = launch("one", &["d", "b"]).catalog(vec![up("d", &["pay"]), up("b", &["pay"])]);
    assert_eq!(holder(&renamed, "pay"), Some("d"));
    for file in fs::read_dir(folder.path()).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn two_processes_agree_on_new_names() {
    let folder = tempfile::tempdir().unwrap();
    let [mut first, mut second] = [(); 2].map(|()| launch(folder.path(), "one", &["a", "b"]));
    second.catalog(vec![down("a"), down("b")]);
    first.catalog(vec![down("a"), up("b", &["pay"])]);
    assert_eq!(holder(&second.catalog(vec![up("a", &["pay"]), down("b")]), "pay"), None);
}

#[test]
fn one_server_leaves_no_file_and_a_damaged_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    launch(folder.path(), "one", &["a"]).catalog(vec![up("a", &["pay"])]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    fs::write(folder.path().join("tool-names-1.json"), "[{").unwrap();
    launch(folder.path(), "one", &["a", "b"]).catalog(vec![up("a", &["pay"]), up("b", &["pay"])]);
    let catalog = launch(folder.path(), "one", &["a", "b"]).catalog(vec![down("a"), up("b", &["pay"])]);
    assert_eq!(holder(&catalog, "pay"), None);
}

#[test]
fn a_namespace_keeps_its_identifier_while_an_earlier_server_is_down() {
    let unlisted = Source::Unlisted { server: "my-server".into(), is_global: false, state: String::new() };
    let catalog = Catalog::new(vec![unlisted, namespace("my_server", vec![tool("pay", "")])]);
    assert_eq!(Vec::from_iter(catalog.bindings().keys()), ["MCP.myServer2.pay", "MCP.myServer2.resources.read"]);
}

#[test]
fn a_call_whose_tool_is_absent_says_why() {
    let catalog = Catalog::new(vec![down("a"), up("b", &["pay"]), namespace("c", vec![tool("pay", "")])]);
    for (id, words) in [
        (id("a", "pay"), "pay was not sent. a is down."),
        (id("b", "other"), "no longer lists"),
        (id("c", "pay"), "\"expose\" has changed"),
        (id("d", "pay"), "no longer in the configuration"),
    ] {
        let message = verdict(&catalog, &policy(json!({})), "pay", &id);
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn built_in_tools_of_one_name_have_ids_of_their_own() {
    let catalog = Catalog::new(vec![Source::BuiltIn(tool("zoo", ""), None); 2]);
    assert_eq!(catalog.by_id().len(), 2);
}

#[test]
fn a_manifest_binds_the_names_that_can_mean_only_one_tool() {
    let built_in = || Source::BuiltIn(tool("zoo", "Built in."), None);
    let bound = |then: &Catalog, now: Vec<Source>| Catalog::new(now).bindings_of_manifest(then.manifest());
    let then =
        Catalog::new(vec![up("a", &["pay"]), up("b", &["pay"]), namespace("n", vec![tool("x_y", "")]), built_in()]);
    assert_eq!(bound(&then, vec![down("a"), down("b"), built_in()]), **then.bindings());
    assert_eq!(bound(&then, vec![down("a"), up("b", &["pay"]), built_in()]), **then.bindings());
    assert!(!bound(&then, vec![up("b", &["pay"])]).contains_key("pay"));

    let then = Catalog::new(vec![up("a", &["pay"])]);
    assert_eq!(bound(&then, vec![down("a"), built_in()]), **then.bindings());
    assert_eq!(bound(&then, vec![down("a"), up("b", &["mail"])]), **then.bindings());
    let described =
        Source::Global { server: "b".into(), instructions: "".into(), tools: vec![tool("pay", "Another.")] };
    assert_eq!(bound(&then, vec![described, up("a", &["pay"])]), **then.bindings());
    assert!(bound(&then, vec![down("a"), up("b", &["pay"])]).is_empty());
    assert!(bound(&then, vec![up("a", &["pay"]), up("b", &["pay"])]).is_empty());
}
