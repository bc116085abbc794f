//! The field names and types that JSON values have had. A shape holds no value, and no key that looks like one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{names::is_identifier, typescript::literal};

const MAX_DEPTH: usize = 10;
const MAX_NODES: usize = 400;
const MAX_FIELDS: usize = 128;
const MAX_NAME_BYTES: usize = 48;
const MAX_HINT_BYTES: usize = 2000;
/// How many members of one array or record, and how many values of one result, are looked at.
const SAMPLED_MEMBERS: usize = 24;
const SAMPLED_VALUES: usize = 4000;

/// A union of all that was seen in one place. The default is that nothing was.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Shape {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scalars: Vec<Scalar>,
    /// What strings held, when they were JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    json: Option<Box<Shape>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Box<Shape>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<BTreeMap<String, Shape>>,
    /// The values under keys that are data.
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<Box<Shape>>,
    /// As a field, it was missing at least once.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Scalar {
    String,
    Number,
    Boolean,
    Null,
}

impl Shape {
    pub fn of(value: &RawValue) -> Self {
        Sampler { values_left: SAMPLED_VALUES }.shape(value, MAX_DEPTH, false)
    }

    /// Widens it to cover `other`, and gives up depth to stay within its size.
    pub fn learn(&mut self, other: Self) {
        self.merge(other);
        for depth in (0..MAX_DEPTH).rev() {
            if self.nodes() <= MAX_NODES {
                break;
            }
            self.cut(depth);
        }
    }

    /// A TypeScript type on one line.
    pub fn hint(&self) -> String {
        let mut hints = (0..=MAX_DEPTH).rev().map(|depth| self.options(depth).join(" | "));
        hints.find(|hint| hint.len() <= MAX_HINT_BYTES).unwrap_or_default()
    }

    fn merge(&mut self, other: Self) {
        self.optional |= other.optional;
        self.scalars.extend(other.scalars);
        self.scalars.sort();
        self.scalars.dedup();
        for (own, new) in
            [(&mut self.json, other.json), (&mut self.items, other.items), (&mut self.record, other.record)]
        {
            if let Some(new) = new {
                own.get_or_insert_default().merge(*new);
            }
        }
        match (&mut self.fields, other.fields) {
            (Some(own), Some(new)) => {
                own.iter_mut().for_each(|(name, field)| field.optional |= !new.contains_key(name));
                for (name, field) in new {
                    own.entry(name).or_insert(Self { optional: true, ..Self::default() }).merge(field);
                }
            }
            (own @ None, new) => *own = new,
            (Some(_), None) => {}
        }
        self.fold_keys_that_are_data();
    }

    /// Names such as `alice` pass for fields, until there are many of one shape or their object proves to be a record.
    fn fold_keys_that_are_data(&mut self) {
        let Some(fields) = &self.fields else { return };
        let Some(first) = fields.values().next() else { return };
        let many = match first {
            Self { fields: Some(inner), .. } if !inner.is_empty() => 4,
            _ if first.scalars.contains(&Scalar::String) => 16,
            _ => 10,
        };
        let are_alike = fields.len() >= many && fields.values().all(|field| field.is_like(first));
        let is_record = self.record.is_some() && fields.values().all(|field| field.optional);
        if are_alike || is_record || fields.len() > MAX_FIELDS {
            let record = self.record.get_or_insert_default();
            for field in self.fields.replace(BTreeMap::new()).into_iter().flat_map(BTreeMap::into_values) {
                record.merge(Self { optional: false, ..field });
            }
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let same_names = match (&self.fields, &other.fields) {
            (Some(own), Some(others)) => own.keys().eq(others.keys()),
            (own, others) => own.is_none() && others.is_none(),
        };
        same_names && self.scalars == other.scalars && self.items.is_some() == other.items.is_some()
    }

    fn children(&mut self) -> impl Iterator<Item = &mut Self> {
        let boxed = [&mut self.json, &mut self.items, &mut self.record].into_iter().flatten().map(|child| &mut **child);
        boxed.chain(self.fields.iter_mut().flat_map(BTreeMap::values_mut))
    }

    fn nodes(&mut self) -> usize {
        1 + self.children().map(Self::nodes).sum::<usize>()
    }

    fn cut(&mut self, depth: usize) {
        match depth.checked_sub(1) {
            Some(depth) => self.children().for_each(|child| child.cut(depth)),
            None => {
                self.fields.iter_mut().for_each(BTreeMap::clear);
                self.children().for_each(|child| *child = Self::default());
            }
        }
    }

    /// The members of its union, of which there is at least one.
    fn options(&self, depth: usize) -> Vec<String> {
        let inner =
            |shape: &Self| depth.checked_sub(1).map_or_else(|| vec!["unknown".into()], |depth| shape.options(depth));
        let mut options = Vec::new();
        if let Some(fields) = &self.fields {
            let record = self.record.as_ref().map_or("unknown".into(), |values| inner(values).join(" | "));
            let record = format!("Record<string, {record}>");
            let written = fields.iter().map(|(name, field)| {
                let key = if is_identifier(name) { name.clone() } else { literal(&name.as_str().into()) };
                format!("{key}{}: {}", if field.optional { "?" } else { "" }, inner(field).join(" | "))
            });
            let written = format!("{{ {} }}", written.collect::<Vec<_>>().join("; "));
            options.push(match self.record {
                _ if fields.is_empty() || depth == 0 => record,
                Some(_) => format!("({written} & {record})"),
                None => written,
            });
        }
        options.extend(self.items.as_ref().map(|items| match &inner(items)[..] {
            [only] => format!("{only}[]"),
            several => format!("({})[]", several.join(" | ")),
        }));
        options.extend(self.scalars.iter().map(|scalar| match (scalar, &self.json) {
            (Scalar::String, Some(json)) => format!("string /* JSON: {} */", inner(json).join(" | ")),
            (Scalar::String, None) => "string".into(),
            (Scalar::Number, _) => "number".into(),
            (Scalar::Boolean, _) => "boolean".into(),
            (Scalar::Null, _) => "null".into(),
        }));
        if options.is_empty() { vec!["unknown".into()] } else { options }
    }
}

struct Sampler {
    values_left: usize,
}

impl Sampler {
    fn shape(&mut self, value: &RawValue, depth: usize, is_in_text: bool) -> Shape {
        let (text, mut shape) = (value.get().trim_start(), Shape::default());
        if depth == 0 || self.values_left == 0 {
            return shape;
        }
        self.values_left -= 1;
        match text.as_bytes().first() {
            Some(b'{') => return self.object(serde_json::from_str(text).unwrap_or_default(), depth - 1, is_in_text),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_default();
                shape.items = Some(self.members(&items, depth - 1, is_in_text));
            }
            Some(b'"') => {
                shape.scalars.push(Scalar::String);
                shape.json = if is_in_text { None } else { self.json_in(text, depth - 1) };
            }
            Some(b't' | b'f') => shape.scalars.push(Scalar::Boolean),
            Some(b'n') => shape.scalars.push(Scalar::Null),
            _ => shape.scalars.push(Scalar::Number),
        }
        shape
    }

    fn json_in(&mut self, quoted: &str, depth: usize) -> Option<Box<Shape>> {
        // White space is escaped here, as in `\n`.
        if !quoted[1..].trim_start_matches([' ', '\\', 'n', 'r', 't']).starts_with(['{', '[']) {
            return None;
        }
        let text: String = serde_json::from_str(quoted).ok()?;
        Some(Box::new(self.shape(serde_json::from_str(&text).ok()?, depth, true)))
    }

    fn object(&mut self, members: BTreeMap<String, &RawValue>, depth: usize, is_in_text: bool) -> Shape {
        let names = members.keys().filter(|key| is_field_name(key)).count();
        let are_numbered = members.len() > 1 && members.keys().all(|key| key.contains(char::is_numeric));
        let is_record = names * 2 <= members.len() || names > MAX_FIELDS || are_numbered;
        let (mut fields, mut data) = (BTreeMap::new(), Vec::new());
        for (key, value) in members {
            if is_record || !is_field_name(&key) {
                data.push(value);
            } else {
                fields.insert(key, self.shape(value, depth, is_in_text));
            }
        }
        let record = (!data.is_empty()).then(|| self.members(&data, depth, is_in_text));
        let mut shape = Shape { fields: Some(fields), record, ..Shape::default() };
        shape.fold_keys_that_are_data();
        shape
    }

    fn members(&mut self, values: &[&RawValue], depth: usize, is_in_text: bool) -> Box<Shape> {
        let mut shape = Box::<Shape>::default();
        // The first ones, where kinds that alternate all show, and then an even spread.
        let (first, rest) = values.split_at(values.len().min(SAMPLED_MEMBERS / 2));
        let spread = rest.iter().rev().step_by(rest.len().div_ceil(SAMPLED_MEMBERS / 2).max(1));
        for value in first.iter().chain(spread) {
            shape.merge(self.shape(value, depth, is_in_text));
        }
        shape
    }
}

/// Whether a programmer might have written the key, as against an id, address, date, path or phrase.
fn is_field_name(key: &str) -> bool {
    let name = key.trim_start_matches(['_', '$']);
    let count = |test: fn(&char) -> bool| name.chars().filter(test).count();
    let (digits, capitals) = (count(char::is_ascii_digit), count(char::is_ascii_uppercase));
    let numbers = name.split(|character: char| !character.is_ascii_digit()).filter(|run| !run.is_empty()).count();
    let is_serial = name.split(['_', '-']).any(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let is_code = digits > 0 && capitals > 0 && count(char::is_ascii_lowercase) == 0;
    let is_random = name.len() >= 12 && capitals * 3 >= name.len() && count(char::is_ascii_lowercase) > 0;
    key.len() <= MAX_NAME_BYTES
        && name.starts_with(char::is_alphabetic)
        && name.chars().all(|character| character.is_alphanumeric() || "_-".contains(character))
        && digits <= 3
        && numbers <= 1
        && !(is_serial || is_code || is_random)
}
