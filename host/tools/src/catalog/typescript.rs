//! Writes a JSON Schema as a TypeScript type. What cannot be written, or is too deep, becomes `unknown`.

use serde_json::{Map, Value};

use super::names::is_identifier;

const UNKNOWN: &str = "unknown";
const MAX_DEPTH: usize = 8;
/// References and unions can multiply the work without nesting any object, so both have bounds of their own.
const MAX_RECURSION: usize = 48;
const MAX_VISITS: usize = 4000;
/// In a shortened hint, a longer list of literals gives way to their type.
const MAX_BRIEF_LITERALS_BYTES: usize = 60;

/// A type over several lines, with each field's description as a comment.
pub(super) fn documented(schema: &Value) -> String {
    Writer::new(schema, Style::Documented).write(schema, MAX_DEPTH).text
}

/// A type on one line of at most `max_bytes`. It holds no descriptions, and gives up detail until it fits.
pub(super) fn hint(schema: &Value, max_bytes: usize) -> String {
    let mut text = String::new();
    for (style, depth) in [(Style::Line, MAX_DEPTH), (Style::Line, 2), (Style::Line, 1), (Style::Brief, 1)] {
        text = Writer::new(schema, style).write(schema, depth).text;
        if text.len() <= max_bytes {
            return text;
        }
    }
    let ending = "; ... }";
    let room = text.floor_char_boundary(max_bytes.saturating_sub(ending.len()));
    text[..room].rfind("; ").map_or(UNKNOWN.into(), |end| format!("{}{ending}", &text[..end]))
}

/// Whether the schema names all the top-level fields that a value can have.
pub(super) fn is_closed(schema: &Value) -> bool {
    let mut pending = vec![schema];
    for _ in 0..MAX_VISITS {
        let Some(next) = pending.pop() else { return true };
        if next["additionalProperties"] == false {
            continue;
        } else if let Some(target) = next["$ref"].as_str().and_then(|reference| resolve(schema, reference)) {
            pending.push(target);
        } else if let Some(options) = alternatives(next) {
            pending.extend(options);
        } else if next["type"] == "array" {
            pending.push(&next["items"]);
        } else if type_names(next).iter().any(|name| ["object", UNKNOWN].contains(name)) {
            return false;
        }
    }
    false
}

/// A documentation comment with its line break, or nothing for blank text. The text cannot end the comment.
pub(super) fn comment(text: &str) -> String {
    let safe = text.trim().replace("*/", "*\\/").replace("\r\n", "\n");
    let lines: Vec<&str> = safe.split(['\n', '\r', '\u{2028}', '\u{2029}']).collect();
    match lines[..] {
        [""] => String::new(),
        [line] => format!("/** {line} */\n"),
        _ => format!("/**\n * {}\n */\n", lines.join("\n * ")),
    }
}

/// A string, number, boolean or null as source text on one line.
pub(super) fn literal(value: &Value) -> String {
    value.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029").replace('\u{85}', "\\u0085")
}

/// `body` between braces, indented.
pub(super) fn block(body: &str) -> String {
    let lines: Vec<String> = body.lines().map(|line| format!("  {line}").trim_end().to_owned()).collect();
    format!("{{\n{}\n}}", lines.join("\n"))
}

pub(super) fn required_keys(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#')?)
}

fn alternatives(schema: &Value) -> Option<&Vec<Value>> {
    schema["anyOf"].as_array().or(schema["oneOf"].as_array())
}

fn type_names(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ if schema["properties"].is_object() => vec!["object"],
        _ if !schema["items"].is_null() => vec!["array"],
        _ if schema["const"].is_string() || schema["enum"][0].is_string() => vec!["string"],
        _ => vec![UNKNOWN],
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Documented,
    Line,
    Brief,
}

#[derive(PartialEq)]
struct Type {
    text: String,
    /// A union or an intersection, which needs parentheses inside another type.
    compound: bool,
}

impl Type {
    fn simple(text: impl Into<String>) -> Self {
        Self { text: text.into(), compound: false }
    }

    fn operand(&self) -> String {
        if self.compound { format!("({})", self.text) } else { self.text.clone() }
    }

    fn union(options: impl IntoIterator<Item = Self>) -> Self {
        let options: Vec<Self> = options.into_iter().collect();
        if options.iter().any(|option| option.text == UNKNOWN) {
            return Self::simple(UNKNOWN);
        }
        Self::join(options, " | ", |option| option.text.clone())
    }

    fn intersection(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| part.text != UNKNOWN);
        Self::join(parts, " & ", Self::operand)
    }

    fn join(mut members: Vec<Self>, operator: &str, show: fn(&Self) -> String) -> Self {
        members.dedup();
        if members.len() < 2 {
            return members.pop().unwrap_or(Self::simple(UNKNOWN));
        }
        Self { text: members.iter().map(show).collect::<Vec<_>>().join(operator), compound: true }
    }
}

struct Writer<'a> {
    root: &'a Value,
    style: Style,
    /// The schemas being written, outermost first. Meeting one again is recursion.
    open: Vec<&'a Value>,
    visits: usize,
}

impl<'a> Writer<'a> {
    fn new(root: &'a Value, style: Style) -> Self {
        Self { root, style, open: Vec::new(), visits: 0 }
    }

    /// `depth` is how many levels of objects may still show their fields.
    fn write(&mut self, schema: &'a Value, depth: usize) -> Type {
        self.visits += 1;
        let recursive = self.open.iter().any(|outer| std::ptr::eq(*outer, schema));
        if recursive || self.open.len() == MAX_RECURSION || self.visits > MAX_VISITS {
            return Type::simple(UNKNOWN);
        }
        if *schema == false {
            return Type::simple("never");
        }
        self.open.push(schema);
        let mut parts = Vec::new();
        let target = schema["$ref"].as_str().and_then(|reference| resolve(self.root, reference));
        for part in target.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
            parts.push(self.write(part, depth));
        }
        if let Some(options) = alternatives(schema) {
            parts.push(Type::union(options.iter().map(|option| self.write(option, depth))));
        }
        // A bare `type` beside the parts above would only repeat them.
        if schema["properties"].is_object() || parts.iter().all(|part| part.text == UNKNOWN) {
            parts.insert(0, self.own_type(schema, depth));
        }
        self.open.pop();
        let written = Type::intersection(parts);
        if schema["nullable"] == true { Type::union([written, Type::simple("null")]) } else { written }
    }

    fn own_type(&mut self, schema: &'a Value, depth: usize) -> Type {
        let values = schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice));
        if let Some(values) = values.filter(|values| !values.iter().any(|value| value.is_object() || value.is_array()))
        {
            let literals = Type::union(values.iter().map(|value| Type::simple(literal(value))));
            if self.style != Style::Brief || literals.text.len() <= MAX_BRIEF_LITERALS_BYTES {
                return literals;
            }
        }
        Type::union(type_names(schema).into_iter().map(|name| match name {
            "string" | "number" | "boolean" | "null" => Type::simple(name),
            "integer" => Type::simple("number"),
            "array" => Type::simple(self.array(schema, depth)),
            "object" if depth > 0 => Type::simple(self.object(schema, depth - 1)),
            "object" => Type::simple("object"),
            _ => Type::simple(UNKNOWN),
        }))
    }

    fn array(&mut self, schema: &'a Value, depth: usize) -> String {
        match schema["prefixItems"].as_array().or(schema["items"].as_array()) {
            Some(items) => {
                let mut members: Vec<String> = items.iter().map(|item| self.write(item, depth).text).collect();
                if schema["items"].is_object() {
                    members.push(format!("...{}[]", self.write(&schema["items"], depth).operand()));
                }
                format!("[{}]", members.join(", "))
            }
            None => format!("{}[]", self.write(&schema["items"], depth).operand()),
        }
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> String {
        let others = &schema["additionalProperties"];
        let Some(properties) = schema["properties"].as_object().filter(|properties| !properties.is_empty()) else {
            return if *others == false {
                "{}".into()
            } else {
                format!("Record<string, {}>", self.write(others, depth).text)
            };
        };
        let mut fields = self.fields(schema, properties, depth);
        if *others == true || others.is_object() {
            fields.push("[key: string]: unknown".into());
        }
        match self.style {
            Style::Documented => block(&format!("{};", fields.join(";\n"))),
            Style::Line | Style::Brief => format!("{{ {} }}", fields.join("; ")),
        }
    }

    fn fields(&mut self, schema: &Value, properties: &'a Map<String, Value>, depth: usize) -> Vec<String> {
        let required: std::collections::HashSet<&str> = required_keys(schema).collect();
        let mut ordered: Vec<_> = properties.iter().collect();
        // Required fields come first, so that a hint which is cut short keeps them.
        ordered.sort_by_key(|(name, _)| !required.contains(name.as_str()));
        let field = |(name, property): (&String, &'a Value)| {
            let notes = if self.style == Style::Documented { field_comment(property) } else { String::new() };
            let key = if is_identifier(name) { name.clone() } else { literal(&name.as_str().into()) };
            let mark = if required.contains(name.as_str()) { "" } else { "?" };
            format!("{notes}{key}{mark}: {}", self.write(property, depth).text)
        };
        ordered.into_iter().map(field).collect()
    }
}

fn field_comment(property: &Value) -> String {
    let description = property["description"].as_str().unwrap_or_default();
    match property.get("default") {
        Some(default) => comment(&format!("{description} @default {default}")),
        None => comment(description),
    }
}
