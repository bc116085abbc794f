//! A locator as data: the calls that made it, such as `[["getByRole", "button", { "name": "Pay" }], ["first"]]`.

use std::fmt;

use serde_json::Value;

const MAX_STEPS: usize = 100;
const MAX_NESTING: usize = 10;
pub(super) const CONTENT_FRAME: &str = "contentFrame";
const FILTERS: &[(&str, Type)] = &[
    ("hasText", Type::Pattern),
    ("hasNotText", Type::Pattern),
    ("has", Type::Locator),
    ("hasNot", Type::Locator),
    ("visible", Type::Flag),
];
const EXACT: &[(&str, Type)] = &[("exact", Type::Flag)];
const OF_A_ROLE: &[(&str, Type)] = &[
    ("name", Type::Pattern),
    ("description", Type::Pattern),
    ("exact", Type::Flag),
    ("includeHidden", Type::Flag),
    ("checked", Type::Flag),
    ("disabled", Type::Flag),
    ("expanded", Type::Flag),
    ("pressed", Type::Flag),
    ("selected", Type::Flag),
    ("level", Type::Integer),
];

#[derive(Clone, Copy)]
enum Type {
    Text,
    Pattern,
    Flag,
    Integer,
    Locator,
    Selector,
    Options(&'static [(&'static str, Self)]),
}

fn parameters(method: &str) -> Option<&'static [Type]> {
    Some(match method {
        "locator" => &[Type::Selector, Type::Options(FILTERS)],
        "getByRole" => &[Type::Text, Type::Options(OF_A_ROLE)],
        "getByText" | "getByLabel" | "getByPlaceholder" | "getByAltText" | "getByTitle" => {
            &[Type::Pattern, Type::Options(EXACT)]
        }
        "getByTestId" => &[Type::Pattern],
        "filter" => &[Type::Options(FILTERS)],
        "and" | "or" => &[Type::Locator],
        "nth" => &[Type::Integer],
        "first" | "last" | CONTENT_FRAME => &[],
        _ => return None,
    })
}

impl Type {
    /// The problem is worded to follow the name of what was given.
    fn check(self, value: &Value, depth: usize) -> Result<(), String> {
        let (fits, expected) = match (self, value) {
            (Self::Locator | Self::Selector, Value::Object(fields)) if fields.contains_key("locator") => {
                return check(&fields["locator"], depth + 1).map_err(|problem| format!("is wrong: {problem}"));
            }
            (Self::Options(known), Value::Object(fields)) => {
                return fields.iter().try_for_each(|(key, value)| {
                    let Some((_, kind)) = known.iter().find(|(name, _)| name == key) else {
                        let names: Vec<_> = known.iter().map(|(name, _)| *name).collect();
                        return Err(format!("has no option `{key}`. It takes {}", names.join(", ")));
                    };
                    kind.check(value, depth).map_err(|problem| format!("has an option `{key}` that {problem}"))
                });
            }
            (Self::Options(_), _) => (false, "an object of options"),
            (Self::Locator, _) => (false, "a locator"),
            (Self::Text | Self::Selector, _) => (value.as_str().is_some_and(|text| !text.is_empty()), "a string"),
            (Self::Pattern, _) => (value.is_string() || value["regex"].is_string(), "a string or a RegExp"),
            (Self::Flag, _) => (value.is_boolean(), "true or false"),
            (Self::Integer, _) => (value.is_i64(), "a whole number"),
        };
        if fits { Ok(()) } else { Err(format!("takes {expected}, not {value}")) }
    }
}

pub(super) fn check(steps: &Value, depth: usize) -> Result<(), String> {
    let steps = steps.as_array().filter(|steps| (1..=MAX_STEPS).contains(&steps.len()) && depth <= MAX_NESTING);
    let steps = steps.ok_or(format!("it must have 1 to {MAX_STEPS} steps, nested at most {MAX_NESTING} deep"))?;
    for (index, step) in steps.iter().enumerate() {
        let method = method_of(step);
        let parameters = parameters(method).ok_or_else(|| format!("{step} is no call of a locator's method"))?;
        if method == CONTENT_FRAME && depth > 0 {
            return Err("a locator inside another must be in the same frame".into());
        }
        let begins = index == 0 || method_of(&steps[index - 1]) == CONTENT_FRAME;
        if (begins && method != "locator" && !method.starts_with("getBy"))
            || (method == CONTENT_FRAME && index + 1 == steps.len())
        {
            return Err(format!("it names no element at {method}(). Add a step such as locator(\"body\")"));
        }
        for (parameter, at) in parameters.iter().zip(1..) {
            if step.get(at).is_some() || !matches!(parameter, Type::Options(_)) {
                parameter.check(&step[at], depth).map_err(|problem| format!("{method} {problem}"))?;
            }
        }
    }
    Ok(())
}

pub(super) fn method_of(step: &Value) -> &str {
    step[0].as_str().unwrap_or_default()
}

/// Shows steps as the code that makes them.
pub(super) struct Code<'a>(pub &'a [Value]);

impl fmt::Display for Code<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = |step: &Value| {
            let given = step.as_array().into_iter().flatten().skip(1);
            let arguments: Vec<_> = given.map(literal).filter(|argument| argument != "{  }").collect();
            format!("{}({})", method_of(step), arguments.join(", "))
        };
        f.write_str(&self.0.iter().map(call).collect::<Vec<_>>().join("."))
    }
}

fn literal(value: &Value) -> String {
    match (value, value["locator"].as_array(), value["regex"].as_str()) {
        (_, Some(steps), _) => format!("page.{}", Code(steps)),
        (_, _, Some(regex)) => format!("/{regex}/{}", value["flags"].as_str().unwrap_or_default()),
        (Value::Object(fields), ..) => {
            let fields: Vec<_> = fields.iter().map(|(key, value)| format!("{key}: {}", literal(value))).collect();
            format!("{{ {} }}", fields.join(", "))
        }
        _ => value.to_string(),
    }
}
