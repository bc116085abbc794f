//! The time, as results show it.

use std::time::SystemTime;

pub(crate) fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}
