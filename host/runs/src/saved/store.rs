//! `store` and `load`: values by key, which a cell's completion commits.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use codecell_tools::tool::{CallError, Json};

const MAX_VALUE_BYTES: usize = 256 << 10;
/// Counts keys too, which bounds their number.
const MAX_TOTAL_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Store {
    pub(super) values: Mutex<BTreeMap<String, Json>>,
    pub(super) changed: super::Changed,
}

/// What one run has stored, or deleted, and no other cell can see yet.
#[derive(Default)]
pub struct Writes(BTreeMap<String, Option<Json>>);

impl Store {
    pub fn load(&self, writes: &Writes, key: &str) -> Option<Json> {
        writes.0.get(key).cloned().unwrap_or_else(|| self.values().get(key).cloned())
    }

    /// No value deletes the key.
    pub fn write(&self, writes: &mut Writes, key: String, value: Option<Json>) -> Result<(), CallError> {
        let values = self.values();
        let Some(value) = value else {
            writes.0.remove(&key);
            // Deleting keys that were never there must not make the writes grow without bound.
            writes.0.extend(values.contains_key(&key).then_some((key, None)));
            return Ok(());
        };
        let bytes = value.get().len();
        if bytes > MAX_VALUE_BYTES {
            return Err(CallError::invalid_input(format!(
                "The value is {bytes} bytes as JSON, and store takes {MAX_VALUE_BYTES} at most. \
                 Store less, or use results.save."
            )));
        }
        let total = total_bytes(&values, writes, Some(&key)) + key.len() + bytes;
        if total > MAX_TOTAL_BYTES {
            return Err(CallError::invalid_input(format!(
                "The store would hold {total} bytes, over its limit of {MAX_TOTAL_BYTES}. \
                 Free some with store(key, undefined), or use results.save."
            )));
        }
        writes.0.insert(key, Some(value));
        Ok(())
    }

    /// All of the writes, or none and a warning.
    pub fn commit(&self, writes: Writes) -> Result<(), String> {
        if writes.0.is_empty() {
            return Ok(());
        }
        let mut values = self.values();
        if total_bytes(&values, &writes, None) > MAX_TOTAL_BYTES {
            return Err(format!(
                "Nothing that this cell stored was kept: other cells filled the store ({MAX_TOTAL_BYTES} bytes) \
                 while it ran. Free some with store(key, undefined)."
            ));
        }
        self.changed.lock().iter_mut().for_each(|changed| changed.extend(writes.0.keys().cloned()));
        for (key, value) in writes.0 {
            match value {
                Some(value) => values.insert(key, value),
                None => values.remove(&key),
            };
        }
        Ok(())
    }

    fn values(&self) -> parking_lot::MutexGuard<'_, BTreeMap<String, Json>> {
        self.values.lock()
    }
}

/// The size of the store as the run sees it.
fn total_bytes(values: &BTreeMap<String, Json>, writes: &Writes, without: Option<&str>) -> usize {
    let kept = values.iter().filter(|(key, _)| !writes.0.contains_key(*key));
    let written = writes.0.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    let counted = kept.chain(written).filter(|(key, _)| Some(key.as_str()) != without);
    counted.map(|(key, value)| key.len() + value.get().len()).sum()
}
