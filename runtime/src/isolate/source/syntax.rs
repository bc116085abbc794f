//! swc's view of a cell, for what V8 does not tell: it is only asked when the text gives cause.

use swc_common::{BytePos, FileName, SourceMap, Spanned, sync::Lrc};
use swc_ecma_ast::{EsVersion, Script};
use swc_ecma_parser::{EsSyntax, Lexer, PResult, Parser, Syntax, TsSyntax, with_file_parser};

use super::Position;

const OPENING: &str = "async function cell() {\n";
const CLOSING: &str = "\n}";
/// The first file of a source map starts at this offset.
const FIRST_BYTE: usize = 1;
/// swc's tree is charged to the cell's memory, and a better position is not worth running out of that.
const MAX_TRACED_BYTES: usize = 64 << 10;

pub(super) fn parse(wrapped: &str) -> Option<Script> {
    let syntax = EsSyntax { explicit_resource_management: true, import_attributes: true, ..EsSyntax::default() };
    read(wrapped, Syntax::Es(syntax), |parser| parser.parse_script())
}

/// The source as the body of a declaration, in which swc need not guess and backtrack as in an arrow function.
pub(super) fn declaration(source: &str) -> String {
    format!("{OPENING}{source}{CLOSING}")
}

pub(super) fn body(declaration: &str) -> Option<&str> {
    declaration.strip_prefix(OPENING)?.strip_suffix(CLOSING)
}

/// The `}` that closes the cell's function before the source has ended.
pub(super) fn stray_brace(source: &str) -> Option<Position> {
    if source.len() > MAX_TRACED_BYTES || !source.contains('}') {
        return None;
    }
    let declaration = declaration(source);
    let end =
        read(&declaration, Syntax::Typescript(TsSyntax::default()), |parser| parser.parse_stmt_list_item())?.span_hi();
    (end.0 as usize - FIRST_BYTE < declaration.len()).then(|| position(&declaration, end - BytePos(1)))
}

fn read<T>(wrapped: &str, syntax: Syntax, part: impl FnOnce(&mut Parser<Lexer>) -> PResult<T>) -> Option<T> {
    let file = Lrc::<SourceMap>::default().new_source_file(FileName::Anon.into(), wrapped.to_owned());
    with_file_parser(&file, syntax, EsVersion::latest(), None, &mut Vec::new(), part).ok()
}

pub(super) fn position(wrapped: &str, at: BytePos) -> Position {
    let before = &wrapped[..wrapped.floor_char_boundary((at.0 as usize).saturating_sub(FIRST_BYTE))];
    let Position { line, column } = Position::after(before);
    // The wrapper's opening is line 0.
    Position { line: line - 1, column }
}
