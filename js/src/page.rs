//! Functions that the browser tool runs in a page.

#[derive(Clone, Copy)]
pub struct Function {
    /// No two functions with different sources have the same.
    pub name: &'static str,
    /// A function expression.
    pub source: &'static str,
}

/// One function that holds the declarations of some files under `page/`, and calls `$entry` among them.
macro_rules! page_function {
    ($entry:literal in $($file:literal),+) => {
        Function {
            name: concat!($entry, $(" ", $file),+),
            source: concat!(
                "function () {\n'use strict';\n",
                $(include_str!(concat!("../page/", $file)),)+
                "return ", $entry, ".apply(this, arguments);\n}"
            ),
        }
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

pub const LOCATE: Function = locator_function!();
pub const LOCATE_AND_READ: Function = locator_function!("locator/reads.js");
pub const LOCATE_AND_SUGGEST: Function = locator_function!("locator/suggest.js");
pub const SELECT: Function = page_function!("select" in "select.js");
pub const AIM: Function = page_function!("aim" in "readiness.js", "guard.js", "frame.js", "pointer.js");
pub const AIM_THROUGH_FRAME: Function = page_function!("aimThroughFrame" in "readiness.js", "frame.js", "pointer.js");
pub const HAS_POINTER: Function = page_function!("hasPointer" in "guard.js");
pub const END_GUARD: Function = page_function!("endGuard" in "frame.js", "guard.js");
pub const AWAIT_FRAME: Function = page_function!("awaitFrame" in "frame.js");
pub const RESTING_LAYOUT: Function = page_function!("restingLayout" in "readiness.js", "frame.js", "pointer.js");
pub const REVEAL: Function = page_function!("reveal" in "readiness.js", "frame.js", "pointer.js");
pub const CHOOSE_OPTIONS: Function = page_function!("chooseOptions" in "readiness.js", "choices.js");
pub const PLAN_TOGGLE: Function = page_function!("planToggle" in "choices.js");
pub const BECOMES_CHECKED: Function = page_function!("becomesChecked" in "choices.js");
pub const PREPARE_FIELD: Function = typing_function!("prepareField");
pub const WATCH_FIELD: Function = typing_function!("watchField");
pub const PASTE_TEXT: Function = typing_function!("pasteText");
pub const NEXT_BOX: Function = typing_function!("nextBox");
pub const READ_FIELD: Function = typing_function!("readField", "read-back.js");
pub const REREAD_FIELD: Function = typing_function!("rereadField", "read-back.js");
pub const SHOWS_TEXT: Function = page_function!("showsText" in "readiness.js", "select.js", "text.js", "wait.js");
pub const IS_SHOWN: Function = page_function!("isShown" in "readiness.js", "wait.js");
pub const CHECK_CONDITION: Function =
    page_function!("checkCondition" in "readiness.js", "select.js", "text.js", "wait.js");
/// For the page's own world, where nothing of ours is left.
pub const RUN_SCRIPT: &str = page_function!("runScript" in "evaluate.js").source;
pub const READ_TEXT: Function = page_function!("readText" in "readiness.js", "select.js", "text.js");
pub const CONTENT_SCOPE: Function = page_function!("contentScope" in "select.js", "text.js");
pub const REMEMBER_FRAME: Function = page_function!("rememberFrame" in "text.js");
pub const REMEMBER_CLOSED_ROOT: Function = page_function!("rememberClosedRoot" in "text.js");
pub const LIVE_STATE: Function = page_function!("liveState" in "live-state.js");
pub const KNOWS_ZONE: Function = page_function!("knowsZone" in "zone.js");
pub const MEASURE: Function = page_function!("measure" in "readiness.js", "measure.js");
pub const MEASURE_WINDOW: Function = page_function!("measureWindow" in "measure.js");
pub const BRING_INTO_PICTURE: Function = page_function!("bringIntoPicture" in "readiness.js", "measure.js");
pub const FILE_INPUT_KIND: Function = page_function!("fileInputKind" in "files.js");
pub const WATCH_DOWNLOADS: Function = page_function!("watchDownloads" in "files.js");
pub const DOWNLOAD_DOCUMENT: Function = page_function!("downloadDocument" in "files.js");
pub const PUT_FILES: Function = page_function!("putFiles" in "files.js");
pub const FILE_INPUT: Function = page_function!("fileInput" in "choices.js", "files.js");
/// For the page's own world, where nothing of ours is left.
pub const RUN_PAGE_SCRIPT: &str = page_function!("runPageScript" in "evaluate.js", "script.js").source;
pub const MOVE_FOCUS: Function = page_function!("moveFocus" in "readiness.js", "choices.js", "focus.js");
pub const FOCUSED_ELEMENT: Function = page_function!("focusedElement" in "focus.js");
pub const ENTER_SECRET: Function = page_function!("enterSecret" in "frame.js", "focus.js");
pub const READ_DOCUMENT: Function = page_function!("readDocument" in "document.js");
pub const BORDER_BOX: Function = page_function!("borderBox" in "document.js");
pub const READ_MARKDOWN: Function = page_function!("readMarkdown" in "text.js", "markdown.js");
