//! Reads the fields of a call. A null field counts as absent.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::error::{Code, Error, Result};

/// The fields that hold a ref.
pub(crate) const REF_KEYS: [&str; 4] = ["ref", "startRef", "endRef", "inputRef"];

pub(crate) const DEFAULT_ACT_TIMEOUT_MS: u64 = 5000;
/// What a `page` call that asks for no timeout gets, and the most that any does.
const MAX_PAGE_TIMEOUT_MS: u64 = 3_600_000;

#[derive(Clone, Copy)]
pub(crate) struct Args<'a> {
    fields: &'a Map<String, Value>,
    /// Fills the gaps in `fields`.
    outer: Option<&'a Map<String, Value>>,
    /// The code that a bad field is reported with.
    code: Option<Code>,
    /// The `timeoutMs` of the batch around these fields.
    inherited_timeout_ms: Option<u64>,
    /// `browser.actTimeoutMs`, if this is a call of `page`.
    page_timeout_ms: Option<u64>,
}

impl<'a> Args<'a> {
    pub fn new(fields: &'a Map<String, Value>) -> Self {
        let is_of_page = fields.get("api").is_some_and(|api| api == "page");
        let page_timeout_ms = is_of_page.then_some(DEFAULT_ACT_TIMEOUT_MS);
        Self { fields, outer: None, code: None, inherited_timeout_ms: None, page_timeout_ms }
    }

    /// Whether a member of a cell's `page` makes the call. It then has Playwright's rules, and gets plain values.
    pub fn is_of_page(&self) -> bool {
        self.page_timeout_ms.is_some()
    }

    pub fn with_act_timeout(self, ms: u64) -> Self {
        Self { page_timeout_ms: self.page_timeout_ms.map(|_| ms), ..self }
    }

    /// The fields of an act: those of `request`, then the call's own.
    pub fn of_act(self) -> Result<Self> {
        let act = Self { code: Some(Code::InvalidRequest), ..self };
        Ok(match act.typed("request", "an object", Value::as_object)? {
            Some(fields) => Self { fields, outer: Some(self.fields), ..act },
            None => act,
        })
    }

    pub fn invalid(&self, message: impl Into<String>) -> Error {
        match self.code {
            Some(code) => code.error(message),
            None => Error::new(message),
        }
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        let given = |map: &'a Map<String, Value>, key| map.get(key).filter(|value| !value.is_null());
        // `tabs` calls a tab's id `tabId`, so that is what callers pass back.
        let tab_of_locator = |map| REF_KEYS.into_iter().find_map(|key| given(map, key)?.get("targetId"));
        let tab = |map| given(map, "tabId").or_else(|| tab_of_locator(map));
        let read = |map| given(map, key).or_else(|| (key == "targetId").then(|| tab(map))?);
        [Some(self.fields), self.outer].into_iter().flatten().find_map(read)
    }

    fn typed<T>(&self, key: &str, expected: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<Option<T>> {
        self.get(key)
            .map(|value| read(value).ok_or_else(|| self.invalid(format!("`{key}` must be {expected}."))))
            .transpose()
    }

    /// A string exactly as it was given.
    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.typed(key, "a string", Value::as_str)
    }

    /// A name, address or selector. It is trimmed, and counts as absent when blank.
    pub fn string(&self, key: &str) -> Result<Option<&'a str>> {
        Ok(self.text(key)?.map(str::trim).filter(|text| !text.is_empty()))
    }

    /// `string`, for a reader that leaves it to the action to refuse a bad field.
    pub fn word(&self, key: &str) -> Option<&'a str> {
        self.string(key).ok().flatten()
    }

    pub fn strings(&self, key: &str) -> Result<Vec<&'a str>> {
        let read = |value: &'a Value| value.as_array()?.iter().map(Value::as_str).collect();
        Ok(self.typed(key, "an array of strings", read)?.unwrap_or_default())
    }

    /// The fields of each object in an array. They inherit nothing.
    pub fn objects(&self, key: &str) -> Result<Vec<Self>> {
        let of_item = |item: &'a Value| {
            Some(Self { fields: item.as_object()?, outer: None, inherited_timeout_ms: None, ..*self })
        };
        let read = |value: &'a Value| value.as_array()?.iter().map(of_item).collect();
        Ok(self.typed(key, "an array of objects", read)?.unwrap_or_default())
    }

    pub fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.fields.keys().map(String::as_str)
    }

    /// `keys`, and then those of the call around a `request`.
    pub fn all_keys(&self) -> impl Iterator<Item = &'a str> {
        self.keys().chain(self.outer.into_iter().flat_map(|outer| outer.keys().map(String::as_str)))
    }

    pub fn boolean(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        Ok(self.boolean(key)?.unwrap_or(false))
    }

    /// A number within `range`, rounded down.
    pub fn integer(&self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        let expected = match *range.end() {
            u64::MAX => format!("a number, {} or more", range.start()),
            end => format!("a number from {} to {end}", range.start()),
        };
        self.typed(key, &expected, |value| {
            value.as_f64().filter(|number| *number >= 0.0).map(|number| number as u64).filter(|n| range.contains(n))
        })
    }

    /// Makes the `timeoutMs` of `batch` the default of this entry.
    pub fn within(self, batch: Self) -> Result<Self> {
        Ok(Self { inherited_timeout_ms: batch.timeout_ms()?, ..self })
    }

    fn timeout_ms(&self) -> Result<Option<u64>> {
        Ok(self.integer("timeoutMs", 0..=u64::MAX)?.or(self.inherited_timeout_ms))
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, "a number", Value::as_f64)
    }

    /// A field that has one of a few shapes, which `expected` words.
    pub fn shaped<T: serde::Deserialize<'a>>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        self.typed(key, expected, |value| T::deserialize(value).ok())
    }

    /// `timeoutMs`, brought into `range`. A call of `page` has its own default, and is held to any time that it gives.
    pub fn timeout(&self, default_ms: u64, range: RangeInclusive<u64>) -> Result<Duration> {
        if let Some(default_ms) = self.page_timeout_ms {
            let asked =
                Some(self.timeout_ms()?.unwrap_or(default_ms)).filter(|ms| (1..MAX_PAGE_TIMEOUT_MS).contains(ms));
            return Ok(Duration::from_millis(asked.unwrap_or(MAX_PAGE_TIMEOUT_MS)));
        }
        let asked = self.timeout_ms()?.unwrap_or(default_ms);
        Ok(Duration::from_millis(asked.clamp(*range.start(), *range.end())))
    }
}
