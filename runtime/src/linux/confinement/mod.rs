//! What a worker gives up before it reads any source.

mod ruleset;
mod system_calls;
#[cfg(test)]
mod tests;

use std::{fs, io, sync::OnceLock};

use rustix::{
    process::{Resource, Rlimit, getrlimit, setrlimit},
    thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs},
};

use self::{ruleset::Ruleset, system_calls::Filter};
use crate::protocol::SandboxLayer;

/// What is the same for every worker. A layer that the kernel lacks is absent.
struct Prepared {
    ruleset: Option<Ruleset>,
    filter: Option<Filter>,
    missing: Vec<SandboxLayer>,
    /// What the engine has taken before any cell.
    data_bytes: u64,
}

fn prepared() -> io::Result<&'static Prepared> {
    static PREPARED: OnceLock<Prepared> = OnceLock::new();
    if let Some(prepared) = PREPARED.get() {
        return Ok(prepared);
    }
    let mut missing = ruleset::missing_layers();
    let ruleset = step("building the Landlock ruleset", Ruleset::build())?;
    let filter = step("compiling the seccomp filter", Filter::compile())?;
    missing.extend(filter.is_none().then_some(SandboxLayer::Seccomp));
    let data_bytes = step("measuring memory", data_bytes())?;
    Ok(PREPARED.get_or_init(|| Prepared { ruleset, filter, missing, data_bytes }))
}

/// Does ahead of time the part of [`confine`] that forks can share. It restricts nothing.
pub(super) fn prepare() -> io::Result<()> {
    prepared().map(drop)
}

/// Returns the layers that the kernel lacks. One that it has and that cannot be applied is an error.
/// The process must have one thread, and its socket must be descriptor 0.
pub(crate) fn confine(memory_bytes: usize) -> io::Result<Vec<SandboxLayer>> {
    let Prepared { ruleset, filter, missing, data_bytes } = prepared()?;
    step("forbidding core dumps", limit(Resource::Core, 0))?;
    step("limiting memory", limit_memory(data_bytes + memory_bytes as u64))?;
    step("clearing the environment", clear_environment())?;
    step("dropping capabilities", drop_capabilities())?;
    step("setting no_new_privs", set_no_new_privs(true).map_err(io::Error::from))?;
    step("entering the Landlock domain", ruleset.as_ref().map_or(Ok(()), Ruleset::enforce))?;
    step("closing descriptors", close_all_but_the_socket())?;
    step("installing the seccomp filter", filter.as_ref().map_or(Ok(()), Filter::install))?;
    Ok(missing.clone())
}

fn step<T>(name: &str, outcome: io::Result<T>) -> io::Result<T> {
    outcome.map_err(|error| io::Error::new(error.kind(), format!("{name} failed: {error}")))
}

fn succeeded(status: impl Into<i64>) -> io::Result<()> {
    if status.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn limit(resource: Resource, value: u64) -> io::Result<()> {
    Ok(setrlimit(resource, Rlimit { current: Some(value), maximum: Some(value) })?)
}

/// Unlike V8's heap limit, this covers typed arrays. A limit on address space would break V8.
fn limit_memory(bytes: u64) -> io::Result<()> {
    let ceiling = getrlimit(Resource::Data).maximum.unwrap_or(u64::MAX);
    limit(Resource::Data, ceiling.min(bytes))
}

/// The size of the private writable mappings, which is what `RLIMIT_DATA` bounds.
fn data_bytes() -> io::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmData:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kib.map(|kib| kib * 1024).ok_or_else(|| io::Error::other("/proc/self/status has no VmData"))
}

/// The host passes no variable, so this removes only `TZ`, which ICU has read by now.
fn clear_environment() -> io::Result<()> {
    // SAFETY: the process has one thread, so nothing reads the environment meanwhile.
    succeeded(unsafe { libc::clearenv() })
}

/// Matters when codecell runs as root, as it often does in a container.
fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    Ok(set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn close_all_but_the_socket() -> io::Result<()> {
    // SAFETY: nothing in a worker uses a descriptor other than 0 from here on.
    succeeded(unsafe { libc::syscall(libc::SYS_close_range, 1, libc::c_uint::MAX, 0) })
}
