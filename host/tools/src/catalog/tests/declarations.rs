use super::*;

#[test]
fn schemas_become_types() {
    let string = json!({ "type": "string" });
    for (schema, expected) in [
        (json!({ "type": ["integer", "null"] }), "number | null"),
        (json!({ "items": { "enum": ["a", 1] } }), r#"("a" | 1)[]"#),
        (json!({ "type": "array", "prefixItems": [string], "items": string }), "[string, ...string[]]"),
        (json!({ "type": "object", "additionalProperties": string }), "Record<string, string>"),
        (json!({ "properties": { "a b": true, "c": false }, "required": ["c"] }), r#"{ c: never; "a b"?: unknown }"#),
        (json!({ "properties": { "a": string }, "anyOf": [{ "required": ["a"] }] }), "{ a?: string }"),
        (json!({ "allOf": [{ "oneOf": [string, { "const": 1 }] }, string] }), "(string | 1) & string"),
        (json!({ "$ref": "#/$defs/s", "$defs": { "s": string } }), "string"),
        (json!({ "properties": { "next": { "$ref": "#" } } }), "{ next?: unknown }"),
        (json!({ "type": 5, "properties": [], "enum": {} }), "unknown"),
    ] {
        assert_eq!(typescript::hint(&schema, 1000), expected);
    }
}

#[test]
fn a_hint_gives_up_detail_to_fit() {
    let inner = json!({ "properties": { "alpha": { "type": "string" }, "beta": { "type": "string" } } });
    let schema = json!({ "properties": { "options": inner, "id": { "type": "number" } }, "required": ["id"] });
    assert_eq!(typescript::hint(&schema, 40), "{ id: number; options?: object }");
    assert_eq!(typescript::hint(&schema, 25), "{ id: number; ... }");
    assert_eq!(typescript::hint(&schema, 10), "unknown");
}

#[test]
fn references_that_multiply_are_cut_off() {
    let doubling = |n| {
        let next = json!({ "$ref": format!("#/$defs/d{}", n + 1) });
        (format!("d{n}"), json!({ "anyOf": [next, { "items": next }] }))
    };
    let schema = json!({ "$ref": "#/$defs/d0", "$defs": (0..60).map(doubling).collect::<Map<_, _>>() });
    assert!(typescript::documented(&schema).len() < 100_000);
    assert!(!typescript::is_closed(&schema));
}

#[test]
fn prose_and_names_cannot_leave_their_place() {
    let schema = json!({ "properties": { "a\"\u{2028}": { "const": "*/\n", "description": "*/", "default": "*/" } } });
    let catalog = Catalog::new(vec![global(vec![typed("t", "One */ evil();\r\nTwo", schema, None)])]);
    let expected = r#"/**
 * One *\/ evil();
 * Two
 */
declare function t(input?: {
  /** *\/ @default "*\/" */
  "a\"\u2028"?: "*/\n";
}): Promise<unknown>;
"#;
    assert_eq!(value(catalog.read_file("tools/t.d.ts"))["content"], expected);
}

#[test]
fn every_listed_file_can_be_read() {
    let catalog = Catalog::new(vec![global(vec![tool("t", "é")]), namespace("index", vec![tool("t", "")])]);
    let listing = value(catalog.list_files(None));
    let files = listing["files"].as_array().unwrap();
    let paths: Vec<_> = files.iter().map(|file| file["path"].as_str().unwrap()).collect();
    assert_eq!(paths, ["mcp/index.d.ts", "mcp/index.server.d.ts", "results.d.ts", "tools/t.d.ts"]);
    for (path, file) in paths.iter().zip(files) {
        assert_eq!(file["bytes"], value(catalog.read_file(path))["content"].as_str().unwrap().len());
    }
    assert_eq!(value(catalog.list_files(Some("tools/")))["files"], json!([files[3]]));
    assert_eq!(value(catalog.list_files(Some("too")))["files"], json!([]));
    assert!(catalog.list_files(Some("mcp/..")).is_err() && catalog.read_file("./results.d.ts").is_err());
}

#[test]
fn api_selects_by_method_or_original_name() {
    let catalog = Catalog::new(vec![namespace("s", vec![tool("get_user", "One."), tool("other", "")])]);
    let api = value(catalog.mcp_api(Some("s"), Some("get_user"), true));
    assert_eq!(api, value(catalog.describe("MCP.s.getUser")));
    let summary = json!({ "method": "getUser", "path": ["getUser"], "mcpTool": "get_user", "operation": "tool", "description": "One." });
    assert_eq!((&api["scope"], &api["tools"]), (&json!("tool"), &json!([summary])));
    assert_eq!(api["schemas"], json!({ "getUser": { "type": "object" } }));
    assert_eq!(value(catalog.mcp_api(Some("s"), Some("nope"), false))["tools"], json!([]));
    assert_eq!(value(catalog.mcp_api(None, None, false))["servers"][0]["toolCount"], 2);
}
