//! The size and shape of a JSON value, from a sample of its members. It builds no tree, however large the value is.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

const SAMPLED_KEYS: usize = 12;
const SAMPLED_LEVELS: usize = 3;

pub(super) struct Outline {
    /// An array's length, an object's number of keys, or 1.
    pub count: usize,
    pub shape: String,
}

impl Outline {
    pub fn of(value: &RawValue) -> Self {
        Self::down_to(value, SAMPLED_LEVELS)
    }

    fn down_to(value: &RawValue, levels: usize) -> Self {
        let json = value.get();
        let name = match json.as_bytes().first() {
            Some(b'[') => "array",
            Some(b'{') => "object",
            Some(b'"') => "string",
            Some(b't' | b'f') => "boolean",
            Some(b'n') => "null",
            _ => "number",
        };
        let sample = (levels > 0).then(|| serde_json::from_str::<Sample>(json).ok()).flatten();
        let shape_of = |member| Self::down_to(member, levels - 1).shape;
        match sample {
            None => Self { count: 1, shape: name.to_owned() },
            Some(Sample::Array { first, count }) => {
                Self { count, shape: first.map(shape_of).unwrap_or_default() + "[]" }
            }
            Some(Sample::Object { fields, count }) => {
                let mut parts: Vec<_> =
                    fields.into_iter().map(|(key, member)| format!("{key}: {}", shape_of(member))).collect();
                parts.extend((count > SAMPLED_KEYS).then(|| "…".to_owned()));
                Self { count, shape: format!("{{ {} }}", parts.join("; ")) }
            }
        }
    }
}

enum Sample<'a> {
    Array { first: Option<&'a RawValue>, count: usize },
    Object { fields: Vec<(String, &'a RawValue)>, count: usize },
}

impl<'de> Deserialize<'de> for Sample<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Sampler)
    }
}

struct Sampler;

impl<'de> Visitor<'de> for Sampler {
    type Value = Sample<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let first = items.next_element()?;
        let mut count = usize::from(first.is_some());
        while items.next_element::<IgnoredAny>()?.is_some() {
            count += 1;
        }
        Ok(Sample::Array { first, count })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let (mut fields, mut count) = (Vec::new(), 0);
        while let Some(entry) = entries.next_entry()? {
            count += 1;
            if count <= SAMPLED_KEYS {
                fields.push(entry);
            }
        }
        Ok(Sample::Object { fields, count })
    }
}
