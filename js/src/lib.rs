//! Hands out codecell's JavaScript as strings. The files themselves are linted and type-checked.

pub mod cell;
pub mod page;
pub mod prelude;
pub mod strings;
pub mod ui;
