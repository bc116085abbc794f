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
    is_timeout: bool,
    /// The element that it is about, as the message names it.
    subject: Option<String>,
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
    /// A dialog is open.
    Blocked,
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
    Timeout,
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
            Self::Timeout => "ACT_TIMEOUT",
            Self::Unsupported => "ACT_EXISTING_SESSION_UNSUPPORTED",
            Self::NavigationBlocked => "navigation_blocked",
            Self::NavigationCheckFailed => "navigation_check_failed",
            Self::NoDisplay => "no_display_for_headed_profile",
        }
    }

    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error::of(Kind::Coded(self), message.into())
    }
}

impl Error {
    fn of(kind: Kind, message: String) -> Self {
        Self { kind, message, is_timeout: false, subject: None }
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self::of(Kind::Other, message.into())
    }

    pub(crate) fn refused(method: &str, reason: &str) -> Self {
        let message = format!("The browser refused {method}: {reason}. The page may have just changed; try again.");
        Self::of(Kind::Refused, message)
    }

    /// The document that a step was working on has been replaced.
    pub(crate) fn document_gone() -> Self {
        Self::of(Kind::Refused, "The page navigated during the call. Take a new snapshot.".into())
    }

    pub(crate) fn tab_closed() -> Self {
        let message = "The tab was closed. Use `tabs` to see the others, or `open` a new one.".into();
        Self::of(Kind::TabClosed, message)
    }

    pub(crate) fn not_a_page(url: &url::Url) -> Self {
        Self::of(Kind::Download, format!("{url} is a file, not a page. Use `navigate` to download it."))
    }

    pub(crate) fn code(&self) -> Option<Code> {
        if let Kind::Coded(code) = self.kind { Some(code) } else { None }
    }

    pub(crate) fn is_download(&self) -> bool {
        self.kind == Kind::Download
    }

    pub(crate) fn not_loaded(message: String) -> Self {
        Self::of(Kind::NotLoaded, message)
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
        .timed_out()
    }

    pub(crate) fn blocked(message: String) -> Self {
        Self::of(Kind::Blocked, message)
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.kind == Kind::Blocked
    }

    /// Notes that the call's time ran out.
    pub(crate) fn timed_out(self) -> Self {
        Self { is_timeout: true, ..self }
    }

    /// Gives a timeout the code by which `page` knows it. The other calls keep the codes that they have always had.
    pub(crate) fn with_timeout_code(self) -> Self {
        Self { kind: if self.is_timeout { Kind::Coded(Code::Timeout) } else { self.kind }, ..self }
    }

    pub(crate) fn about(self, subject: &impl fmt::Display) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    pub(crate) fn is_about(&self, subject: &impl fmt::Display) -> bool {
        self.subject.as_ref().is_some_and(|own| *own == subject.to_string())
    }

    pub(crate) fn message_mut(&mut self) -> &mut String {
        &mut self.message
    }

    pub(crate) fn followed_by(self, more: &str) -> Self {
        Self { message: self.message + more, ..self }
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
