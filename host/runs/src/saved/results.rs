//! `results.save`, `load` and `delete`.

use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use serde::Serialize;
use uuid::Uuid;

use super::outline::Outline;
use codecell_tools::{
    text::{json_bytes, prefix_within},
    tool::{CallError, Json},
};

const MAX_RESULTS: usize = 64;
const MAX_PREVIEW_BYTES: usize = 256;
pub const MAX_REFERENCE_BYTES: usize = 768;

/// Stands for a saved value, and tells enough of it to write the cell that loads it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub id: String,
    bytes: usize,
    count: usize,
    shape: String,
    preview: String,
    preview_truncated: bool,
}

/// Who wanted a value kept.
#[derive(Clone, Copy, PartialEq)]
pub enum SavedBy {
    /// It stays until it is deleted.
    Cell,
    /// It was too large for a result, and gives way to any newer value.
    Host,
}

pub struct SavedResults {
    max_bytes: usize,
    /// The one used longest ago first.
    pub(super) values: Mutex<LinkedHashMap<String, (Json, SavedBy)>>,
    pub(super) changed: super::Changed,
}

impl SavedResults {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, values: Mutex::default(), changed: Mutex::default() }
    }

    /// The reference takes at most `reference_bytes` as JSON.
    pub fn save(&self, value: Json, by: SavedBy, reference_bytes: usize) -> Result<Reference, CallError> {
        let reference = describe(&value, reference_bytes);
        self.insert(reference.id.clone(), value, by).map(|()| reference)
    }

    /// Puts back what a rebuilt run had saved, if there is room.
    pub fn restore(&self, id: String, value: Json) {
        let _ = self.insert(id, value, SavedBy::Cell);
    }

    /// Evicts nothing for a value that would not fit all the same.
    fn insert(&self, id: String, value: Json, by: SavedBy) -> Result<(), CallError> {
        let mut values = self.values.lock();
        let size = |(value, _): &(Json, SavedBy)| value.get().len();
        let lasting = || values.values().filter(|(_, by)| *by == SavedBy::Cell);
        let (count, used) = (lasting().count(), lasting().map(size).sum::<usize>());
        let (bytes, max_bytes) = (value.get().len(), self.max_bytes);
        if count >= MAX_RESULTS || used + bytes > max_bytes {
            return Err(CallError::invalid_input(format!(
                "The saved results are full: they hold {count} of {MAX_RESULTS} values and {used} of {max_bytes} bytes, \
                 and this value needs {bytes}. Free some with results.delete(id), or save less."
            )));
        }
        while values.len() >= MAX_RESULTS || values.values().map(size).sum::<usize>() + bytes > max_bytes {
            let oldest = values.iter().find(|(_, (_, by))| *by == SavedBy::Host).map(|(id, _)| id.clone());
            let oldest = oldest.expect("the lasting values leave room");
            values.remove(&oldest);
            self.note_change(&oldest);
        }
        self.note_change(&id);
        values.insert(id, (value, by));
        Ok(())
    }

    pub fn load(&self, id: &str) -> Result<Json, CallError> {
        self.values.lock().to_back(id).map(|(value, _)| value.clone()).ok_or_else(|| unknown(id))
    }

    pub fn delete(&self, id: &str) -> Result<(), CallError> {
        self.values.lock().remove(id).map(|_| self.note_change(id)).ok_or_else(|| unknown(id))
    }

    fn note_change(&self, id: &str) {
        self.changed.lock().iter_mut().for_each(|changed| changed.extend([id.to_owned()]));
    }
}

fn unknown(id: &str) -> CallError {
    CallError::invalid_input(format!(
        "No saved result has the id \"{}\". It was deleted, or saved on another connection, or was an oversized value that made room for newer ones. \
         Use the `id` that results.save gave.",
        prefix_within(id, 80)
    ))
}

fn describe(value: &Json, max_bytes: usize) -> Reference {
    let (json, Outline { count, shape }) = (value.get(), Outline::of(value));
    let mut reference = Reference {
        id: format!("result_{}", Uuid::new_v4().simple()),
        bytes: json.len(),
        count,
        shape: String::new(),
        preview: String::new(),
        preview_truncated: false,
    };
    let room = max_bytes.saturating_sub(json_bytes(&reference));
    // A short value is shown whole even if that crowds the shape; of a long one the shape tells more.
    let preview_room = if json.len() <= MAX_PREVIEW_BYTES { room } else { room / 2 };
    reference.preview = prefix_within(&json[..json.floor_char_boundary(MAX_PREVIEW_BYTES)], preview_room).to_owned();
    reference.preview_truncated = reference.preview.len() < json.len();
    reference.shape = prefix_within(&shape, max_bytes.saturating_sub(json_bytes(&reference))).to_owned();
    reference
}
