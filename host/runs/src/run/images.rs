//! The pictures that a cell shows the model, until a result carries them.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::result::Image;
use codecell_tools::tool::CallError;

const MAX_IMAGES: usize = 20;
/// As base64.
const MAX_BYTES: usize = 20 << 20;

#[derive(Default)]
pub(super) struct Images {
    shown: Vec<Image>,
    /// How many requests have been answered, and the position among them of each one that is shown.
    answered: usize,
    positions: Vec<usize>,
}

impl Images {
    pub fn add(&mut self, mime_type: String, data: String) -> Result<(), CallError> {
        let bytes = data.len() + self.shown.iter().map(|image| image.data.len()).sum::<usize>();
        if self.shown.len() == MAX_IMAGES || bytes > MAX_BYTES {
            return Err(CallError::invalid_input(format!(
                "One result shows {MAX_IMAGES} images and {MAX_BYTES} bytes of them at most. \
                 Show fewer, or `await yield_control()` between them."
            )));
        }
        // Clients refuse a whole result for one block that does not decode.
        STANDARD.decode(&data).map_err(|error| {
            CallError::invalid_input(format!(
                "The image's `data` must be plain base64, with no `data:` prefix: {error}"
            ))
        })?;
        self.shown.push(Image { mime_type, data });
        self.positions.push(self.answered);
        Ok(())
    }

    /// For each request, once it has been shown or refused.
    pub fn count_request(&mut self) {
        self.answered += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.shown.is_empty()
    }

    /// Each request has put an item into `output`. Those that have no picture are removed.
    pub fn take(&mut self, output: &mut Vec<Value>) -> Vec<Image> {
        let Self { shown, positions, .. } = std::mem::take(self);
        let mut requests = 0..;
        output.retain(|item| item["type"] != "image" || requests.next().is_some_and(|at| positions.contains(&at)));
        shown
    }
}
