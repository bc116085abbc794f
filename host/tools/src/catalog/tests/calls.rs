use super::*;
use crate::tool::CallErrorCode::{self, *};

/// One tool, as the global `t` and as `MCP.s.t`.
fn both(input: Value, output: Option<Value>) -> Catalog {
    let defined = typed("t", "", input, output);
    Catalog::new(vec![global(vec![defined.clone()]), namespace("s", vec![defined])])
}

#[track_caller]
fn assert_fails(outcome: Outcome, code: CallErrorCode, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code == code && error.message.contains(words) && !error.message.contains("SECRET"), "{error:?}");
}

#[test]
fn globals_check_types_and_namespaces_fill_defaults() {
    let schema = json!({ "properties": { "a": { "type": "integer" }, "b": { "default": 2 } }, "required": ["a"] });
    let catalog = both(schema, None);
    assert_eq!(value(call(&catalog, "t", r#"{"a":1}"#)), json!({ "a": 1 }));
    assert_fails(call(&catalog, "t", r#"{"a":"SECRET"}"#), InputContract, "t was not called: input.a");
    assert_fails(call(&catalog, "t", "[1]"), InputContract, "one object");
    assert_eq!(value(call(&catalog, "MCP.s.t", r#"{"a":"x"}"#)), json!({ "a": "x", "b": 2 }));
    assert_fails(call(&catalog, "MCP.s.t", "{}"), ToolError, "required a");
    assert_fails(call(&catalog, "MCP.s.t", "1"), ToolError, "one object");
    assert_fails(call(&catalog, "MCP.s.resources.read", "{}"), ToolError, "required uri");
    assert_fails(call(&catalog, "MCP.s.nope", "{}"), ToolError, "catalog.search");
}

#[test]
fn odd_input_is_repaired_or_refused() {
    let catalog = both(json!({}), None);
    assert_eq!(value(call(&catalog, "t", r#"{"s":"\ud83d"}"#)), json!({ "s": "\u{fffd}" }));
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(50_000), "]".repeat(50_000));
    assert_fails(call(&catalog, "t", &deep), InputContract, "recursion limit");
}

#[test]
fn output_is_checked_without_showing_it() {
    let catalog = both(json!({}), Some(json!({ "properties": { "n": { "type": "number" } } })));
    assert_fails(call(&catalog, "t", r#"{"n":"SECRET"}"#), OutputContract, "result.n");
    assert_fails(call(&catalog, "MCP.s.t", r#"{"structuredContent":{"n":"SECRET"}}"#), ToolError, "MCP.s.t ran");
    assert_fails(call(&catalog, "MCP.s.t", "{}"), ToolError, "no structuredContent");
    assert_eq!(value(call(&catalog, "MCP.s.t", r#"{"isError":true}"#)), json!({ "isError": true }));
}

#[test]
fn a_broken_schema_stops_only_a_global_and_before_it_runs() {
    let broken = [json!({ "type": "text" }), json!({ "$ref": "#/nowhere" }), json!({ "$ref": "other.json" }), json!(7)];
    for schema in broken {
        for catalog in [both(schema.clone(), None), both(json!({}), Some(schema))] {
            let refusal = catalog.prepare("t", "{}").err().map(|error| error.code);
            assert_eq!(refusal, Some(InvalidContract));
            assert_eq!(value(call(&catalog, "MCP.s.t", "{}")), json!({}));
        }
    }
}

#[test]
fn older_and_unknown_drafts_still_check() {
    let pair = json!({ "type": "array", "items": [{ "type": "string" }] });
    let unknown_draft = json!({ "$schema": "urn:no-such-draft", "properties": { "p": pair } });
    for schema in [json!({ "properties": { "p": pair } }), unknown_draft] {
        let catalog = both(schema, None);
        assert_eq!(value(call(&catalog, "t", r#"{"p":["a"]}"#)), json!({ "p": ["a"] }));
        assert_fails(call(&catalog, "t", r#"{"p":[1]}"#), InputContract, "input.p.0");
    }
}

#[test]
fn recursive_schemas_end() {
    let tree = both(json!({ "type": "object", "properties": { "child": { "$ref": "#" } } }), None);
    assert_fails(call(&tree, "t", r#"{"child":{"child":1}}"#), InputContract, "input.child.child");
    for circle in [json!({ "$ref": "#" }), json!({ "allOf": [{ "$ref": "#" }] }), json!({ "anyOf": [{ "$ref": "#" }] })]
    {
        assert_eq!(value(call(&both(circle.clone(), Some(circle)), "t", "{}")), json!({}));
    }
}

#[test]
fn a_very_long_chain_of_references_does_not_overflow_the_stack() {
    let link = |n| (format!("d{n}"), json!({ "allOf": [{ "$ref": format!("#/$defs/d{}", n + 1) }] }));
    for (length, code, words) in
        [(125, InputContract, "required"), (900, InvalidContract, "deep"), (20_000, InvalidContract, "deep")]
    {
        let mut links: Map<_, _> = (0..length).map(link).collect();
        links.insert(format!("d{length}"), json!({ "required": ["a"] }));
        let catalog = both(json!({ "$ref": "#/$defs/d0", "$defs": links }), None);
        assert_fails(call(&catalog, "t", "{}"), code, words);
    }
}

#[test]
fn a_result_that_breaks_its_schema_is_done() {
    let catalog = both(json!({}), Some(json!({ "required": ["n"] })));
    let reply = send(catalog.prepare("t", "{}").unwrap());
    assert!(reply.outcome.is_err() && reply.effect == Effect::Done, "{reply:?}");
}

#[test]
fn input_is_sent_as_it_was_written_or_approved() {
    let catalog = both(json!({ "properties": { "b": { "default": 2 } } }), None);
    let odd = r#"{"a":{"$serde_json::private::RawValue":"1"}}"#;
    assert_eq!(catalog.prepare("t", odd).unwrap().input_json(), odd);
    let approved = |input| send(catalog.prepare("MCP.s.t", "{}").unwrap().with_input(input));
    assert_eq!(value(approved(r#"{"a":1}"#).outcome), json!({ "a": 1 }));
    assert_eq!(approved("{").effect, Effect::NotSent);
}

#[test]
fn a_summary_is_short_and_holds_no_credential() {
    let catalog = both(json!({}), None);
    let summary = |input: Value| catalog.prepare("t", &input.to_string()).unwrap().summary();
    assert_eq!(summary(json!({ "key": "bill", "list": [1], "amount": 5 })), r#"t key: "bill", amount: 5"#);
    let secrets = json!({ "apiKey": "x", "user_PIN": 1, "X-Auth": "x", "author": "me" });
    assert_eq!(summary(secrets), r#"t apiKey: …, user_PIN: …, X-Auth: …, author: "me""#);
    let long = "é".repeat(500);
    assert!(summary(json!({ "a": long, "b": long, "c": long })).chars().count() <= 80);
    assert!(summary(json!({ "a": "a".repeat(500), "b": "b".repeat(500), "c": long })).chars().count() <= 80);
}
