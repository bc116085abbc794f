//! What Chromium says of a tab, frame or worker.

use serde::Deserialize;

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TargetInfo {
    pub target_id: String,
    pub title: String,
    pub url: String,
    pub parent_frame_id: Option<String>,
    pub browser_context_id: String,
    pub opener_id: Option<String>,
    pub r#type: String,
    /// Set on pages that are not tabs, such as prerendered ones.
    pub subtype: Option<String>,
}
