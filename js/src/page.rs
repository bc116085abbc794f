//! Functions that the browser tool runs in a page.
