//! A tab's `alert`, `confirm`, `prompt` and `beforeunload` dialogs. One that is open stops the page's scripts.

use std::collections::VecDeque;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

const MAX_RECENT: usize = 20;

#[derive(Default, Serialize)]
pub(super) struct Dialogs {
    pub pending: Vec<Dialog>,
    pub recent: VecDeque<Dialog>,
    #[serde(skip)]
    count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Dialog {
    id: String,
    pub r#type: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_value: Option<String>,
    opened_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_by: Option<&'static str>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Opening {
    r#type: String,
    message: String,
    default_prompt: Option<String>,
}

impl Dialogs {
    pub fn opened(&mut self, opening: Opening) {
        // A tab shows one dialog at a time.
        self.closed();
        self.count += 1;
        self.pending.push(Dialog {
            id: format!("d{}", self.count),
            default_value: opening.default_prompt.filter(|_| opening.r#type == "prompt"),
            r#type: opening.r#type,
            message: opening.message,
            opened_at: now(),
            closed_at: None,
            closed_by: None,
        });
    }

    pub fn closed(&mut self) {
        let Some(dialog) = self.pending.pop() else { return };
        if self.recent.len() == MAX_RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(Dialog { closed_at: Some(now()), closed_by: Some("remote"), ..dialog });
    }
}

fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}
