//! Lines and columns, counted as V8 counts them.

pub(super) const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

/// One-based, with the column in UTF-16 units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// Where the character after `text` would be.
    pub fn after(text: &str) -> Self {
        let (index, last) = lines(text).enumerate().last().unwrap_or_default();
        Self { line: index + 1, column: last.encode_utf16().count() + 1 }
    }

    pub fn line_in(self, text: &str) -> &str {
        lines(text).nth(self.line.saturating_sub(1)).unwrap_or_default()
    }

    pub fn is_at(self, character: char, text: &str) -> bool {
        self.line_in(text).encode_utf16().nth(self.column - 1).map(u32::from) == Some(character.into())
    }
}

pub(super) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n").flat_map(|part| part.split(LINE_ENDS))
}
