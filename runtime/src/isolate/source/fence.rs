//! Drops a Markdown fence around the whole source. What is inside keeps its lines and columns.

use std::borrow::Cow;

use super::position::{LINE_ENDS, lines};

const NOT_ONE_BLOCK: &str = "SyntaxError: The source opens a Markdown fence, but is not one fenced block. \
                             Send the code alone, without fences or text around it.";
/// On a line that holds the code too, only these can be told from it.
const INLINE_TAGS: [&str; 4] = ["js ", "ts ", "javascript ", "typescript "];

pub(super) fn drop(source: &str) -> Result<Cow<'_, str>, String> {
    let block = source.trim();
    let Some(mark) = ['`', '~'].into_iter().find(|&mark| run(block, mark) >= 3) else {
        return Ok(source.into());
    };
    let (fence, rest) = block.split_at(run(block, mark));
    let is_fence = |line: &str| line.trim().starts_with(fence) && line.trim().chars().all(|c| c == mark);
    let closing = lines(rest).skip(1).last().filter(|line| is_fence(line)).unwrap_or(fence);
    let Some(inside) = rest.strip_suffix(closing) else {
        // `~~~x` is JavaScript.
        return if mark == '~' { Ok(source.into()) } else { Err(NOT_ONE_BLOCK.to_owned()) };
    };
    let inline_tag = || INLINE_TAGS.iter().find(|tag| inside.starts_with(**tag)).map_or(0, |tag| tag.len());
    let info_string = inside.find(LINE_ENDS).filter(|&end| !inside[..end].contains(['(', ';']));
    let code = &inside[info_string.unwrap_or_else(inline_tag)..];
    // Two blocks with prose between them would parse, as template literals. Tildes may be a template's text.
    if mark == '`' && lines(code).any(is_fence) {
        return Err(NOT_ONE_BLOCK.to_owned());
    }
    let before = &source[..source.trim_end().len() - closing.len() - code.len()];
    Ok(before.chars().map(|c| if LINE_ENDS.contains(&c) { c } else { ' ' }).chain(code.chars()).collect())
}

/// How many times `text` starts with `mark`.
fn run(text: &str, mark: char) -> usize {
    text.len() - text.trim_start_matches(mark).len()
}
