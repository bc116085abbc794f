//! Finds `import` and `require`, so that a cell that relies on a module has no effect before it fails.

use swc_common::BytePos;
use swc_ecma_ast::{CallExpr, Callee, OptCall};
use swc_ecma_visit::{Visit, VisitWith};

use super::{Fault, syntax};
use crate::protocol::FailureReason;

pub(crate) const NO_MODULES: &str = "A cell has no modules, so import, export and require do not work. \
                                     Tools are global functions: find them with catalog.search(query).";

/// The first call of `import` or of a bare `require`.
pub(super) fn find_access(wrapped: &str) -> Option<Fault> {
    let mut finder = Finder(None);
    syntax::parse(wrapped)?.visit_with(&mut finder);
    let position = syntax::position(wrapped, finder.0?);
    Some(Fault { reason: FailureReason::ModuleAccess, message: NO_MODULES.to_owned(), position })
}

/// Spares a cell the memory of a second parse when its data only holds words such as "required" and "important".
pub(super) fn may_access(text: &str) -> bool {
    let mut after_names = ["import", "require"].into_iter().flat_map(|name| text.split(name).skip(1));
    after_names.any(|after| after.trim_start().starts_with(['(', ')', '/', '.', '?']))
}

/// Adds the reason to a syntax error that is on an `import` or `export` statement.
pub(super) fn explain(mut fault: Fault, source: &str) -> Fault {
    let line = fault.position.line_in(source);
    let is_gap = |c: char| !c.is_alphanumeric() && c != '_' && c != '$';
    let first_word = line.trim_start().split(is_gap).next();
    if matches!(first_word, Some("import" | "export")) || fault.message.split(is_gap).any(|word| word == "import") {
        fault.reason = FailureReason::ModuleAccess;
        fault.message = format!("SyntaxError: {NO_MODULES}");
    }
    fault
}

struct Finder(Option<BytePos>);

impl Visit for Finder {
    fn visit_call_expr(&mut self, call: &CallExpr) {
        let loads_module = match &call.callee {
            Callee::Import(_) => true,
            Callee::Expr(callee) => callee.unwrap_parens().is_ident_ref_to("require"),
            Callee::Super(_) => false,
        };
        if loads_module {
            self.0.get_or_insert(call.span.lo);
        }
        call.visit_children_with(self);
    }

    fn visit_opt_call(&mut self, call: &OptCall) {
        if call.callee.unwrap_parens().is_ident_ref_to("require") {
            self.0.get_or_insert(call.span.lo);
        }
        call.visit_children_with(self);
    }
}
