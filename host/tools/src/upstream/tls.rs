//! The cryptography behind HTTPS.

/// Call it before making an HTTP client. A provider that an embedding program has installed stays.
pub(super) fn install_provider() {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that is built in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
