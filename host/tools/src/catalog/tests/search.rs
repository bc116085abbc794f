use super::*;

fn catalog() -> Catalog {
    let nested =
        json!({ "properties": { "rows": { "items": { "properties": { "zip": { "description": "Postcode" } } } } } });
    Catalog::new(vec![
        global(vec![
            tool("browser", "A server's own."),
            tool("read_file", "Gives the contents of a file."),
            tool("readMultipleFiles", "Read files. Like read_file, but reads many files. Faster than read_file."),
            tool("create-directory", "Sets up a directory."),
            tool("listHTTPServers", "Lists GitHub mirrors."),
            tool("weather", "查询天气"),
            tool("diary", "カレンダーにイベントをついかします"),
            tool("plans", "일정을 추가하고 책을 찾습니다"),
            typed("ship", "Sends parcels.", nested, None),
        ]),
        namespace("mail", vec![tool("send_message", "Delivers a letter."), tool("ship", "Posts a draft.")]),
        Source::BuiltIn(tool("browser", "Drives web pages."), None),
    ])
}

#[test]
fn the_best_match_comes_first() {
    let catalog = catalog();
    for (query, first) in [
        ("read many files faster with `read_file`.", "read_file"),
        ("reading multiple files", "readMultipleFiles"),
        ("make a folder", "create_directory"),
        ("http server", "listHTTPServers"),
        ("github", "listHTTPServers"),
        ("天气", "weather"),
        ("イベント", "diary"),
        ("ｶﾚﾝﾀﾞｰ", "diary"),
        ("일정 추가", "plans"),
        ("책", "plans"),
        ("ＨＴＴＰの一覧", "listHTTPServers"),
        ("postcodes", "ship"),
        ("send mail", "MCP.mail.sendMessage"),
        ("sendMessage", "MCP.mail.sendMessage"),
        ("mcp.MAIL.ship", "MCP.mail.ship"),
    ] {
        assert_eq!(catalog.search(query, 1), [first], "{query}");
    }
}

#[test]
fn several_exact_names_all_come_first() {
    let catalog = catalog();
    let mut found = catalog.search("read multiple files, read_file or send_message", 2);
    found.sort();
    assert_eq!(found, ["MCP.mail.sendMessage", "read_file"]);
}

#[test]
fn an_exact_name_stands_alone_and_a_built_in_leads() {
    let catalog = catalog();
    assert_eq!(catalog.search(" SHIP ", 8), ["ship"]);
    let found = catalog.search("browser", 8);
    assert!(matches!(found[..], [built_in, "browser"] if built_in.starts_with("browser_")), "{found:?}");
}

#[test]
fn no_shared_word_finds_nothing() {
    for query in ["", " ", "the of a", "zzyzx", "resource", "***"] {
        assert_eq!(catalog().search(query, 8), [""; 0], "{query}");
    }
    assert_eq!(Catalog::new(Vec::new()).search("file", 8), [""; 0]);
}
