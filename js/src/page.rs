//! Functions that the browser tool runs in a page.

/// One function expression that holds the declarations of some files under `page/`, and calls `$entry` among them.
macro_rules! page_function {
    ($entry:literal in $($file:literal),+) => {
        concat!(
            "function () {\n'use strict';\n",
            $(include_str!(concat!("../page/", $file)),)+
            "return ", $entry, ".apply(this, arguments);\n}"
        )
    };
}

macro_rules! typing_function {
    ($entry:literal $(, $file:literal)*) => {
        page_function!($entry in "readiness.js", "frame.js", "choices.js", "code-editor.js", "code-boxes.js", "typing.js" $(, $file)*)
    };
}

macro_rules! locator_function {
    ($($file:literal),*) => {
        page_function!("locate" in "readiness.js", "choices.js", "locator/tree.js", "locator/words.js", "locator/css.js",
            "locator/outline.js", "locator/states.js", "locator/roles.js", "locator/steps.js", $($file,)* "locator/locate.js")
    };
}

pub const LOCATE: &str = locator_function!();
pub const LOCATE_AND_READ: &str = locator_function!("locator/reads.js");
pub const LOCATE_AND_SUGGEST: &str = locator_function!("locator/suggest.js");
pub const SELECT: &str = page_function!("select" in "select.js");
pub const AIM: &str = page_function!("aim" in "readiness.js", "guard.js", "frame.js", "pointer.js");
pub const AIM_THROUGH_FRAME: &str = page_function!("aimThroughFrame" in "readiness.js", "frame.js", "pointer.js");
pub const HAS_POINTER: &str = page_function!("hasPointer" in "guard.js");
pub const END_GUARD: &str = page_function!("endGuard" in "frame.js", "guard.js");
pub const AWAIT_FRAME: &str = page_function!("awaitFrame" in "frame.js");
pub const RESTING_LAYOUT: &str = page_function!("restingLayout" in "readiness.js", "frame.js", "pointer.js");
pub const REVEAL: &str = page_function!("reveal" in "readiness.js", "frame.js", "pointer.js");
pub const CHOOSE_OPTIONS: &str = page_function!("chooseOptions" in "readiness.js", "choices.js");
pub const PLAN_TOGGLE: &str = page_function!("planToggle" in "choices.js");
pub const BECOMES_CHECKED: &str = page_function!("becomesChecked" in "choices.js");
pub const PREPARE_FIELD: &str = typing_function!("prepareField");
pub const WATCH_FIELD: &str = typing_function!("watchField");
pub const PASTE_TEXT: &str = typing_function!("pasteText");
pub const NEXT_BOX: &str = typing_function!("nextBox");
pub const READ_FIELD: &str = typing_function!("readField", "read-back.js");
pub const REREAD_FIELD: &str = typing_function!("rereadField", "read-back.js");
pub const SHOWS_TEXT: &str = page_function!("showsText" in "readiness.js", "select.js", "text.js", "wait.js");
pub const IS_SHOWN: &str = page_function!("isShown" in "readiness.js", "wait.js");
pub const CHECK_CONDITION: &str = page_function!("checkCondition" in "readiness.js", "select.js", "text.js", "wait.js");
pub const RUN_SCRIPT: &str = page_function!("runScript" in "evaluate.js");
pub const READ_TEXT: &str = page_function!("readText" in "readiness.js", "select.js", "text.js");
pub const CONTENT_SCOPE: &str = page_function!("contentScope" in "select.js", "text.js");
pub const REMEMBER_FRAME: &str = page_function!("rememberFrame" in "text.js");
pub const REMEMBER_CLOSED_ROOT: &str = page_function!("rememberClosedRoot" in "text.js");
pub const LIVE_STATE: &str = page_function!("liveState" in "live-state.js");
pub const KNOWS_ZONE: &str = page_function!("knowsZone" in "zone.js");
pub const MEASURE: &str = page_function!("measure" in "readiness.js", "measure.js");
pub const MEASURE_WINDOW: &str = page_function!("measureWindow" in "measure.js");
pub const BRING_INTO_PICTURE: &str = page_function!("bringIntoPicture" in "readiness.js", "measure.js");
pub const FILE_INPUT_KIND: &str = page_function!("fileInputKind" in "files.js");
pub const WATCH_DOWNLOADS: &str = page_function!("watchDownloads" in "files.js");
pub const DOWNLOAD_DOCUMENT: &str = page_function!("downloadDocument" in "files.js");
pub const PUT_FILES: &str = page_function!("putFiles" in "files.js");
pub const FILE_INPUT: &str = page_function!("fileInput" in "choices.js", "files.js");
pub const RUN_PAGE_SCRIPT: &str = page_function!("runPageScript" in "evaluate.js", "script.js");
pub const MOVE_FOCUS: &str = page_function!("moveFocus" in "readiness.js", "choices.js", "focus.js");
pub const FOCUSED_ELEMENT: &str = page_function!("focusedElement" in "focus.js");
pub const ENTER_SECRET: &str = page_function!("enterSecret" in "frame.js", "focus.js");
pub const READ_DOCUMENT: &str = page_function!("readDocument" in "document.js");
pub const BORDER_BOX: &str = page_function!("borderBox" in "document.js");
pub const READ_MARKDOWN: &str = page_function!("readMarkdown" in "text.js", "markdown.js");
