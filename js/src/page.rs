//! Functions that the browser tool runs in a page.

/// One function expression that holds the declarations of some files under `page/`, and calls `$entry` among them.
macro_rules! page_function {
    ($entry:literal in $($file:literal),+) => {
        concat!(
            "function (...args) {\n'use strict';\n",
            $(include_str!(concat!("../page/", $file)),)+
            "return ", $entry, ".apply(this, args);\n}"
        )
    };
}

pub const SELECT: &str = page_function!("select" in "select.js");
