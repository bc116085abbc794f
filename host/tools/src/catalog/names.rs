//! Turns the names that servers chose into JavaScript identifiers, no two alike.

use crate::identifiers::is_identifier_part;
pub(super) use crate::identifiers::{camel_case, is_identifier};
use std::{collections::HashSet, sync::LazyLock};

use sha2::{Digest, Sha256};

const KEYWORDS: &str = "await break case catch class const continue debugger default delete do else enum export \
    extends false finally for function if implements import in instanceof interface let new null package private \
    protected public return static super switch this throw true try typeof var void while with yield";

/// The global object's own properties, then those that it inherits.
const BUILT_INS: &str = "AggregateError Array ArrayBuffer AsyncDisposableStack Atomics BigInt BigInt64Array \
    BigUint64Array Boolean DataView Date DisposableStack Error EvalError FinalizationRegistry Float16Array \
    Float32Array Float64Array Function Infinity Int16Array Int32Array Int8Array Intl Iterator JSON Map Math NaN \
    Number Object Promise Proxy RangeError ReferenceError Reflect RegExp Set SharedArrayBuffer String \
    SuppressedError Symbol SyntaxError Temporal TypeError URIError Uint16Array Uint32Array Uint8Array \
    Uint8ClampedArray WeakMap WeakRef WeakSet WebAssembly arguments decodeURI decodeURIComponent encodeURI \
    encodeURIComponent escape eval globalThis isFinite isNaN parseFloat parseInt undefined unescape \
    __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ __proto__ constructor hasOwnProperty \
    isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf";

const CELL_GLOBALS: &str = "ALL_TOOLS API DOMException MCP TextDecoder TextEncoder URL URLSearchParams atob btoa \
    console crypto load queueMicrotask require results store structuredClone yield_control";

/// Reserved both as globals and under `MCP`.
const CODE_MODE_WORDS: &str =
    "agents catalog clearTimeout json log namespaces nodes phase setTimeout skills text tools";

const NAMESPACE_WORDS: &str = "constructor prompts prototype resources";

fn word_set(lists: &[&'static str]) -> HashSet<&'static str> {
    lists.iter().flat_map(|list| list.split_whitespace()).collect()
}

/// Whether a catalog tool may not have this name as a global.
pub fn is_reserved(name: &str) -> bool {
    static RESERVED: LazyLock<HashSet<&str>> =
        LazyLock::new(|| word_set(&[KEYWORDS, BUILT_INS, CELL_GLOBALS, CODE_MODE_WORDS]));
    RESERVED.contains(name)
}

pub(super) fn is_reserved_in_namespace(name: &str) -> bool {
    static RESERVED: LazyLock<HashSet<&str>> =
        LazyLock::new(|| word_set(&[KEYWORDS, CODE_MODE_WORDS, NAMESPACE_WORDS]));
    RESERVED.contains(name)
}

/// The global name of each `(server, tool)`, where a built-in tool has no server. Earlier tools win a collision.
pub(super) fn callable_names(tools: &[(Option<&str>, &str)]) -> Vec<String> {
    free_callable_names(tools, HashSet::new())
}

/// As [`callable_names`], with none of the names that are `taken`.
pub(super) fn free_callable_names(tools: &[(Option<&str>, &str)], taken: HashSet<String>) -> Vec<String> {
    let plain: Vec<String> = tools.iter().map(|(_, name)| snake_case(name)).collect();
    let mut order: Vec<usize> = (0..tools.len()).collect();
    order.sort_by_key(|&index| plain[index] != tools[index].1);
    assign(&plain, &order, taken, is_reserved, |index, attempt| digest_suffix(tools[index].0, tools[index].1, attempt))
}

/// The names that a tool gets if its plain one is not free, each with its suffix, in the order in which they are tried.
pub(super) fn suffixed_names(server: Option<&str>, tool: &str) -> impl Iterator<Item = (String, String)> {
    // Each further attempt needs another tool that is named exactly as the last one.
    const ATTEMPTS: usize = 4;
    let plain = snake_case(tool);
    let suffixes = (0..ATTEMPTS).map(move |attempt| digest_suffix(server, tool, attempt));
    suffixes.map(move |suffix| (format!("{plain}{suffix}"), suffix))
}

fn digest_suffix(server: Option<&str>, tool: &str, attempt: usize) -> String {
    let identity = serde_json::json!([server, tool, attempt]).to_string();
    Sha256::digest(identity)[..4].iter().fold("_".to_owned(), |hex, byte| format!("{hex}{byte:02x}"))
}

/// The identifier of each server under `MCP`. Earlier servers win a collision.
pub(super) fn server_identifiers(servers: &[&str]) -> Vec<String> {
    let plain: Vec<String> = servers.iter().map(|name| camel_case(name, "server")).collect();
    let order: Vec<usize> = (0..servers.len()).collect();
    assign(&plain, &order, HashSet::new(), is_reserved_in_namespace, number_suffix)
}

/// The method of each tool of one server, whatever the order in which the server lists them.
pub(super) fn method_names(tools: &[&str]) -> Vec<String> {
    let plain: Vec<String> = tools.iter().map(|name| camel_case(name, "tool")).collect();
    let mut order: Vec<usize> = (0..tools.len()).collect();
    // A name that needs no change goes first, and `get_user` goes before `get-user`.
    order.sort_by_cached_key(|&index| (plain[index] != tools[index], tools[index].replace('_', "\0"), tools[index]));
    assign(&plain, &order, HashSet::new(), is_reserved_in_namespace, number_suffix)
}

fn number_suffix(_index: usize, attempt: usize) -> String {
    (attempt + 2).to_string()
}

/// Hands out the plain names first, so that a suffixed name never displaces one.
fn assign(
    plain: &[String],
    order: &[usize],
    mut taken: HashSet<String>,
    reserved: fn(&str) -> bool,
    suffix: impl Fn(usize, usize) -> String,
) -> Vec<String> {
    let mut claim = |name: &str| !reserved(name) && taken.insert(name.to_owned());
    let refused: Vec<usize> = order.iter().copied().filter(|&index| !claim(&plain[index])).collect();
    let mut names = plain.to_vec();
    for index in refused {
        let mut candidates = (0..).map(|attempt| format!("{}{}", plain[index], suffix(index, attempt)));
        names[index] = candidates.find(|name| claim(name)).expect("the candidates never run out");
    }
    names
}

pub(super) fn snake_case(name: &str) -> String {
    let cleaned = name.replace(|character| !is_identifier_part(character), "_");
    if is_identifier(&cleaned) { cleaned } else { format!("tool_{cleaned}") }
}
