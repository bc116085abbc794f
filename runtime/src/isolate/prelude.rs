//! Loads js/cell into the isolate, and calls what its main.js exports.

use std::rc::Rc;

use codecell_js::prelude::{ENTRY, MODULES};
use deno_core::{JsRuntime, ModuleLoader, ModuleSpecifier, StaticModuleLoader, v8};
use futures::FutureExt;

use super::strings::clip;
use crate::protocol::{CellFailure, CellLimits, Clipped, FailureKind, FailureReason};

type Value<'s> = v8::Local<'s, v8::Value>;
type Function = v8::Global<v8::Function>;

fn specifier(name: &str) -> ModuleSpecifier {
    ModuleSpecifier::parse(&format!("codecell:///{name}")).expect("a file name makes a valid URL")
}

pub(super) fn loader() -> Rc<dyn ModuleLoader> {
    Rc::new(StaticModuleLoader::new(MODULES.iter().map(|&(name, source)| (specifier(name), source))))
}

pub(super) struct Prelude {
    pub format_stack: Function,
    install_catalog: Function,
    seed: Function,
    deliver: Function,
    explain: Function,
    encode_returned: Function,
}

impl Prelude {
    pub fn install(runtime: &mut JsRuntime, manifest: &str) -> Result<Self, String> {
        let describe = |error| format!("the prelude failed to load: {error}");
        let id = futures::executor::block_on(runtime.load_side_es_module(&specifier(ENTRY))).map_err(describe)?;
        // The prelude has no top-level await, so it has run by the time this returns.
        runtime.mod_evaluate(id).now_or_never().transpose().map_err(describe)?;
        let exports = runtime.get_module_namespace(id).map_err(describe)?;

        deno_core::scope!(scope, runtime);
        let exports = v8::Local::new(scope, exports).into();
        let export = |name| {
            let function = field(scope, exports, name).and_then(|value| value.try_cast::<v8::Function>().ok());
            function.map(|function| v8::Global::new(scope, function)).ok_or(format!("the prelude lacks {name}"))
        };
        let install = export("install")?;
        let prelude = Self {
            format_stack: export("formatStack")?,
            install_catalog: export("installCatalog")?,
            seed: export("seed")?,
            deliver: export("deliver")?,
            explain: export("explain")?,
            encode_returned: export("encodeReturned")?,
        };
        let manifest = string(scope, manifest);
        call(scope, &install, &[manifest]).map_err(|thrown| thrown.to_rust_string_lossy(scope))?;
        Ok(prelude)
    }

    /// Returns whether the manifest could be read.
    pub fn install_catalog(&self, scope: &mut v8::PinScope, manifest: &str) -> bool {
        let manifest = string(scope, manifest);
        call(scope, &self.install_catalog, &[manifest]).is_ok()
    }

    pub fn seed(&self, scope: &mut v8::PinScope, words: [u32; 4]) {
        let words = serde_v8::to_v8(scope, words).expect("numbers can be converted");
        call(scope, &self.seed, &[words]).expect("seeding does not throw");
    }

    pub fn deliver<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        id: u32,
        body: String,
        code: Option<String>,
    ) -> Result<(), Value<'s>> {
        let id = v8::Integer::new_from_unsigned(scope, id).into();
        let text = string(scope, &body);
        drop(body); // A large reply counts against the cell's memory while it is held.
        let code = code.map_or(v8::undefined(scope).into(), |code| string(scope, &code));
        call(scope, &self.deliver, &[id, text, code]).map(drop)
    }

    pub fn encode_returned<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        value: Value<'s>,
        limits: CellLimits,
    ) -> Result<Clipped, Value<'s>> {
        let json: v8::Local<v8::String> = call(scope, &self.encode_returned, &[value])?.cast();
        // The host saves a value that is too large to show, if it is small enough to save.
        let can_be_saved = json.utf8_length(scope) <= limits.data_bytes;
        Ok(clip(scope, json, if can_be_saved { limits.data_bytes } else { limits.output_bytes }))
    }

    pub fn explain<'s>(&self, scope: &mut v8::PinScope<'s, '_>, thrown: Value<'s>, limits: CellLimits) -> CellFailure {
        let mut read = || {
            let failure = call(scope, &self.explain, &[thrown]).ok()?;
            let kind = field(scope, failure, "kind")?;
            let reason = field(scope, failure, "reason")?;
            let message = field(scope, failure, "message")?.try_cast().ok()?;
            Some(CellFailure {
                kind: serde_v8::from_v8(scope, kind).ok()?,
                reason: serde_v8::from_v8(scope, reason).ok()?,
                from_request: field(scope, failure, "fromRequest")?.is_true(),
                message: clip(scope, message, limits.output_bytes),
            })
        };
        let unreadable = "The cell threw a value that cannot be shown.";
        read().unwrap_or_else(|| CellFailure::new(FailureKind::Uncaught, FailureReason::Exception, unreadable))
    }
}

fn string<'s>(scope: &v8::PinScope<'s, '_>, text: &str) -> Value<'s> {
    v8::String::new(scope, text).expect("every limit is below V8's longest string").into()
}

fn field<'s>(scope: &v8::PinScope<'s, '_>, object: Value<'s>, name: &str) -> Option<Value<'s>> {
    object.try_cast::<v8::Object>().ok()?.get(scope, string(scope, name))
}

/// The function's result, or what it threw.
fn call<'s>(scope: &mut v8::PinScope<'s, '_>, function: &Function, args: &[Value<'s>]) -> Result<Value<'s>, Value<'s>> {
    let undefined = v8::undefined(scope).into();
    let function = v8::Local::new(scope, function);
    v8::tc_scope!(let scope, scope);
    function.call(scope, undefined, args).ok_or_else(|| scope.exception().unwrap_or(undefined))
}
