//! A call in a few words, for the list from which a model chooses what to send again. It holds no typed text.

use codecell_js::strings::clip_utf16;

use crate::action::{ActKind, Action};
use crate::args::Args;
use crate::locator::Locator;
use crate::page::Label;
use crate::tabs::Tab;
use crate::untrusted::defuse;

const MAX_CHARS: usize = 80;
/// A locator is longer than a name, and its end is what tells one button from another.
const MAX_CHARS_OF_PAGE: usize = 300;
const MAX_NAME_CHARS: usize = 40;

/// With a `tab`, each ref is shown as the name that it had in its snapshot.
pub(crate) fn summary(args: Args<'_>, tab: Option<&Tab>) -> Option<String> {
    use Action::*;
    let action = args.word("action")?;
    let Ok(known) = action.parse() else { return Some(shorten(action, MAX_CHARS)) };
    let words = match known {
        Act => act(args.of_act().ok()?, tab),
        Open | Navigate => with(action, args.word("history").or(args.word("url")).or(args.word("targetUrl"))),
        Read => {
            with(&with(action, args.word("what")), element(args, "ref", "selector", tab).map(|it| format!("of {it}")))
        }
        WaitForEvent => with(&with("wait for", args.word("event")), args.word("filter")),
        Focus | Close => with(action, args.word("targetId")),
        Text | Snapshot => with(action, args.word("selector")),
        Download | Screenshot => with(action, element(args, "ref", "element", tab)),
        Upload => {
            let input = element(args, "ref", "element", tab).or_else(|| element(args, "inputRef", "element", tab));
            with(action, input.map(|input| format!("to {input}")))
        }
        Dialog => match args.boolean("accept") {
            Ok(Some(true)) => "accept a dialog".into(),
            Ok(Some(false)) => "dismiss a dialog".into(),
            _ => action.into(),
        },
        Emulate => {
            with(action, ["device", "colorScheme", "timezoneId", "locale"].into_iter().find_map(|key| args.word(key)))
        }
        Status | Start | Stop | Doctor | Profiles | ImportProfile | Tabs | Pdf | WaitForDownload | Console
        | Requests | Errors | Judge => action.into(),
    };
    let has_locator = args.of_act().is_ok_and(|act| act.get("ref").is_some_and(|given| given.is_object()));
    Some(shorten(&words, if args.is_of_page() || has_locator { MAX_CHARS_OF_PAGE } else { MAX_CHARS }))
}

fn act(args: Args<'_>, tab: Option<&Tab>) -> String {
    use ActKind::*;
    let kind = args.word("kind").unwrap_or("act");
    let target = || element(args, "ref", "selector", tab);
    let pair = |first: &str, between: &str, second: &str| {
        Some(format!("{}{between}{}", args.get(first)?.as_f64()?, args.get(second)?.as_f64()?))
    };
    let each = |key: &str| args.objects(key).unwrap_or_default().into_iter();
    let Ok(known) = kind.parse() else { return with(kind, target()) };
    match known {
        Type if args.flag("submit").unwrap_or(false) => with("type into", target()) + " and submit",
        Type if args.is_of_page() && args.word("mode").is_none() => with("fill", target()),
        Type => with("type into", target().or(Some("the focused element".into()))),
        Check if args.boolean("checked").ok() == Some(Some(false)) => with("uncheck", target()),
        Focus => with(args.word("mode").unwrap_or(kind), target()),
        Mouse => with(&with(kind, args.word("mode")), pair("x", ", ", "y")),
        CallTool => with("call the page's tool", args.word("name")),
        Wait if args.get("urlNot").is_some() => "wait for another address".into(),
        Wait if args.get("ref").is_some() => with("wait for", target()),
        Select => with("select in", target()),
        Evaluate => with(kind, target().map(|element| format!("on {element}"))),
        ClickCoords => with("click at", pair("x", ", ", "y")),
        Resize => with("resize to", pair("width", "x", "height")),
        Press => {
            let key = args.word("key").filter(|chord| !is_character(chord)).unwrap_or("a key");
            with(&with(kind, Some(key)), target().filter(|_| args.is_of_page()).map(|element| format!("in {element}")))
        }
        Drag => {
            let end = element(args, "endRef", "endSelector", tab).map(|end| format!("to {end}"));
            with(&with(kind, element(args, "startRef", "startSelector", tab)), end)
        }
        Wait => {
            let conditions = ["text", "textGone", "selector", "url", "loadState", "fn"];
            with(kind, conditions.into_iter().find(|key| args.word(key).is_some()).map(|key| format!("for {key}")))
        }
        Fill => {
            let fields: Vec<_> = each("fields").filter_map(|field| element(field, "ref", "selector", tab)).collect();
            with(kind, Some(fields.join(", ")))
        }
        Batch => {
            let entries: Vec<_> = each("actions").map(|entry| act(entry, tab)).collect();
            format!("batch of {}: {}", entries.len(), entries.join(", "))
        }
        Click | Check | Hover | ScrollIntoView | Close => with(kind, target()),
    }
}

/// A password can be entered one key at a time.
fn is_character(chord: &str) -> bool {
    let key = chord.trim_start_matches("Shift+");
    key.chars().count() == 1 || ["Key", "Digit", "Numpad"].iter().any(|code| key.starts_with(code))
}

fn element(args: Args<'_>, ref_key: &str, selector_key: &str, tab: Option<&Tab>) -> Option<String> {
    if let Ok(Some(locator)) = Locator::in_field(args, ref_key) {
        return Some(locator.to_string());
    }
    let Some(word) = args.word(ref_key) else { return args.word(selector_key).map(String::from) };
    Some(match tab.and_then(|tab| tab.label_of(word)) {
        Some(Label { role, name }) if name.is_empty() => format!("{role} {word}"),
        Some(Label { name, .. }) => format!("\"{}\"", shorten(&defuse(&name).replace('"', "'"), MAX_NAME_CHARS)),
        None => word.into(),
    })
}

fn with(verb: &str, object: Option<impl AsRef<str>>) -> String {
    object.map_or_else(|| verb.into(), |object| format!("{verb} {}", object.as_ref()))
}

/// One line of at most `max_chars`.
fn shorten(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(max_chars).collect::<Vec<_>>().join(" ");
    if clip_utf16(&line, max_chars).len() == line.len() {
        line
    } else {
        format!("{}…", clip_utf16(&line, max_chars - 1))
    }
}
