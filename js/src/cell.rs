//! The globals of a cell.
