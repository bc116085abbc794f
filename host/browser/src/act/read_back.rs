//! What a field holds after typing, and what the result says of that.

use serde::Deserialize;
use serde_json::Value;

use super::attempts::Target;
use crate::error::{Code, Result};
use crate::page::{Details, warn};

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ReadBack {
    pub needs: Option<Need>,
    /// Absent if the field holds exactly the text.
    pub verdict: Option<Verdict>,
    /// Absent for a password, and cut if it is long.
    value: Option<String>,
    length: usize,
    is_formatted: bool,
    /// How many fields the text was spread over.
    pub boxes: Option<usize>,
    /// What a list or a checkbox holds in place of what it was given.
    instead: Option<Value>,
}

/// What must be done before the field is read again.
#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Need {
    Selection,
    Boxes,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict {
    Ignored,
    /// An editor that does not tell what it holds, or a field that has gone.
    Unread,
    /// All of the text is there, with additions or in another case.
    Changed,
    Part,
}

impl ReadBack {
    fn content(&self) -> String {
        match &self.value {
            Some(value) => format!("{value:?}"),
            None => format!("a password of {} characters that is not the text", self.length),
        }
    }

    /// A part of a secret would not be known for one, and so is left out. Nor do its characters go out as real keys.
    pub fn of_secret(self) -> Self {
        let verdict = if self.needs == Some(Need::Boxes) { Some(Verdict::Part) } else { self.verdict };
        Self { value: None, needs: self.needs.filter(|need| *need != Need::Boxes), verdict, ..self }
    }

    pub fn check_exact(&self, target: &Target) -> Result<()> {
        let outcome = match self.verdict {
            None | Some(Verdict::Unread) => return Ok(()),
            Some(Verdict::Changed) if self.is_formatted => return Ok(()),
            Some(Verdict::Ignored) => "ignored the text".into(),
            Some(_) => format!("holds {} in place of the text", self.content()),
        };
        Err(Code::OperationFailed
            .error(format!("{target} {outcome}. If the page wants keys, use `pressSequentially`.")))
    }

    pub fn holds_all(&self) -> bool {
        matches!(self.verdict, None | Some(Verdict::Changed))
    }

    pub fn check_taken(&self, target: &Target) -> Result<()> {
        if self.verdict != Some(Verdict::Ignored) {
            return Ok(());
        }
        Err(Code::OperationFailed
            .error(format!("{target} ignored the text, and holds what it did before. Try `slowly: true`.")))
    }

    pub fn check_whole(&self, target: &Target) -> Result<()> {
        if self.verdict != Some(Verdict::Part) {
            return Ok(());
        }
        Err(Code::OperationFailed.error(format!(
            "{target} holds only {}, so Enter was not pressed. Correct the text, try `slowly: true`, or `press` Enter \
             to send that.",
            self.content()
        )))
    }

    pub fn into_details(self, target: &Target) -> Details {
        let mut details = Details::new();
        match self.verdict {
            Some(Verdict::Unread) => {
                warn(&mut details, format!("{target} was sent the text, but could not be read back. Check it."));
            }
            Some(Verdict::Part) if self.value.is_none() => {
                warn(&mut details, format!("{target} holds {}.", self.content()))
            }
            Some(Verdict::Part) => warn(&mut details, format!("{target} did not keep all of the text that was typed.")),
            _ => {}
        }
        details.extend(self.boxes.map(|count| ("boxes".into(), count.into())));
        details.extend(self.instead.map(|held| ("value".into(), held)));
        if let Some(value) = self.value {
            let is_cut = value.encode_utf16().count() < self.length;
            details.insert("value".into(), value.into());
            details.extend(is_cut.then(|| ("valueLength".into(), self.length.into())));
        }
        details
    }
}
