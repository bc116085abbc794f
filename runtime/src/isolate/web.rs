//! The native halves of `URL`, `URLSearchParams` and `structuredClone`.

use deno_core::{
    op2,
    v8::{self, ValueDeserializerHelper, ValueSerializerHelper},
};
use serde::{Deserialize, Serialize};
use url::{Url, form_urlencoded, quirks};

deno_core::extension!(codecell_web, ops = [op_url_parse, op_url_set, op_form_parse, op_form_encode, op_clone]);

#[derive(Serialize)]
struct UrlParts {
    href: String,
    origin: String,
    protocol: String,
    username: String,
    password: String,
    host: String,
    hostname: String,
    port: String,
    pathname: String,
    search: String,
    hash: String,
}

impl From<Url> for UrlParts {
    fn from(url: Url) -> Self {
        Self {
            origin: quirks::origin(&url),
            protocol: quirks::protocol(&url).into(),
            username: quirks::username(&url).into(),
            password: quirks::password(&url).into(),
            host: quirks::host(&url).into(),
            hostname: quirks::hostname(&url).into(),
            port: quirks::port(&url).into(),
            pathname: quirks::pathname(&url).into(),
            search: quirks::search(&url).into(),
            hash: quirks::hash(&url).into(),
            href: url.into(),
        }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Parsed {
    Parts(Box<UrlParts>),
    Fault(String),
}

#[op2]
#[serde]
fn op_url_parse(#[string] input: String, #[string] base: Option<String>) -> Parsed {
    let url = match base.as_deref().map(Url::parse).transpose() {
        Ok(base) => Url::options().base_url(base.as_ref()).parse(&input).map_err(|error| error.to_string()),
        Err(error) => Err(format!("its base is invalid: {error}")),
    };
    url.map_or_else(Parsed::Fault, |url| Parsed::Parts(Box::new(url.into())))
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    Protocol,
    Username,
    Password,
    Host,
    Hostname,
    Port,
    Pathname,
    Search,
    Hash,
}

/// Nothing, if the value is not valid there. The standard has a setter ignore it.
#[op2]
#[serde]
fn op_url_set(#[string] href: String, #[serde] part: Part, #[string] value: String) -> Option<UrlParts> {
    let mut url = Url::parse(&href).ok()?;
    match part {
        Part::Protocol => quirks::set_protocol(&mut url, &value).ok()?,
        Part::Username => quirks::set_username(&mut url, &value).ok()?,
        Part::Password => quirks::set_password(&mut url, &value).ok()?,
        Part::Host => quirks::set_host(&mut url, &value).ok()?,
        Part::Hostname => quirks::set_hostname(&mut url, &value).ok()?,
        Part::Port => quirks::set_port(&mut url, &value).ok()?,
        Part::Pathname => quirks::set_pathname(&mut url, &value),
        Part::Search => quirks::set_search(&mut url, &value),
        Part::Hash => quirks::set_hash(&mut url, &value),
    }
    Some(url.into())
}

#[op2]
#[serde]
fn op_form_parse(#[string] query: String) -> Vec<(String, String)> {
    form_urlencoded::parse(query.strip_prefix('?').unwrap_or(&query).as_bytes()).into_owned().collect()
}

#[op2]
#[string]
fn op_form_encode(#[string] text: String) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

/// `refuse` throws an error with the message that it is given. `is_opaque` knows the objects whose state is private.
#[op2(reentrant)]
fn op_clone<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    value: v8::Local<'s, v8::Value>,
    refuse: v8::Local<'s, v8::Function>,
    is_opaque: v8::Local<'s, v8::Function>,
) -> v8::Local<'s, v8::Value> {
    let context = scope.get_current_context();
    let copy = || {
        let writer = v8::ValueSerializer::new(scope, Box::new(Writer { refuse, is_opaque }));
        writer.write_header();
        writer.write_value(context, value)?;
        let bytes = writer.release();
        let reader = v8::ValueDeserializer::new(scope, Box::new(Reader), &bytes);
        reader.read_header(context)?;
        reader.read_value(context)
    };
    // Without a copy there is a pending exception, and the result is not looked at.
    copy().unwrap_or(value)
}

struct Writer<'s> {
    refuse: v8::Local<'s, v8::Function>,
    is_opaque: v8::Local<'s, v8::Function>,
}

impl Writer<'_> {
    fn refuse<T>(&self, scope: &mut v8::PinScope, message: &str) -> Option<T> {
        let message = v8::String::new(scope, message)?;
        v8::ValueSerializerImpl::throw_data_clone_error(self, scope, message);
        None
    }
}

impl v8::ValueSerializerImpl for Writer<'_> {
    fn throw_data_clone_error<'s>(&self, scope: &mut v8::PinScope<'s, '_>, message: v8::Local<'s, v8::String>) {
        v8::tc_scope!(let scope, scope);
        self.refuse.call(scope, v8::undefined(scope).into(), &[message.into()]);
        scope.rethrow();
    }

    fn has_custom_host_object(&self, _: &v8::Isolate) -> bool {
        true
    }

    fn is_host_object<'s>(&self, scope: &mut v8::PinScope<'s, '_>, object: v8::Local<'s, v8::Object>) -> Option<bool> {
        Some(self.is_opaque.call(scope, v8::undefined(scope).into(), &[object.into()])?.is_true())
    }

    fn write_host_object<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        object: v8::Local<'s, v8::Object>,
        _: &dyn ValueSerializerHelper,
    ) -> Option<bool> {
        let name = object.get_constructor_name().to_rust_string_lossy(scope);
        self.refuse(scope, &format!("#<{name}> could not be cloned. Clone its string instead."))
    }

    fn get_shared_array_buffer_id<'s>(
        &self,
        scope: &mut v8::PinScope<'s, '_>,
        _: v8::Local<'s, v8::SharedArrayBuffer>,
    ) -> Option<u32> {
        self.refuse(scope, "#<SharedArrayBuffer> could not be cloned.")
    }

    fn get_wasm_module_transfer_id(&self, scope: &mut v8::PinScope, _: v8::Local<v8::WasmModuleObject>) -> Option<u32> {
        self.refuse(scope, "#<Module> could not be cloned.")
    }
}

struct Reader;

impl v8::ValueDeserializerImpl for Reader {}
