//! The engine's command line: [`ENGINE_ARGUMENT`], a role, and the host's [`version`].

/// The first argument with which a [`crate::Pool`] starts its program. That program must then call [`crate::serve`].
pub const ENGINE_ARGUMENT: &str = "__codecell-engine";

pub(crate) const WORKER_ROLE: &str = "worker";
#[cfg(target_os = "linux")]
pub(crate) const TEMPLATE_ROLE: &str = "template";

/// The exit status of an engine whose version is not the host's.
pub(crate) const VERSION_MISMATCH_STATUS: i32 = 3;

/// Host and engine may be different executables, and postcard would misread another version's messages.
/// The hash tells apart builds between two releases, with no number to remember to raise.
pub(crate) fn version() -> String {
    const PROTOCOL_HASH: u32 = fnv1a(include_bytes!("protocol.rs"));
    format!("{}+{PROTOCOL_HASH:08x}", env!("CARGO_PKG_VERSION"))
}

const fn fnv1a(mut bytes: &[u8]) -> u32 {
    let mut hash = 0x811c_9dc5_u32;
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        bytes = rest;
    }
    hash
}
