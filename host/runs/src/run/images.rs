//! The pictures that a cell shows the model, until a result carries them.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::result::Image;
use codecell_tools::tool::CallError;

const MAX_IMAGES: usize = 20;
/// As base64.
const MAX_BYTES: usize = 20 << 20;

#[derive(Default)]
pub(super) struct Images(Vec<Image>);

impl Images {
    pub fn add(&mut self, mime_type: String, data: String) -> Result<(), CallError> {
        let bytes = data.len() + self.0.iter().map(|image| image.data.len()).sum::<usize>();
        if self.0.len() == MAX_IMAGES || bytes > MAX_BYTES {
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
        self.0.push(Image { mime_type, data });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self) -> Vec<Image> {
        std::mem::take(&mut self.0)
    }
}
