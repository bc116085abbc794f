//! Leaves our page functions in our own world of a document, since sending one takes longer than running it.

use std::collections::HashSet;
use std::sync::Arc;

use codecell_js::page::Function;
use parking_lot::Mutex;

/// What a call throws, before it has done anything, if its function is not there after all.
pub(crate) const NOT_KEPT: &str = "Error: not kept";

/// The functions that have been sent to a document. Its copies share them.
#[derive(Clone, Default)]
pub(crate) struct KeptFunctions(Arc<Mutex<HashSet<&'static str>>>);

impl KeptFunctions {
    /// Source that calls `function` as it was left.
    pub fn recall(&self, Function { name, .. }: Function) -> Option<String> {
        self.0.lock().contains(name).then(|| {
            format!(
                "function () {{ const kept = globalThis[Symbol.for('{name}')]; if (!kept) throw new Error('not kept'); \
                 return kept.apply(this, arguments) }}"
            )
        })
    }

    /// Source that leaves `function` in the world, and calls it.
    pub fn keep(&self, Function { name, source }: Function) -> String {
        self.0.lock().insert(name);
        format!("function () {{ return (globalThis[Symbol.for('{name}')] = {source}).apply(this, arguments) }}")
    }
}
