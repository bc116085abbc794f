//! Copies strings out of the heap, no more of them than is wanted.

use deno_core::v8;

use crate::protocol::Clipped;

/// As many whole characters of `string` as fit in `max_bytes`.
pub(super) fn clip(isolate: &v8::Isolate, string: v8::Local<v8::String>, max_bytes: usize) -> Clipped {
    let total_bytes = string.utf8_length(isolate);
    let mut bytes = vec![0; total_bytes.min(max_bytes)];
    if !bytes.is_empty() {
        let written = string.write_utf8_v2(isolate, &mut bytes, v8::WriteFlags::kReplaceInvalidUtf8, None);
        bytes.truncate(written);
    }
    Clipped { text: String::from_utf8(bytes).expect("V8 writes whole UTF-8 characters"), total_bytes }
}
