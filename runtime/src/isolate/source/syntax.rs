//! swc's view of a cell, for what V8 does not tell: it is only asked when the text gives cause.

use swc_common::{BytePos, FileName, SourceMap, sync::Lrc};
use swc_ecma_ast::{EsVersion, Script};
use swc_ecma_parser::{EsSyntax, Syntax, parse_file_as_script};

use super::Position;

/// The first file of a source map starts at this offset.
const FIRST_BYTE: usize = 1;

pub(super) fn parse(wrapped: &str) -> Option<Script> {
    let file = Lrc::<SourceMap>::default().new_source_file(FileName::Anon.into(), wrapped.to_owned());
    let syntax =
        Syntax::Es(EsSyntax { explicit_resource_management: true, import_attributes: true, ..EsSyntax::default() });
    parse_file_as_script(&file, syntax, EsVersion::latest(), None, &mut Vec::new()).ok()
}

pub(super) fn position(wrapped: &str, at: BytePos) -> Position {
    let before = &wrapped[..wrapped.floor_char_boundary((at.0 as usize).saturating_sub(FIRST_BYTE))];
    let start_of_line = before.rfind('\n').map_or(0, |newline| newline + 1);
    Position { line: before.matches('\n').count(), column: before[start_of_line..].encode_utf16().count() + 1 }
}
