//! A result, as a Rust program sees it.

use serde_json::{Value, json};

use codecell_runs::result::{self, CellResult};

/// What [`Host::exec`](crate::Host::exec) and [`Host::wait`](crate::Host::wait) give.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// Where the run stands.
    pub status: Status,
    /// The whole result object, with `output` and `warnings`, as an MCP client gets it. Show this to a model.
    pub json: Value,
    /// The pictures behind the `image` items of `json["output"]`.
    pub images: Vec<Image>,
}

/// Where a run stands.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Status {
    /// The cell returned.
    #[non_exhaustive]
    Completed {
        /// What it returned.
        value: Value,
    },
    /// The cell is suspended.
    #[non_exhaustive]
    Waiting {
        /// Pass this to [`Host::wait`](crate::Host::wait).
        run_id: String,
    },
    /// The cell threw, broke a limit or could not start.
    #[non_exhaustive]
    Failed {
        /// The kind of failure, such as `invalid_input` or `timeout`.
        code: String,
        /// The cause and the next step.
        error: String,
    },
}

/// A picture that a cell emitted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub mime_type: String,
    /// The bytes, as base64.
    pub data: String,
}

impl Answer {
    pub(super) fn new(result: CellResult) -> Self {
        let json = json!(result);
        let status = match result.status {
            result::Status::Completed { value } => Status::Completed { value },
            result::Status::Waiting { run_id, .. } => Status::Waiting { run_id },
            result::Status::Failed(failure) => {
                Status::Failed { code: json["code"].as_str().unwrap_or_default().into(), error: failure.error }
            }
        };
        let images = result.images.into_iter().map(|image| Image { mime_type: image.mime_type, data: image.data });
        Self { status, json, images: images.collect() }
    }
}
