//! Why a call failed, in words that give the cause and the next step.

use std::fmt;
use std::time::Duration;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) const MAY_HAVE_TAKEN_EFFECT: &str = "may have taken effect";

/// A failed call. Its text holds the code where one applies, the cause and the next step.
#[derive(Debug, Clone)]
pub struct Error {
    kind: Kind,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Coded(Code),
    /// Chromium refused a command, most often because its node or document has just gone.
    Refused,
    TabClosed,
    /// A navigation became a download.
    Download,
    /// A page could not be loaded, and Chromium said why.
    NotLoaded,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    KindRequired,
    InvalidRequest,
    SelectorUnsupported,
    EvaluateDisabled,
    TargetIdMismatch,
    OperationFailed,
    Unsupported,
    NavigationBlocked,
    NavigationCheckFailed,
    NoDisplay,
}

impl Code {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::KindRequired => "ACT_KIND_REQUIRED",
            Self::InvalidRequest => "ACT_INVALID_REQUEST",
            Self::SelectorUnsupported => "ACT_SELECTOR_UNSUPPORTED",
            Self::EvaluateDisabled => "ACT_EVALUATE_DISABLED",
            Self::TargetIdMismatch => "ACT_TARGET_ID_MISMATCH",
            Self::OperationFailed => "ACT_OPERATION_FAILED",
            Self::Unsupported => "ACT_EXISTING_SESSION_UNSUPPORTED",
            Self::NavigationBlocked => "navigation_blocked",
            Self::NavigationCheckFailed => "navigation_check_failed",
            Self::NoDisplay => "no_display_for_headed_profile",
        }
    }

    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error { kind: Kind::Coded(self), message: message.into() }
    }
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { kind: Kind::Other, message: message.into() }
    }

    pub(crate) fn refused(method: &str, reason: &str) -> Self {
        let message = format!("The browser refused {method}: {reason}. The page may have just changed; try again.");
        Self { kind: Kind::Refused, message }
    }

    /// The document that a step was working on has been replaced.
    pub(crate) fn document_gone() -> Self {
        Self { kind: Kind::Refused, message: "The page navigated during the call. Take a new snapshot.".into() }
    }

    pub(crate) fn tab_closed() -> Self {
        let message = "The tab was closed. Use `tabs` to see the others, or `open` a new one.".into();
        Self { kind: Kind::TabClosed, message }
    }

    pub(crate) fn not_a_page(url: &url::Url) -> Self {
        Self { kind: Kind::Download, message: format!("{url} is a file, not a page. Use `navigate` to download it.") }
    }

    pub(crate) fn code(&self) -> Option<Code> {
        if let Kind::Coded(code) = self.kind { Some(code) } else { None }
    }

    pub(crate) fn is_download(&self) -> bool {
        self.kind == Kind::Download
    }

    pub(crate) fn not_loaded(message: String) -> Self {
        Self { kind: Kind::NotLoaded, message }
    }

    /// Whether a navigation that ends with this is known to have shown no page.
    pub(crate) fn is_failed_load(&self) -> bool {
        use Code::{NavigationBlocked, NavigationCheckFailed};
        matches!(self.kind, Kind::NotLoaded | Kind::Download | Kind::Coded(NavigationBlocked | NavigationCheckFailed))
    }

    /// Warns that the call failed after something had gone out.
    pub(crate) fn after_sending(mut self) -> Self {
        if !self.message.contains(MAY_HAVE_TAKEN_EFFECT) {
            let gap = if self.message.ends_with(['.', '!', '?']) { " " } else { "\n" };
            self.message += &format!("{gap}The input {MAY_HAVE_TAKEN_EFFECT}, so check before you repeat it.");
        }
        self
    }

    pub(crate) fn tab_crashed() -> Self {
        Self::new("The tab's page crashed. Use `navigate` to load it again, or `close` the tab.")
    }

    pub(crate) fn unresponsive(waited: Duration) -> Self {
        Self::new(format!(
            "The page did not answer within {} ms: it is busy, frozen or still loading. Try again, or `close` the tab.",
            waited.as_millis()
        ))
    }

    /// Says which part of the call failed.
    pub(crate) fn at(self, place: &str) -> Self {
        Self { message: format!("At {place}: {}", self.message), ..self }
    }

    /// Whether the same step may succeed against the page as it now is.
    pub(crate) fn is_refusal(&self) -> bool {
        self.kind == Kind::Refused
    }

    pub(crate) fn is_tab_closed(&self) -> bool {
        self.kind == Kind::TabClosed
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Coded(code) => write!(f, "{}: {}", code.as_str(), self.message),
            _ => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Bounds work that needs an answer from a page.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(Error::unresponsive(limit)))
}
