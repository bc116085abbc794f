//! A call in a few words, for the list from which a model chooses what to send again. It holds no typed text.

use crate::args::Args;
use crate::tabs::{Label, Tab};
use crate::untrusted::{cut, defuse};

const MAX_CHARS: usize = 80;
const MAX_NAME_CHARS: usize = 40;

/// With a `tab`, each ref is shown as the name that it had in its snapshot.
pub(crate) fn summary(args: Args<'_>, tab: Option<&Tab>) -> Option<String> {
    let action = args.word("action")?;
    let words = match action {
        "act" => act(args.of_act().ok()?, tab),
        "open" | "navigate" => with(action, args.word("url").or(args.word("targetUrl"))),
        "focus" | "close" => with(action, args.word("targetId")),
        "text" | "snapshot" => with(action, args.word("selector")),
        "download" | "screenshot" => with(action, element(args, "ref", "element", tab)),
        "upload" => {
            let input = element(args, "ref", "element", tab).or_else(|| element(args, "inputRef", "element", tab));
            with(action, input.map(|input| format!("to {input}")))
        }
        "dialog" => match args.boolean("accept") {
            Ok(Some(true)) => "accept a dialog".into(),
            Ok(Some(false)) => "dismiss a dialog".into(),
            _ => action.into(),
        },
        "emulate" => {
            with(action, ["device", "colorScheme", "timezoneId", "locale"].into_iter().find_map(|key| args.word(key)))
        }
        _ => action.into(),
    };
    Some(shorten(&words, MAX_CHARS))
}

fn act(args: Args<'_>, tab: Option<&Tab>) -> String {
    let kind = args.word("kind").unwrap_or("act");
    let target = || element(args, "ref", "selector", tab);
    let pair = |first: &str, between: &str, second: &str| {
        Some(format!("{}{between}{}", args.get(first)?.as_f64()?, args.get(second)?.as_f64()?))
    };
    let each = |key: &str| args.objects(key).unwrap_or_default().into_iter();
    match kind {
        "type" if args.flag("submit").unwrap_or(false) => with("type into", target()) + " and submit",
        "type" => with("type into", target()),
        "select" => with("select in", target()),
        "evaluate" => with(kind, target().map(|element| format!("on {element}"))),
        "clickCoords" => with("click at", pair("x", ", ", "y")),
        "resize" => with("resize to", pair("width", "x", "height")),
        "press" => with(kind, Some(args.word("key").filter(|chord| !is_character(chord)).unwrap_or("a key"))),
        "drag" => {
            let end = element(args, "endRef", "endSelector", tab).map(|end| format!("to {end}"));
            with(&with(kind, element(args, "startRef", "startSelector", tab)), end)
        }
        "wait" => {
            let conditions = ["text", "textGone", "selector", "url", "loadState", "fn"];
            with(kind, conditions.into_iter().find(|key| args.word(key).is_some()).map(|key| format!("for {key}")))
        }
        "fill" => {
            let fields: Vec<_> = each("fields").filter_map(|field| element(field, "ref", "selector", tab)).collect();
            with(kind, Some(fields.join(", ")))
        }
        "batch" => {
            let entries: Vec<_> = each("actions").map(|entry| act(entry, tab)).collect();
            format!("batch of {}: {}", entries.len(), entries.join(", "))
        }
        _ => with(kind, target()),
    }
}

/// A password can be entered one key at a time.
fn is_character(chord: &str) -> bool {
    let key = chord.trim_start_matches("Shift+");
    key.chars().count() == 1 || ["Key", "Digit", "Numpad"].iter().any(|code| key.starts_with(code))
}

fn element(args: Args<'_>, ref_key: &str, selector_key: &str, tab: Option<&Tab>) -> Option<String> {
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
    if cut(&line, max_chars).len() == line.len() { line } else { format!("{}…", cut(&line, max_chars - 1)) }
}
