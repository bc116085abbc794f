//! JSON as text: reading it, and cutting it to a budget of bytes.

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

pub fn json_bytes(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).expect("the host's own types serialise to JSON").len()
}

/// Escapes what would act on a terminal, or reorder or hide the text that a person reads.
pub fn printable(text: &str) -> String {
    let is_hidden =
        |c| matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
    let is_harmful = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || is_hidden(c);
    text.replace("\r\n", "\n")
        .chars()
        .map(|c| if is_harmful(c) { c.escape_unicode().to_string() } else { c.into() })
        .collect()
}

/// The longest start of `text` that takes at most `max_bytes` between the quotes of a JSON string.
pub fn prefix_within(text: &str, max_bytes: usize) -> &str {
    let mut bytes = 0;
    for (index, character) in text.char_indices() {
        bytes += match character {
            '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
            ..'\u{20}' => 6,
            _ => character.len_utf8(),
        };
        if bytes > max_bytes {
            return &text[..index];
        }
    }
    text
}

/// Reads a cell's data. `Value`'s own parser takes the key `$serde_json::private::RawValue` as an instruction.
pub fn parse_json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).map(|Plain(value)| value)
}

/// [`parse_json`] for a field.
pub fn plain_json<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    deserializer.deserialize_any(PlainVisitor)
}

struct Plain(Value);

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PlainVisitor).map(Self)
    }
}

struct PlainVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, scalar: $scalar) -> Result<Value, E> {
            Ok(scalar.into())
        })*
    };
}

impl<'de> Visitor<'de> for PlainVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Plain(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some((key, Plain(member))) = source.next_entry()? {
            members.insert(key, member);
        }
        Ok(Value::Object(members))
    }
}
