//! Measures a schema through its references. The validator recurses that deep, and has no limit of its own.

use std::collections::HashMap;

use serde_json::Value;

pub(super) const MAX_SCHEMA_DEPTH: usize = 256;

pub(super) fn is_too_deep(schema: &Value) -> bool {
    Gauge { root: schema, heights: HashMap::new() }.height(schema, MAX_SCHEMA_DEPTH).is_none()
}

struct Gauge<'a> {
    root: &'a Value,
    /// By reference. One that is still being measured has 0, which ends a circle.
    heights: HashMap<&'a str, usize>,
}

impl<'a> Gauge<'a> {
    /// The levels of objects in `value`, or nothing if that is more than `room`.
    fn height(&mut self, value: &'a Value, room: usize) -> Option<usize> {
        match value {
            Value::Array(items) => self.tallest(items.iter(), room),
            Value::Object(members) => {
                let room = room.checked_sub(1)?;
                let target = value["$ref"].as_str().map_or(Some(0), |reference| self.follow(reference, room))?;
                Some(1 + target.max(self.tallest(members.values(), room)?))
            }
            _ => Some(0),
        }
    }

    fn tallest(&mut self, mut values: impl Iterator<Item = &'a Value>, room: usize) -> Option<usize> {
        values.try_fold(0, |tallest, value| Some(self.height(value, room)?.max(tallest)))
    }

    fn follow(&mut self, reference: &'a str, room: usize) -> Option<usize> {
        if let Some(&height) = self.heights.get(reference) {
            return (height <= room).then_some(height);
        }
        self.heights.insert(reference, 0);
        let target = super::typescript::resolve(self.root, reference).filter(|target| target.is_object());
        let height = target.map_or(Some(0), |target| self.height(target, room))?;
        self.heights.insert(reference, height);
        Some(height)
    }
}
